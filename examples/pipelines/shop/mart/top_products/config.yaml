MODEL: etl
VERSION: "1.0.0"
CONFIG:
  inputs:
    priced:
      format: s3
      path: "{{ task_dir }}/../../../../lake/model/priced"
      file_format: parquet
  outputs:
    top_products:
      format: s3
      path: "{{ task_dir }}/../../../../lake/mart/top_products"
      file_format: parquet
      mode: overwrite
  expectations:
    top_products:
      rules:
        - unique: name
        - row_count: {min: 1, max: 3}
ORCHESTRATION:
  type: airflow
  schedule: "0 2 * * *"
  retries: 2
  owner: data-engineering
  tags: [shop, daily]
