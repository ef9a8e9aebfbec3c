"""The diff against a plain Python one, which sees the rows before any float noise is added."""

import json
import math
from collections import Counter

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ubunye_ci.checks.diff import compare

SCHEMA = pa.schema(
    {
        "id": pa.int64(),
        "text": pa.string(),
        "x": pa.float64(),
        "y": pa.float64(),
        "nested": pa.struct({"n": pa.int64(), "xs": pa.list_(pa.float64())}),
    }
)
floats = st.sampled_from([0.3, 0.31, None, 0.0, -2.5, 1e9 + 0.5, math.nan, math.inf])
cells = {
    "id": st.none() | st.integers(0, 20),
    "text": st.sampled_from([None, "", "a"]),
    "x": floats,
    "y": floats,
    "nested": st.none()
    | st.fixed_dictionaries(
        {"n": st.integers(0, 1), "xs": st.none() | st.lists(floats, max_size=2)}
    ),
}
rows = st.fixed_dictionaries(cells)


@st.composite
def sides(draw):
    keyed = draw(st.booleans())
    base = draw(st.lists(rows, max_size=10, unique_by=lambda row: row["id"]))
    if not keyed:
        base = [row | {"id": 0, "text": None} for row in base + base[:2]]
    head = draw(st.lists(rows, max_size=2))
    for row in base:
        edit = draw(st.sampled_from(["keep", "keep", "keep", "drop", *cells]))
        if edit != "drop":
            head.append(row if edit == "keep" else row | {edit: draw(cells[edit])})
    return base, draw(st.permutations(head))


def noisy(value, random):
    if isinstance(value, dict):
        return {name: noisy(item, random) for name, item in value.items()}
    if isinstance(value, list):
        return [noisy(item, random) for item in value]
    return value * (1 + random.randint(-9, 9) * 1e-15) if isinstance(value, float) else value


def spelled(value):
    """As text, in which NaN equals NaN."""
    return json.dumps(value, sort_keys=True)


def expected(base, head):
    old, new = ({r["id"]: {k: spelled(r[k]) for k in cells} for r in side} for side in (base, head))
    if len(old) < len(base) or len(new) < len(head):
        before, after = (
            Counter(spelled([r[k] for k in cells]) for r in side) for side in (base, head)
        )
        return [], (after - before).total(), (before - after).total(), 0, {}
    edits = [[k for k in cells if old[i][k] != new[i][k]] for i in old.keys() & new.keys()]
    columns = Counter(name for names in edits for name in names)
    added, removed = len(new.keys() - old.keys()), len(old.keys() - new.keys())
    return ["id"], added, removed, sum(map(bool, edits)), columns


@settings(max_examples=40)
@given(sides(), st.randoms(use_true_random=False))
def test_agrees_with_plain_python(files, both, random):
    tables = [files(pa.Table.from_pylist(noisy(side, random), SCHEMA)) for side in both]
    diff = compare("out", *tables, keys=[["id"]], samples=True)
    assert (diff.key, diff.added, diff.removed, diff.changed, diff.columns) == expected(*both)
    for profile in diff.profiles:
        for side, found in zip(both, (profile.base, profile.head), strict=True):
            column = [row[profile.column] for row in side]
            assert found.nulls == column.count(None)
            if profile.column == "x":
                finite = [x for x in column if x is not None and math.isfinite(x)]
                mean = (
                    pytest.approx(sum(finite) / len(finite), rel=1e-6, abs=1e-9) if finite else None
                )
                assert (found.mean and float(found.mean)) == mean
                assert not found.histogram or sum(found.histogram) == len(finite)
            if profile.column in ("id", "text"):
                assert found.distinct == len(set(column) - {None})
