MODEL: etl
VERSION: "1.0.0"
CONFIG:
  inputs:
    raw:
      format: s3
      path: "{{ task_dir }}/data/products.csv"
      file_format: csv
      schema: product_id BIGINT, name STRING, unit_cents BIGINT
      options:
        header: "true"
  outputs:
    products:
      format: s3
      path: "{{ task_dir }}/../../../../lake/stage/products"
      file_format: parquet
      mode: overwrite
  expectations:
    products:
      rules:
        - unique: product_id
        - not_null: unit_cents
ORCHESTRATION:
  type: airflow
  schedule: "0 2 * * *"
  retries: 2
  owner: data-engineering
  tags: [shop, daily]
