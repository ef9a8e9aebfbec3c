"""Pricing rules that several tasks share."""

import narwhals as nw

BULK_QUANTITY = 6
BULK_DISCOUNT_PERCENT = 10


def line_total() -> nw.Expr:
    """An order line's price in cents, with the bulk discount rounded down."""
    gross = nw.col("quantity") * nw.col("unit_cents")
    discount = (gross * BULK_DISCOUNT_PERCENT // 100).cast(nw.Int64)
    return nw.when(nw.col("quantity") >= BULK_QUANTITY).then(gross - discount).otherwise(gross)


def revenue() -> nw.Expr:
    return nw.col("total_cents").sum().alias("revenue_cents")
