"""Real Delta: undoing a run with what `trace` prints, and a record store with two writers."""

import json

import pytest
from support.repos import target
from support.tools import program

pytestmark = pytest.mark.slow
LOAD, COPY = "shop/load/orders", "shop/mart/copy"
DATED = {"transform": {"params": {"day": "{{ dt }}"}}}
STAMP = (
    'frame = frame.withColumn("day", lit(str(self.config["CONFIG"]["transform"]["params"]["day"])))'
)
HEADER = "from pyspark.sql.functions import lit"


def test_the_statement_that_trace_prints_undoes_the_run(repo):
    program("java")
    path, table = "lake/it's `odd`", "main.shop.orders"
    outputs = {
        "appended": {"format": "delta", "path": path, "mode": "append"},
        "replaced": {"format": "delta", "table": table, "mode": "overwrite"},
    }
    body = f"{STAMP}\nreturn dict.fromkeys({[*outputs]}, frame)"
    repo.task(LOAD, header=HEADER, body=body, CONFIG={**DATED, "outputs": outputs})
    repo.settings(backend="spark")
    nights = repo.ci("run", "--dt", "2026-07-01..2026-07-03")
    assert nights.code == 0, nights.text

    def trace(*arguments):
        done = repo.ci("trace", *arguments, "--json")
        assert done.code == 0, done.text
        return json.loads(done.stdout)

    statements = []
    for subject in (path, table):
        assert [(e["dt"][-1], e["version"]) for e in trace(subject)] == [
            ("3", 2),
            ("2", 1),
            ("1", 0),
        ]
        (wrong,) = trace(subject, "--version", "1")
        assert wrong["dt"] == "2026-07-02" and "also undoes version 2" in wrong["restore_note"]
        statements.append(wrong["restore"])

    blocks = {
        name: {k: v for k, v in block.items() if k != "mode"} for name, block in outputs.items()
    }
    copies = {name: target(f"lake/{name}") for name in outputs}
    repo.task(
        COPY,
        body="return sources",
        CONFIG={"inputs": {"source": blocks["appended"], **blocks}, "outputs": copies},
    )
    repo.write("undo.sql", ";\n".join(statements))
    repo.settings(backend="spark", tasks={"copy": {"before": ["undo.sql"]}})
    undone = repo.ci("run", "-t", "copy", "--dt", "2026-07-03")
    assert undone.code == 0, undone.text
    for name in outputs:
        assert [row["day"] for row in repo.rows(f"lake/{name}")] == ["2026-07-01"] * 3
    (restore,) = trace(path, "--version", "3")
    assert (restore["relation"], restore["operation"]) == ("unrecorded", "RESTORE")
