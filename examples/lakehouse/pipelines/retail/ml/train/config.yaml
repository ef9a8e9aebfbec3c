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
      table: "{{ env.CATALOG | default('main') }}.bronze.orders"
  outputs:
    model:
      format: unity
      table: "{{ env.CATALOG | default('main') }}.ml.basket_model"
      mode: overwrite
