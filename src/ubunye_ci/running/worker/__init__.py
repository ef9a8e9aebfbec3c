"""Code that runs inside a worker process, where tasks, pandas and Spark are imported."""
