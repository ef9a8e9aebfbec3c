import narwhals as nw
from shared.money import revenue
from ubunye.core.interfaces import Task


class TopProducts(Task):
    """The three products that earn most."""

    def transform(self, sources):
        totals = nw.from_native(sources["priced"]).group_by("name").agg(revenue())
        best = totals.sort("revenue_cents", "name", descending=[True, False]).head(3)
        return {"top_products": best.to_native()}
