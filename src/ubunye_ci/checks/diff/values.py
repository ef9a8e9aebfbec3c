"""SQL that brings two types to one, and that takes a nested value apart at its floats."""

from __future__ import annotations

from typing import Any

from ubunye_ci.checks.diff.database import identifier, literal

FLOATS = {"float", "double"}
INTEGERS = {
    f"{sign}{size}" for sign in ("", "u") for size in ("tinyint", "smallint", "integer", "bigint")
}
NUMBERS = {*FLOATS, *INTEGERS, "decimal"}
NESTED = {"list", "struct", "map"}


def _children(kind: Any) -> dict[str, Any]:
    return dict(kind.children) if kind.id in NESTED else {}


def holds(kind: Any, ids: set[str]) -> bool:
    return kind.id in ids or any(holds(child, ids) for child in _children(kind).values())


def _field(value: str, name: str) -> str:
    return f"struct_extract({value}, {literal(name)})"


def _struct(value: str, fields: dict[str, str]) -> str:
    packed = ", ".join(f"{identifier(name)} := {sql}" for name, sql in fields.items())
    return f"CASE WHEN {value} IS NOT NULL THEN struct_pack({packed}) END"


def aligned(value: str, own: Any, other: Any, depth: int = 0) -> str:
    """The value in a type that the other side's reaches too, with each map in key order."""
    if str(own) == str(other) and not holds(own, {"map"}):
        return value
    mine, theirs, item = _children(own), _children(other), f"x{depth}"
    ids = {own.id, other.id}
    if ids == {"list"}:
        inner = aligned(item, mine["child"], theirs["child"], depth + 1)
        return f"[{inner} FOR {item} IN {value}]"
    if ids == {"map"}:
        entry = {
            part: aligned(_field(item, part), mine[part], theirs[part], depth + 1) for part in mine
        }
        entries = f"[{_struct(item, entry)} FOR {item} IN map_entries({value})]"
        return f"map_from_entries(list_sort({entries}))"
    if ids == {"struct"} and (shared := sorted(mine.keys() & theirs.keys())):
        fields = {n: aligned(_field(value, n), mine[n], theirs[n], depth) for n in shared}
        return _struct(value, fields)
    if ids == FLOATS:
        return f"TRY_CAST({value} AS FLOAT)"
    if ids <= NUMBERS and ids & FLOATS:
        return f"{value}::DOUBLE"
    if ids <= INTEGERS:
        return f"{value}::HUGEINT"
    # No one type holds every decimal, or both nanoseconds and the year 9999. Text does.
    if ids <= NUMBERS and own.id == "decimal" and dict(own.children)["scale"]:
        digits = f"rtrim(rtrim({value}::VARCHAR, '0'), '.')"
        return rf"regexp_replace({digits}, '^(-?)(\.|$)', '\10\2')"
    if own.id in ("date", "timestamp with time zone") and "varchar" not in ids:
        return f"{value}::TIMESTAMP::VARCHAR"
    return f"{value}::VARCHAR"


def without_floats(value: str, kind: Any, depth: int = 0) -> str:
    """All of the value that must match exactly. Of a float, that is only whether it is null."""
    if not holds(kind, FLOATS):
        return value
    if kind.id in FLOATS:
        return f"({value} IS NULL)"
    if kind.id == "struct":
        children = _children(kind).items()
        return _struct(value, {n: without_floats(_field(value, n), k, depth) for n, k in children})
    item = f"x{depth}"
    if kind.id == "list":
        return f"[{without_floats(item, kind.child, depth + 1)} FOR {item} IN {value}]"
    entry = {"k": _field(item, "key"), "v": _field(item, "value")}
    entry["v"] = without_floats(entry["v"], _children(kind)["value"], depth + 1)
    return f"[{_struct(item, entry)} FOR {item} IN map_entries({value})]"


def floats(value: str, kind: Any, depth: int = 0) -> str:
    """The value's floats, as a list of `v` and whether it is `single` precision."""
    if kind.id in FLOATS:
        return f"[struct_pack(v := {value}::DOUBLE, single := {kind.id == 'float'})]"
    if kind.id == "struct":
        children = _children(kind).items()
        parts = [floats(_field(value, n), k, depth) for n, k in children if holds(k, FLOATS)]
        return f"flatten([{', '.join(parts)}])"
    item = f"x{depth}"
    child = kind.child if kind.id == "list" else _children(kind)["value"]
    if not holds(child, FLOATS):
        return "[]::STRUCT(v DOUBLE, single BOOLEAN)[]"
    items = value if kind.id == "list" else f"map_values({value})"
    return f"coalesce(flatten([{floats(item, child, depth + 1)} FOR {item} IN {items}]), [])"


def as_text(value: str) -> str:
    """Marked where it is cut, as `secrets.shortened` does it."""
    text = f"{value}::VARCHAR"
    return f"CASE WHEN length({text}) > 1000 THEN left({text}, 999) || '…' ELSE {text} END"
