backend: spark
mode: DEV
variables: {region: north, vat: 15}
environment: {LAKE: lake}
requirements: six>=1.16
import_paths: [shared]
spark:
  master: local[2]
  conf: {spark.sql.shuffle.partitions: 4}
timeout: 15m
tasks:
  shop/model/*:
    upstream: clean
    watch: [sql/*.sql]
    keys: {result: order_id}
    ignore_columns: [loaded_at]
    tolerance: 0.001
    fixtures:
      orders: fixtures/orders.csv
      rates: {path: fixtures/rates.csv, options: {sep: ";"}, ddl: "code STRING, rate DOUBLE"}
  notify: {side_effects: true, waiver: It only sends mail.}
deploy_targets:
  prod:
    mode: PROD
    run_records: s3://acme/records
    run_records_fallback: /mnt/records
exports:
  group: usecase
  checked_in: [{path: dags, target: airflow}]
sandbox:
  secrets: [LAKE_READER_KEY]
rules:
  data-changed-without-version: warning
