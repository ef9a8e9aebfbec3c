"""Matching the rows of two sides: by a unique key, or else as multisets."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from ubunye_ci.checks.diff.columns import SharedColumn, close, listed
from ubunye_ci.checks.diff.database import Database
from ubunye_ci.checks.diff.tables import surplus_rows
from ubunye_ci.checks.diff.values import as_text
from ubunye_ci.report.model import SampleRow

#: Sample rows of each kind: changed, added and removed.
SAMPLES = 3


@dataclass
class Rows:
    added: int = 0
    removed: int = 0
    changed: int = 0
    columns: dict[str, int] = field(default_factory=dict)
    key: list[str] = field(default_factory=list)
    samples: list[SampleRow] = field(default_factory=list)


def compare_rows(
    db: Database, columns: list[SharedColumn], key: list[SharedColumn], samples: bool = False
) -> Rows:
    if not key:
        return compare_multisets(db, columns, samples)
    rows = compare_keyed(db, columns, key, samples)
    if rows.added and rows.removed and any(column.loose for column in key):
        # Keys are paired exactly, so noise in a float key parts rows that are the same.
        keyless = compare_multisets(db, columns, samples)
        if keyless.added < rows.added + rows.changed:
            return keyless
    return rows


def choose_key(
    db: Database, columns: list[SharedColumn], candidates: Sequence[Sequence[str]]
) -> tuple[list[SharedColumn], list[list[str]]]:
    """The first candidate that is unique on both sides, and those before it that were not."""
    by_name = {column.name: column for column in columns}
    rejected: list[list[str]] = []
    for names in dict.fromkeys(tuple(dict.fromkeys(candidate)) for candidate in candidates):
        if not names or not all(name in by_name for name in names):
            continue
        key = [by_name[name] for name in names]
        if not any(
            surplus_rows(db, view, [column.sql for column in key]) for view in ("base", "head")
        ):
            return key, rejected
        rejected.append(list(names))
    return [], rejected


def compare_keyed(
    db: Database, columns: list[SharedColumn], key: list[SharedColumn], samples: bool
) -> Rows:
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


def _samples(
    db: Database, columns: list[SharedColumn], key: list[SharedColumn], rows: Rows
) -> list[SampleRow]:
    width = len(columns)
    shown = [as_text(f"{side}_{column.sql}") for side in "bh" for column in columns]
    shown += ["false" if column in key else f"d_{column.sql}" for column in columns]
    order = ", ".join(f"{side}_{column.sql}" for side in "bh" for column in key)

    def first(condition: str, limit: int) -> list[SampleRow]:
        chosen = f"FROM delta WHERE {condition} ORDER BY {order} LIMIT {limit}"
        return [
            SampleRow(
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


def compare_multisets(db: Database, columns: list[SharedColumn], samples: bool = False) -> Rows:
    """Identical rows cancel first. Rows that differ only by float noise are then paired by sorting.

    Each pair is checked before it cancels, so a poor pairing can show a difference but not hide one.
    Rounding would not do: two nearly equal values can lie on either side of any boundary.
    """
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
            rows.samples += [SampleRow.model_validate({side: cells}) for cells in found]
    return rows


def _counted(db: Database) -> Rows:
    added, removed = db.row("SELECT sum(greatest(n, 0)), sum(greatest(-n, 0)) FROM delta")
    return Rows(added or 0, removed or 0)


def _cancel_noise(db: Database, columns: list[SharedColumn]) -> None:
    """Delete from `delta` the pairs of rows that are the same but for noise.

    A hash only proposes which rows to try together; `Column.same` decides.
    """
    exact = ", ".join(column.exact("t") for column in columns)
    db.run(
        f"CREATE OR REPLACE TABLE delta AS SELECT {listed(columns)}, sign(n)::BIGINT AS n, "
        f"hash({exact}) AS shape FROM (SELECT *, unnest(range(abs(n))) FROM delta) t"
    )
    contested = "SELECT shape FROM delta GROUP BY shape HAVING min(n) < max(n)"
    candidates = f"SELECT rowid AS id, * FROM delta WHERE shape IN ({contested})"
    _cancel_pairs(db, columns, f"SELECT *, shape AS party FROM ({candidates})")
    # One added row shifts every later pair, and noise reorders rows that tie on their first
    # float. Grouping the rows by runs of close values, in each float's place, cures both.
    cells = " UNION ALL ".join(
        f"SELECT id, shape, {at} AS place, {column.margin}::DOUBLE AS margin, "
        "generate_subscripts(fs, 1) AS slot, unnest(fs, recursive := true) "
        f"FROM (SELECT id, shape, {column.floats('t')} AS fs FROM ({candidates}) t)"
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
    _cancel_pairs(db, columns, f"FROM ({candidates}) JOIN ({parties}) USING (id)")


def _cancel_pairs(db: Database, columns: list[SharedColumn], candidates: str) -> None:
    order = ", ".join([*(column.exact("t") for column in columns), listed(columns, "t")])
    db.run(
        "CREATE OR REPLACE TABLE ranked AS SELECT *, "
        f"row_number() OVER (PARTITION BY party, n ORDER BY {order}) AS turn FROM ({candidates}) t"
    )
    same = " AND ".join(column.same("b", "h") for column in columns)
    db.run(
        "DELETE FROM delta WHERE rowid IN ("
        f"SELECT unnest(CASE WHEN {same} THEN [b.id, h.id] END) "
        "FROM (FROM ranked WHERE n < 0) b JOIN (FROM ranked WHERE n > 0) h USING (party, turn))"
    )
