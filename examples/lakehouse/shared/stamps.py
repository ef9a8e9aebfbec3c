from pyspark.sql import functions as F


def with_load_time(frame):
    return frame.withColumn("loaded_at", F.current_timestamp())
