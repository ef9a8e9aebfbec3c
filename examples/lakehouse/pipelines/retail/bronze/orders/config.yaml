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
    orders:
      format: s3
      path: "{{ task_dir }}/../../../../data/orders.csv"
      file_format: csv
      schema: "order_id BIGINT, customer_id BIGINT, items INT, cents BIGINT, order_date DATE"
      options: {header: "true"}
  transform:
    params: {day: "{{ dt }}"}
  outputs:
    orders:
      format: unity
      table: "{{ env.CATALOG | default('main') }}.bronze.orders"
      mode: append
