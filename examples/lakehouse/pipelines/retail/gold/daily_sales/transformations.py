import sys
from pathlib import Path

from pyspark.sql import functions as F
from ubunye.core.interfaces import Task

sys.path.insert(0, str(Path(__file__).parents[4] / "shared"))

from stamps import with_load_time


class DailySales(Task):
    def transform(self, sources):
        by_region = sources["orders"].groupBy("order_date", "region")
        sales = by_region.agg(F.count("*").alias("orders"), F.sum("cents").alias("cents"))
        return {"sales": with_load_time(sales)}
