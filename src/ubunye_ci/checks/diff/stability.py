"""What differs between two runs of the same code."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from ubunye_ci.checks.diff.columns import SharedColumn, shared_columns
from ubunye_ci.checks.diff.database import Database, database
from ubunye_ci.checks.diff.rows import choose_key, compare_multisets, compare_rows
from ubunye_ci.checks.diff.tables import load
from ubunye_ci.checks.diff.values import INTEGERS


@dataclass(frozen=True)
class Instability:
    columns: list[str]
    #: The row count or the key's values vary, or no stable column is left.
    rows_vary: bool


def instability(
    first: Sequence[Path],
    second: Sequence[Path],
    *,
    keys: Sequence[Sequence[str]] = (),
    ignore: Collection[str] = (),
    tolerance: float | None = None,
) -> Instability:
    with database() as db:
        one, other = load(db, "first_files", first), load(db, "second_files", second)
        if one.rows != other.rows:
            return Instability([], rows_vary=True)
        columns = shared_columns(db, one, other, ignore, tolerance)
        key, _ = choose_key(db, columns, keys)
        if key and (rows := compare_rows(db, columns, key)).key:
            stable = [column for column in columns if column.name not in rows.columns]
            if rows.added:
                stable = [column for column in stable if _agree(db, [column])]
            rows_vary = bool(rows.added)
        else:
            stable = _stable(db, columns)
            rows_vary = bool(one.rows) and not stable
        settled = {*ignore, *(column.name for column in stable)}
        names = {**one.fields, **other.fields}
        return Instability([name for name in names if name not in settled], rows_vary)


def _agree(db: Database, columns: list[SharedColumn]) -> bool:
    return not compare_multisets(db, columns).added


def _stable(db: Database, columns: list[SharedColumn]) -> list[SharedColumn]:
    """The largest set of columns found on which the two runs hold the same rows."""
    if not columns or _agree(db, columns):
        return columns
    candidates = [column for column in columns if _agree(db, [column])]
    if not candidates or _agree(db, candidates):
        return candidates
    # Some column holds the same values, dealt to other rows. Seen from that column it is the
    # others that moved, so the larger group wins; in a tie, an integer is the likelier counter.
    candidates.sort(key=lambda column: column.type.id in INTEGERS)
    groups: list[list[SharedColumn]] = []
    for seed in candidates:
        if not any(seed in group for group in groups):
            group = [seed]
            for column in candidates:
                if column is not seed and _agree(db, [*group, column]):
                    group.append(column)
            groups.append(group)
    return max(groups, key=len)
