MODEL: etl
VERSION: "1.0.0"
CONFIG:
  inputs:
    priced:
      format: s3
      path: "{{ task_dir }}/../../../../lake/model/priced"
      file_format: parquet
  outputs:
    by_region:
      format: s3
      path: "{{ task_dir }}/../../../../lake/mart/by_region"
      file_format: parquet
      mode: overwrite
  expectations:
    by_region:
      rules:
        - unique: region
ORCHESTRATION:
  type: airflow
  schedule: "0 2 * * *"
  retries: 2
  owner: data-engineering
  tags: [shop, daily]
