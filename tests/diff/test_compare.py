import datetime as dt
import subprocess
import sys
from decimal import Decimal

import pyarrow as pa
import pytest

from ubunye_ci.checks.diff import compare, key_problem
from ubunye_ci.core.errors import Failure

NAN, INF = float("nan"), float("inf")
NOON = dt.datetime(2026, 7, 13, 12, tzinfo=dt.timezone.utc)
NAIVE = NOON.replace(tzinfo=None)
MAP = pa.map_(pa.string(), pa.float64())
ID = [["id"]]


def counts(diff):
    return diff.added, diff.removed, diff.changed


def test_a_keyed_diff_has_counts_statistics_and_samples(files):
    base = files({"id": [1, 2, 3], "total": [10.0, 20.0, None], "old": ["a", "b", "c"]})
    head = files({"total": [30.0, 10.0, 50.0], "id": [2, 1, 4], "new": [True] * 3})
    diff = compare("out", base, head, keys=ID, samples=True)
    assert (diff.key, counts(diff), diff.columns) == (["id"], (1, 1, 1), {"total": 1})
    assert diff.schema_changes == ["column new added (BOOLEAN)", "column old removed (VARCHAR)"]
    total = diff.profiles[0]
    before, after = total.base, total.head
    assert (before.nulls, before.distinct, before.min, before.max) == (1, 2, "10.0", "20.0")
    assert (before.mean, after.mean, total.mean_shift) == ("15", "30", 100)
    assert (sum(before.histogram), after.histogram[0], after.histogram[-1]) == (2, 1, 1)
    assert diff.sample_columns == ["total", "id"]
    assert [(row.base, row.head, row.changed) for row in diff.samples] == [
        (["20.0", "2"], ["30.0", "2"], [0]),
        (None, ["50.0", "4"], []),
        ([None, "3"], None, []),
    ]


def test_a_rare_change_gets_a_sample(files):
    ids = list(range(50))
    base = files({"id": ids, "a": [0] * 50, "b": [0] * 50})
    head = files({"id": ids, "a": [1] * 50, "b": [0] * 49 + [1]})
    assert compare("out", base, head, keys=ID, samples=True).samples[-1].changed == [1, 2]


def test_null_matches_null_and_a_repeated_key_is_rejected(files):
    region = pa.array([None] * 3, pa.string())
    base = files({"id": [2, 2, 3], "region": region})
    head = files({"id": [2, 3], "region": region[:2]})
    diff = compare("out", base, head, keys=[["absent"], ["id", "region"]])
    assert (diff.key, diff.rejected_keys, counts(diff)) == ([], [["id", "region"]], (0, 1, 0))
    same = compare("out", head, head, keys=[["region"], ["id", "region"]])
    assert (same.key, same.rejected_keys, same.differs) == (["id", "region"], [["region"]], False)


@pytest.mark.parametrize(("tolerance", "changed"), [(None, 1), (1e-6, 1), (0.01, 0), (0, 2)])
def test_tolerance_applies_to_floats_alone(files, tolerance, changed):
    base = files({"id": [1, 2], "x": [0.3, 0.30], "d": [Decimal("0.300")] * 2})
    head = files({"id": [1, 2], "x": [0.1 + 0.2, 0.31], "d": [Decimal("0.301")] * 2})
    columns = compare("out", base, head, keys=ID, tolerance=tolerance).columns
    assert (columns.get("x", 0), columns["d"]) == (changed, 2)
    assert compare("out", base, head, ignore=["d"], tolerance=tolerance).added == changed


SAME = {
    "nan and infinity": ([NAN, INF, -INF, None, 0.0], [NAN, INF, -INF, None, -0.0]),
    "residue": ([0.0], [0.1 + 0.2 - 0.3]),
    "single noise": (pa.array([0.3], pa.float32()), pa.array([0.30000004], pa.float32())),
    "widened float": (pa.array([0.1], pa.float32()), [0.1]),
    "widened integer": (pa.array([1], pa.int8()), pa.array([1], pa.uint64())),
    "integer to float": ([1, None], [1.0, None]),
    "decimal scale": (
        pa.array([Decimal("0.5"), Decimal(0), Decimal("-0.5")], pa.decimal128(1, 1)),
        pa.array([Decimal("0.5"), Decimal(0), Decimal("-0.5")], pa.decimal128(38, 30)),
    ),
    "decimal to integer": ([Decimal("100.00")], [100]),
    "time zone": ([NOON], pa.array([NOON], pa.timestamp("us", "Africa/Johannesburg"))),
    "time unit": (
        pa.array([NAIVE], pa.timestamp("ns")),
        pa.array([NOON], pa.timestamp("ms", "UTC")),
    ),
    "map order": (
        pa.array([[("a", 0.3), ("b", 1.0)], None], MAP),
        pa.array([[("b", 1.0), ("a", 0.1 + 0.2)], None], MAP),
    ),
    "nested noise": (
        [{"it's": [{'x"': 0.3, "s": "a"}, None], "n": NAN}],
        [{"n": NAN, "it's": [{'x"': 0.1 + 0.2, "s": "a"}, None]}],
    ),
    "all null": (pa.nulls(1), pa.array([None], pa.string())),
}
DIFFERENT = {
    "nan and null": ([NAN], pa.array([None], pa.float64())),
    "nan and number": ([NAN], [1.0]),
    "infinity": ([INF], [1e308]),
    "extremes": ([-1.7e308], [1.7e308]),
    "a cent": ([1e9], [1e9 + 0.01]),
    "tiny values": ([1e-15], [2e-15]),
    "ids held as floats": ([1e15], [1e15 + 1]),
    "large integers": ([2**62], [2**62 + 1]),
    "empty and null": ([""], pa.array([None], pa.string())),
    "letter case": (["a"], ["A"]),
    "bytes": ([b"\xff"], [b"\xfe"]),
    "an hour": ([NOON], [NOON + dt.timedelta(hours=1)]),
    "a nanosecond": (pa.array([1], pa.timestamp("ns")), pa.array([2], pa.timestamp("ns"))),
    "far dates": ([dt.datetime(9999, 12, 31)], pa.array([NAIVE], pa.timestamp("ns"))),
    "list order": ([[1.0, 2.0]], [[2.0, 1.0]]),
    "list shape": ([[[1.0], [2.0]]], [[[1.0, 2.0], []]]),
    "empty and null list": tuple(pa.array([v], pa.list_(pa.float64())) for v in ([], None)),
    "null struct": tuple(pa.array([v], pa.struct({"a": pa.float64()})) for v in ({}, None)),
    "fields by case": ([{"a": 1.0, "A": 2.0}], [{"a": 1.0, "A": 3.0}]),
    "map value": (pa.array([[("a", 1.0)]], MAP), pa.array([[("a", 1.5)]], MAP)),
    "text to number": (["x"], [1]),
    "list to text": ([[1]], ["x"]),
}


@pytest.mark.parametrize("name", [*SAME, *DIFFERENT])
def test_values(files, name):
    base, head = (files({"id": range(len(x)), "x": x}) for x in {**SAME, **DIFFERENT}[name])
    n = int(name in DIFFERENT)
    assert counts(compare("out", base, head, keys=ID, samples=True)) == (0, 0, n)
    assert counts(compare("out", base, head, samples=True)) == (n, n, 0)


def test_sparks_int96_is_the_same_as_a_zoned_timestamp(files):
    table = {"nested": [{"a": [1]}], "at": [NOON]}
    spark = files(table, use_deprecated_int96_timestamps=True, store_schema=False)
    assert not compare("out", spark, files(table)).differs


def test_noise_cancels_without_a_key_around_an_added_row(files):
    xs, ys = [0.3, 0.3, 0.7, 0.9], [2.0, 1.0, 0.3, 0.3]
    noisy = [0.3 - 1e-16, 0.1 + 0.2, 0.7 + 1e-16, 0.9 + 1e-16]
    head = files({"x": [0.1, *noisy], "y": [5.0, *ys]})
    assert counts(compare("out", files({"x": xs, "y": ys}), head)) == (1, 0, 0)


def test_noise_in_a_float_key_is_no_difference(files):
    base = files({"id": [0.3, 1.0, 2.0], "n": [1, 2, 3]})
    assert not compare(
        "out", base, files({"id": [0.1 + 0.2, 1.0, 2.0], "n": [1, 2, 3]}), keys=ID
    ).differs
    moved = files({"id": [0.3, 1.0, 4.0], "n": [1, 9, 3]})
    assert counts(compare("out", base, moved, keys=ID)) == (1, 1, 1)


def test_column_names_are_only_names(files):
    names = ["a", "A", "a_1", 'x"; DROP TABLE delta; --', "a.b", " ", "rowid", "n", "v0", "é\n"]
    base = files({name: [1] for name in names})
    head = files({name: [1 if name == "a" else 2] for name in reversed(names)})
    diff = compare("out", base, head, keys=[["a"]], samples=True)
    assert (diff.columns, diff.schema_changes) == (dict.fromkeys(names[1:], 1), [])


def test_files_of_one_side_are_united_by_column_name(files):
    parts = files({"a": [1], "b": ["x"]}) + files({"b": ["y"], "a": [2]}) + files({"a": [3]})
    assert not compare("out", parts, files({"a": [1, 2, 3], "b": ["x", "y", None]})).differs


def test_new_removed_and_empty_outputs(files):
    full, empty = files({"id": [1, 2]}), files({"id": pa.array([], pa.int64())})
    new, gone = compare("out", [], full, keys=ID, samples=True), compare("out", full, [])
    assert (new.base_rows, new.added, [s.head for s in new.samples]) == (None, 2, [["1"], ["2"]])
    assert (gone.head_rows, gone.removed) == (None, 2)
    assert compare("out", [], empty).differs
    assert not compare("out", empty, empty, keys=ID).differs
    assert counts(compare("out", full, empty, keys=ID, samples=True)) == (0, 2, 0)
    columnless = compare("out", full, files({}), samples=True)
    assert (columnless.head_rows, columnless.removed) == (0, 2)


def test_ignored_columns_stay_out_of_everything(files):
    base, head = files({"id": [1], "at": ["x"]}), files({"id": [1, 2], "at": ["y", "z"]})
    diff = compare("out", base, head, keys=[["at"], ["id"]], ignore=["at"], samples=True)
    assert (diff.key, counts(diff)) == (["id"], (1, 0, 0))
    assert '"at"' not in diff.model_dump_json()
    assert counts(compare("out", base, head, ignore=["id", "at"])) == (1, 0, 0)


@pytest.mark.parametrize("keys", [ID, []])
def test_no_cell_is_in_the_result_without_samples(files, keys):
    base = files({"id": [7654321], "name": ["canary"], "pay": [98765.0], "at": [NOON]})
    head = files(
        {"id": [7654321], "name": ["canary2"], "pay": [87654.0], "at": [NOON.replace(2031)]}
    )
    for side in (base, []):
        private = compare("out", side, head, keys=keys).model_dump_json()
        shown = compare("out", side, head, keys=keys, samples=True).model_dump_json()
        for cell in ("7654321", "canary", "87654", "2031"):
            assert cell in shown
            assert cell not in private


def test_many_distinct_values_in_a_large_table_are_estimated(files):
    table = {"many": pa.array(range(1_100_000)), "few": pa.repeat(7, 1_100_000)}
    many, few = (profile.head for profile in compare("out", [], files(table)).profiles)
    assert (many.estimated, many.distinct) == (True, pytest.approx(1_100_000, rel=0.03))
    assert (few.estimated, few.distinct) == (False, 1)


def test_a_file_that_is_not_parquet_is_a_failure(tmp_path):
    (tmp_path / "x.parquet").write_text("id\n1\n" * 10)
    with pytest.raises(Failure, match="valid Parquet"):
        compare("out", [tmp_path / "x.parquet"], [])


def test_merge_key_problems(files):
    table = files({"id": ["canary", "canary", None, None], "n": [1, 2, 1, 2]})
    assert key_problem(table, ["id", "n"]) is None
    assert "2 of 4 rows" in key_problem(table, ["id"])
    assert "canary" not in key_problem(table, ["id"])
    assert "no column idd to merge on. Did you mean 'id'?" in key_problem(table, ["idd"])
    assert "No merge keys" in key_problem(table, [])


def test_needs_no_other_data_library(files):
    base, head = (files({"id": [1], "at": [at], "x": [[1.5]]}) for at in (NOON, NOON.replace(2031)))
    script = (
        "import sys, pathlib; sys.modules.update(dict.fromkeys(['pandas','numpy','pyarrow','pytz']))\n"
        "from ubunye_ci.checks.diff import compare\n"
        "sides = [[pathlib.Path(name)] for name in sys.argv[1:]]\n"
        "print(compare('out', *sides, keys=[['id']], samples=True).profiles[0].head.max)"
    )
    shown = subprocess.check_output([sys.executable, "-c", script, *base, *head], text=True)
    assert shown.strip() == "2031-07-13 12:00:00+00"


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([-128, 0, 127, 5, 6], pa.int8()),
        ([2**64 - 1, 2**64 - 2], pa.uint64()),
        ([-(2**63), 1 - 2**63], pa.int64()),
        ([-(2**63), 2**63 - 1], pa.int64()),
        ([7, None], pa.int32()),
    ],
)
def test_integer_keys_at_their_types_limits(files, values, kind):
    assert key_problem(files({"id": pa.array(values, kind)}), ["id"]) is None
    assert "1 of" in key_problem(files({"id": pa.array(values + values[-1:], kind)}), ["id"])
