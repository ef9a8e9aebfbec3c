"""Comparing rows that a unique key pairs."""

from __future__ import annotations

from ubunye_ci.checks.diff.columns import Column
from ubunye_ci.checks.diff.database import Database
from ubunye_ci.checks.diff.rows import SAMPLES, Rows
from ubunye_ci.checks.diff.values import as_text
from ubunye_ci.report.diffs import Sample


def compare_keyed(db: Database, columns: list[Column], key: list[Column], samples: bool) -> Rows:
    rest = [column for column in columns if column not in key]
    paired = " AND ".join(f"(b.{c.sql} IS NOT DISTINCT FROM h.{c.sql})" for c in key)
    selected = ["b.here IS NULL AS added", "h.here IS NULL AS removed"]
    selected += [f"b.here AND h.here AND NOT {c.same('b', 'h')} AS d_{c.sql}" for c in rest]
    if samples:
        selected += [f"{side}.{c.sql} AS {side}_{c.sql}" for side in "bh" for c in columns]
    changed = " OR ".join(f"d_{column.sql}" for column in rest) or "false"
    joined = (
        f"SELECT {', '.join(selected)} FROM (SELECT *, true AS here FROM base) b "
        f"FULL JOIN (SELECT *, true AS here FROM head) h ON {paired}"
    )
    db.run(f"CREATE TABLE delta AS FROM ({joined}) WHERE added OR removed OR {changed}")
    conditions = ["added", "removed", "NOT added AND NOT removed", *(f"d_{c.sql}" for c in rest)]
    counts = ", ".join(f"count(*) FILTER ({condition})" for condition in conditions)
    added, removed, edited, *cells = db.row(f"SELECT {counts} FROM delta")
    rows = Rows(added, removed, edited, {c.name: n for c, n in zip(rest, cells, strict=True) if n})
    rows.key = [column.name for column in key]
    if samples:
        rows.samples = _samples(db, columns, key, rows)
    return rows


def _samples(db: Database, columns: list[Column], key: list[Column], rows: Rows) -> list[Sample]:
    width = len(columns)
    shown = [as_text(f"{side}_{column.sql}") for side in "bh" for column in columns]
    shown += ["false" if column in key else f"d_{column.sql}" for column in columns]
    order = ", ".join(f"{side}_{column.sql}" for side in "bh" for column in key)

    def first(condition: str, limit: int) -> list[Sample]:
        chosen = f"FROM delta WHERE {condition} ORDER BY {order} LIMIT {limit}"
        return [
            Sample(
                base=None if added else cells[:width],
                head=None if removed else cells[width : 2 * width],
                changed=[at for at, differs in enumerate(cells[2 * width :]) if differs],
            )
            for added, removed, *cells in db.rows(
                f"SELECT added, removed, {', '.join(shown)} FROM ({chosen}) ORDER BY {order}"
            )
        ]

    edited = first("NOT added AND NOT removed", SAMPLES)
    # A rare change matters as much as a common one, so it gets a row of its own.
    unseen = [(at, column) for at, column in enumerate(columns) if column.name in rows.columns]
    for at, column in unseen:
        if len(edited) < 2 * SAMPLES and not any(at in sample.changed for sample in edited):
            edited += first(f"d_{column.sql}", 1)
    return edited + first("added", SAMPLES) + first("removed", SAMPLES)
