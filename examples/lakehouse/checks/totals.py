"""The day's sales add up to its orders."""

import os

from pyspark.sql import SparkSession


def cents(table, day):
    rows = SparkSession.getActiveSession().table(f"{os.environ.get('CATALOG', 'main')}.{table}")
    return rows.where(rows.order_date == day).groupBy().sum("cents").first()[0]


day = variables["dt"]  # noqa: F821 - a script is given spark, config and variables
sold, ordered = cents("gold.daily_sales", day), cents("bronze.orders", day)
assert sold == ordered, f"Sales are {sold} cents and orders are {ordered}. Is a customer missing?"
