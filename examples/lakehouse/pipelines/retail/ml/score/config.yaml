MODEL: ml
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
        SELECT order_id, items, cents
        FROM {{ env.CATALOG | default('main') }}.bronze.orders
        WHERE order_date = '{{ dt }}'
    model:
      format: unity
      table: "{{ env.CATALOG | default('main') }}.ml.basket_model"
  outputs:
    scores:
      format: unity
      table: "{{ env.CATALOG | default('main') }}.ml.order_scores"
      mode: merge
      merge_keys: [order_id]
