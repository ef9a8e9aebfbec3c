MODEL: etl
VERSION: "1.0.0"
ENGINE:
  profiles:
    DEV:
      spark_conf: {spark.sql.shuffle.partitions: "2"}
    PROD:
      spark_conf: {spark.sql.shuffle.partitions: "200"}
CONFIG:
  inputs:
    customers:
      format: s3
      path: "{{ task_dir }}/../../../../data/customers.csv"
      file_format: csv
      schema: "customer_id BIGINT, region STRING, updated_on DATE"
      options: {header: "true"}
  transform:
    params: {day: "{{ dt }}"}
  outputs:
    customers:
      format: unity
      table: "{{ env.CATALOG | default('main') }}.silver.customers"
      mode: merge
      merge_keys: [customer_id]
