import narwhals as nw
from ubunye.core.interfaces import Task


class Products(Task):
    """The catalogue, with names in one letter case."""

    def transform(self, sources):
        products = nw.from_native(sources["raw"]).with_columns(nw.col("name").str.to_lowercase())
        return {"products": products.to_native()}
