import narwhals as nw
from shared.money import revenue
from ubunye.core.interfaces import Task


class ByRegion(Task):
    """Revenue per region."""

    def transform(self, sources):
        totals = nw.from_native(sources["priced"]).group_by("region").agg(revenue())
        return {"by_region": totals.to_native()}
