MODEL: etl
VERSION: "1.0.0"
CONFIG:
  inputs:
    raw:
      format: s3
      path: "{{ task_dir }}/data/orders.csv"
      file_format: csv
      schema: order_id BIGINT, region STRING, product_id BIGINT, quantity BIGINT, status STRING
      options:
        header: "true"
  outputs:
    orders:
      format: s3
      path: "{{ task_dir }}/../../../../lake/stage/orders"
      file_format: parquet
      mode: overwrite
    rejected:
      format: s3
      path: "{{ task_dir }}/../../../../lake/stage/rejected_orders"
      file_format: parquet
      mode: overwrite
  expectations:
    orders:
      quarantine: rejected
      rules:
        - unique: order_id
        - between: {column: quantity, min: 1}
          severity: quarantine
ORCHESTRATION:
  type: airflow
  schedule: "0 2 * * *"
  retries: 2
  owner: data-engineering
  tags: [shop, daily]
