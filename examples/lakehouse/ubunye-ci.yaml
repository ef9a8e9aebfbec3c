spark:
  catalog: local        # this example has no metastore, in CI either

tasks:
  "retail/*/*":
    before: [sql/schemas.sql]
  daily_sales:
    after: [checks/totals.py]

sandbox:
  variables: {dt: "2026-07-13"}
