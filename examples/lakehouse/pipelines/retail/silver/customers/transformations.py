import sys
from pathlib import Path

from pyspark.sql import functions as F
from ubunye.core.interfaces import Task

sys.path.insert(0, str(Path(__file__).parents[4] / "shared"))

from stamps import with_load_time


class MergeCustomers(Task):
    def transform(self, sources):
        day = self.config["CONFIG"]["transform"]["params"]["day"]
        changed = sources["customers"].where(F.col("updated_on") == day)
        return {"customers": with_load_time(changed)}
