"""Comparing rows that have no key.

Identical rows cancel first. Rows that differ only by float noise are then paired by sorting, and
each pair is checked before it cancels, so a poor pairing can show a difference but not hide one.
Rounding would not do: two nearly equal values can lie on either side of any boundary.
"""

from __future__ import annotations

from ubunye_ci.checks.diff.columns import Column, close, listed
from ubunye_ci.checks.diff.database import Database
from ubunye_ci.checks.diff.rows import SAMPLES, Rows
from ubunye_ci.checks.diff.values import as_text
from ubunye_ci.report.diffs import Sample


def compare_multisets(db: Database, columns: list[Column], samples: bool = False) -> Rows:
    names = listed(columns)
    # `n` is how many more copies of the row the head has than the base.
    db.run(
        f"CREATE OR REPLACE TABLE delta AS SELECT {names}, sum(n)::BIGINT AS n FROM ("
        f"SELECT {names}, -1 AS n FROM base UNION ALL SELECT {names}, 1 FROM head"
        f") GROUP BY {names} HAVING sum(n) <> 0"
    )
    rows = _counted(db)
    if rows.added and rows.removed and any(column.loose for column in columns):
        _cancel_noise(db, columns)
        rows = _counted(db)
    if samples:
        shown = ", ".join(as_text(f"t.{column.sql}") for column in columns)
        for side, condition in (("head", "n > 0"), ("base", "n < 0")):
            chosen = f"FROM delta WHERE {condition} ORDER BY {names} LIMIT {SAMPLES}"
            found = db.rows(f"SELECT {shown} FROM ({chosen}) t ORDER BY {names}")
            rows.samples += [Sample.model_validate({side: cells}) for cells in found]
    return rows


def _counted(db: Database) -> Rows:
    added, removed = db.row("SELECT sum(greatest(n, 0)), sum(greatest(-n, 0)) FROM delta")
    return Rows(added or 0, removed or 0)


def _cancel_noise(db: Database, columns: list[Column]) -> None:
    """Delete from `delta` the pairs of rows that are the same but for noise.

    A hash only proposes which rows to try together; `Column.same` decides.
    """
    exact = ", ".join(column.exact("t") for column in columns)
    db.run(
        f"CREATE OR REPLACE TABLE delta AS SELECT {listed(columns)}, sign(n)::BIGINT AS n, "
        f"hash({exact}) AS shape FROM (SELECT *, unnest(range(abs(n))) FROM delta) t"
    )
    contested = "SELECT shape FROM delta GROUP BY shape HAVING min(n) < max(n)"
    rivals = f"SELECT rowid AS id, * FROM delta WHERE shape IN ({contested})"
    _cancel_pairs(db, columns, f"SELECT *, shape AS party FROM ({rivals})")
    # One added row shifts every later pair, and noise reorders rows that tie on their first
    # float. Grouping the rows by runs of close values, in each float's place, cures both.
    cells = " UNION ALL ".join(
        f"SELECT id, shape, {at} AS place, {column.margin}::DOUBLE AS margin, "
        "generate_subscripts(fs, 1) AS slot, unnest(fs, recursive := true) "
        f"FROM (SELECT id, shape, {column.floats('t')} AS fs FROM ({rivals}) t)"
        for at, column in enumerate(columns)
        if column.loose
    )
    window = "PARTITION BY shape, place, slot ORDER BY v, id"
    neighbours = f"SELECT *, lag(v) OVER ({window}) AS previous FROM ({cells})"
    starts = f"(NOT {close('v', 'previous', 'single', 'margin')})::INTEGER"
    run = f"sum({starts}) OVER ({window} ROWS UNBOUNDED PRECEDING)"
    runs = f"SELECT *, {run} AS run FROM ({neighbours})"
    label = "hash(concat_ws(' ', shape, place, slot, run))"
    parties = f"SELECT id, bit_xor({label}) AS party FROM ({runs}) GROUP BY id"
    _cancel_pairs(db, columns, f"FROM ({rivals}) JOIN ({parties}) USING (id)")


def _cancel_pairs(db: Database, columns: list[Column], rivals: str) -> None:
    order = ", ".join([*(column.exact("t") for column in columns), listed(columns, "t")])
    db.run(
        "CREATE OR REPLACE TABLE ranked AS SELECT *, "
        f"row_number() OVER (PARTITION BY party, n ORDER BY {order}) AS turn FROM ({rivals}) t"
    )
    same = " AND ".join(column.same("b", "h") for column in columns)
    db.run(
        "DELETE FROM delta WHERE rowid IN ("
        f"SELECT unnest(CASE WHEN {same} THEN [b.id, h.id] END) "
        "FROM (FROM ranked WHERE n < 0) b JOIN (FROM ranked WHERE n > 0) h USING (party, turn))"
    )
