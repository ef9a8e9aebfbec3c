"""A worker's Spark: its Java, jars, tuning and sessions."""
