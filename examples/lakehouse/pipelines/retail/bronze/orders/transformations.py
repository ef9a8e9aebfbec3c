import sys
from pathlib import Path

from pyspark.sql import functions as F
from ubunye.core.interfaces import Task

sys.path.insert(0, str(Path(__file__).parents[4] / "shared"))

from stamps import with_load_time


class LoadOrders(Task):
    def transform(self, sources):
        day = self.config["CONFIG"]["transform"]["params"]["day"]
        orders = sources["orders"].where(F.col("order_date") == day)
        return {"orders": with_load_time(orders)}
