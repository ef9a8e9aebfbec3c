import narwhals as nw
from ubunye.core.interfaces import Task


class Orders(Task):
    """Paid orders. Lines with no quantity are set aside by the expectations."""

    def transform(self, sources):
        paid = nw.from_native(sources["raw"]).filter(nw.col("status") == "paid")
        return {"orders": paid.drop("status").to_native()}
