import sys
from pathlib import Path

from pyspark.sql import functions as F
from ubunye.core.interfaces import Task

sys.path.insert(0, str(Path(__file__).parents[4] / "shared"))

from stamps import with_load_time


class TrainBasketModel(Task):
    def transform(self, sources):
        """A least-squares line from an order's number of items to its value."""
        model = sources["orders"].agg(
            F.round(F.regr_slope("cents", "items"), 2).alias("cents_per_item"),
            F.round(F.regr_intercept("cents", "items"), 2).alias("base_cents"),
        )
        return {"model": with_load_time(model)}
