import narwhals as nw
from shared.money import line_total
from ubunye.core.interfaces import Task


class Priced(Task):
    """Each order with its product and its total."""

    def transform(self, sources):
        orders, products = nw.from_native(sources["orders"]), nw.from_native(sources["products"])
        priced = orders.join(products, on="product_id").with_columns(total_cents=line_total())
        return {"priced": priced.to_native()}
