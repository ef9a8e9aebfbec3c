"""What a write does to its destination, held to what the engine's writers do."""

import pytest
from support.repos import target

from ubunye_ci.project import loading, writes
from ubunye_ci.project.tasks import Request
from ubunye_ci.project.writes import Effect

DYNAMIC = {"spark.sql.sources.partitionOverwriteMode": "DYNAMIC"}
DELTA = {"format": "delta", "path": "lake/t", "mode": "overwrite"}
BY_REGION = {"mode": "overwrite", "partitionBy": ["region"]}


def write_of(repo):
    return writes.of_output(loading.load(Request(repo.root, {})).tasks["u/p/t"], "result")


@pytest.mark.parametrize(
    ("block", "conf", "file_format", "effect"),
    [
        ({"format": "unity", "table": "a.b.c"}, {}, "delta", Effect.APPENDS),
        ({"format": "hive", "table": "b.c", "mode": "ignore"}, {}, "parquet", Effect.IGNORES),
        (
            {"format": "jdbc", "url": "jdbc:h2:x", "table": "t", "mode": "error"},
            {},
            "",
            Effect.FAILS,
        ),
        ({**DELTA, "file_format": "csv", "mode": "merge"}, {}, "delta", Effect.MERGES),
        ({**DELTA, "replace_where": "x = 1"}, {}, "delta", Effect.REPLACES_ALL),
        ({**DELTA, "options": {"replaceWhere": "x = 1"}}, {}, "delta", Effect.REPLACES_SOME),
        (target("t"), DYNAMIC, "parquet", Effect.REPLACES_ALL),
        (target("t", **BY_REGION), {}, "parquet", Effect.REPLACES_ALL),
        (target("t", **BY_REGION), DYNAMIC, "parquet", Effect.REPLACES_SOME),
        (
            target("t", **BY_REGION, options={"partitionoverwritemode": "static"}),
            DYNAMIC,
            "parquet",
            Effect.REPLACES_ALL,
        ),
        ({"format": "hive", "table": "b.c", **BY_REGION}, DYNAMIC, "parquet", Effect.REPLACES_ALL),
    ],
)
def test_a_write_on_spark(repo, block, conf, file_format, effect):
    repo.settings(backend="spark", spark={"conf": conf})
    repo.task("u/p/t", writes=block)
    write = write_of(repo)
    assert (write.file_format, write.effect) == (file_format, effect)


@pytest.mark.parametrize("mode", ["append", "overwrite", "overwrite_partitions", "ignore"])
def test_the_effect_is_what_a_second_run_on_pandas_leaves(repo, mode):
    repo.settings(spark={"conf": DYNAMIC})
    repo.task("u/p/t", writes=target("lake/t", mode, partitionBy=["region"]))
    assert repo.ci("run", "--dt", "2026-07-01").code == 0
    repo.write("data/orders.csv", "order_id,region,cents\n4,north,1\n")
    assert repo.ci("run", "--dt", "2026-07-02").code == 0
    left = {
        Effect.APPENDS: [1, 2, 3, 4],
        Effect.REPLACES_ALL: [4],
        Effect.REPLACES_SOME: [2, 4],
        Effect.IGNORES: [1, 2, 3],
    }
    assert sorted(row["order_id"] for row in repo.rows("lake/t")) == left[write_of(repo).effect]
