"""The best script that a user could write, one process and one session: loop.py BACKEND TASK..."""

import sys

import ubunye

backend, *tasks = sys.argv[1:]
where = {"backend": backend}
if backend == "spark":
    from pyspark.sql import SparkSession

    builder = SparkSession.builder.config("spark.sql.session.timeZone", "UTC")
    where = {"spark": builder.getOrCreate()}
for task in tasks:
    ubunye.run_task(f"pipelines/{task}", lineage=True, **where)
