import sys
from pathlib import Path

from pyspark.sql import functions as F
from ubunye.core.interfaces import Task

sys.path.insert(0, str(Path(__file__).parents[4] / "shared"))

from stamps import with_load_time


class ScoreOrders(Task):
    def transform(self, sources):
        model = sources["model"].first()
        expected = F.col("items") * model.cents_per_item + model.base_cents
        scores = sources["orders"].select(
            "order_id", (F.abs(F.col("cents") - expected) > 1500).alias("is_unusual")
        )
        return {"scores": with_load_time(scores)}
