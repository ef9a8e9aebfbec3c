MODEL: etl
VERSION: "1.0.0"
CONFIG:
  inputs:
    orders:
      format: s3
      path: "{{ task_dir }}/../../../../lake/stage/orders"
      file_format: parquet
    products:
      format: s3
      path: "{{ task_dir }}/../../../../lake/stage/products"
      file_format: parquet
  outputs:
    priced:
      format: s3
      path: "{{ task_dir }}/../../../../lake/model/priced"
      file_format: parquet
      mode: overwrite
  expectations:
    priced:
      rules:
        - unique: order_id
        - not_null: total_cents
ORCHESTRATION:
  type: airflow
  schedule: "0 2 * * *"
  retries: 2
  owner: data-engineering
  tags: [shop, daily]
