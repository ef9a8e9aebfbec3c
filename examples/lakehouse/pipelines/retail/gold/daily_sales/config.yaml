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
      format: unity
      sql: >-
        SELECT o.order_date, c.region, o.cents
        FROM {{ env.CATALOG | default('main') }}.bronze.orders o
        JOIN {{ env.CATALOG | default('main') }}.silver.customers c USING (customer_id)
        WHERE o.order_date = '{{ dt }}'
  outputs:
    sales:
      format: unity
      table: "{{ env.CATALOG | default('main') }}.gold.daily_sales"
      mode: overwrite_partitions
      partitionBy: [order_date]
