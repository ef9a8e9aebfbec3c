"""Reports to render: a believable check, a backfill, and one with the same text in every field."""

import random

import pyarrow as pa
import pyarrow.parquet as pq
from hypothesis import strategies as st

from ubunye_ci.checks.diff import compare
from ubunye_ci.core.findings import Finding
from ubunye_ci.report.model import (
    DataDiff,
    ExportChange,
    Output,
    Profile,
    Report,
    SampleRow,
    Statistics,
    TaskResult,
)

_TRICKS = r"""@octocat @<1f2e> #12 a/b#3 GH-4 AB#5 !6 ~label %v1 $x$ &lt; :tada: www.example.com
http://example.com [a](b) ![a](b) <img> </details> </code> </pre> <!-- ]]> ``` ` | \ * _a_ ~~ " '
/close ##vso[task.complete] ##[error] ::error:: {{x}} $(x) >>> - 1. --- [red] %%"""
_UNSEEN = ["\n", "\n\n", "\r", "\t", " ", "\0", "\x1b[2J", "\u202e", "\u2028", "\udc80", "\uffff"]
hostile = st.lists(
    st.sampled_from(_TRICKS.split()) | st.sampled_from(_UNSEEN) | st.characters(), max_size=6
).map(lambda parts: "".join(parts) + "z")


def task(name, status="passed", **fields):
    return TaskResult(id=name, path=f"pipelines/{name}", status=status, **fields)


def _orders(discounted):
    chance = random.Random(7)
    for number in range(10_001, 10_904 if discounted else 10_901):
        price = round(chance.betavariate(2.4, 3.2) * 400, 2)
        country = chance.choice(["ZA", "KE", "NG", "GH", None])
        bulk = discounted and price > 220
        yield {
            "order_id": number,
            "total": round(price * 0.8, 2) if bulk else price,
            "discount": 0.2 if bulk else number % 4 / 20,
            "country": country or ("ZA" if discounted and number % 2 else None),
            "items": 1 + number % 6,
        }


def check(folder):
    """A change to pricing, whose data diff is the product's own."""
    sides = [folder / "base.parquet", folder / "head.parquet"]
    for discounted, path in enumerate(sides):
        pq.write_table(pa.Table.from_pylist(list(_orders(discounted))), path)
    diff = compare("priced", sides[:1], sides[1:], keys=[["order_id"]], samples=True)
    diff.unstable = ["loaded_at"]
    same = compare("result", sides[:1], sides[:1])
    (folder / "priced.log").write_text("reading orders\n\x1b[32mwrote 903 rows\x1b[0m\n")
    export = ExportChange(
        target="airflow", changes=["retries 2 -> 0"], diff="-retries=2\n+retries=0"
    )
    priced = "shop/model/priced"
    downstream = {"why": "downstream", "detail": f"reads {priced}", "upstream": [priced]}
    report = Report(
        command="check",
        identity={"git_commit": "9f2c41d7", "git_branch": "bulk-discount", "job_run_id": "412"},
        base_commit="3b87e05a",
        seconds=4.2,
        tasks=[
            task("shop/ingest/orders", why="upstream", seconds=0.4),
            task("shop/ingest/customers", why="upstream", seconds=0.3),
            task(
                priced,
                why="changed",
                detail="transformations.py changed",
                upstream=["shop/ingest/orders", "shop/ingest/customers"],
                seconds=0.6,
                log="priced.log",
                diffs=[diff],
                export_changes=[export],
            ),
            task("shop/report/basket_size", seconds=0.3, diffs=[same], **downstream),
            task("shop/report/top_products", seconds=0.2, diffs=[same], **downstream),
        ],
        findings=[
            Finding(
                rule="data-changed-without-version",
                severity="error",
                message="The data changed but VERSION is still 1.2.0. Raise it in config.yaml.",
                task=priced,
                file=f"pipelines/{priced}/config.yaml",
                line=2,
            )
        ],
    )
    report.decide()
    return report


def backfill():
    written = Output(name="orders", location="out/orders", rows=1200, state="written")
    unknown = Output(name="audit", location="s3://lake/audit", state="unknown")
    died = {
        "reason": "The worker was killed.\nIt ran out of memory.",
        "outputs": [written, unknown],
    }
    return Report(
        command="run",
        tasks=[
            task("a/b/load", "skipped", dt="2026-07-01", reason="already appended"),
            task("a/b/sum", dt="2026-07-01", outputs=[written], upstream=["a/b/load"]),
            task("a/b/load", "failed", dt="2026-07-02", **died),
            task("a/b/sum", "blocked", dt="2026-07-02", upstream=["a/b/load"]),
        ],
    )


def saying(text):
    """A report in which `text` fills every field that a user can reach."""
    side = Statistics(nulls=0, distinct=1, min=text, max=text, mean=text)
    diff = DataDiff(
        output=text,
        key=[text],
        rejected_keys=[[text]],
        base_rows=1,
        head_rows=1,
        changed=1,
        columns={text: 1},
        schema_changes=[text],
        unstable=[text],
        profiles=[Profile(column=text, type=text, base=side, head=side)],
        sample_columns=[text, "edited"],
        samples=[SampleRow(base=[text, "old"], head=[text, text], changed=[1])],
    )
    first = task(
        text,
        "failed",
        detail=text,
        reason=f"{text}\n{text}",
        dt=text,
        record=text,
        exports=[text],
        outputs=[Output(name=text, location=text, state="unknown")],
        export_changes=[ExportChange(target=text, changes=[text], diff=text)],
        diffs=[diff, DataDiff(output=text, incomparable=text)],
    )
    finding = Finding(rule=text, severity="error", message=text, task=text, file=text, snippet=text)
    return Report(
        command="check",
        identity=dict.fromkeys(["git_commit", "git_branch", "run_by", "job_id"], text),
        run_url=text,
        tasks=[first, task("second", "blocked", dt="2026-07-02", upstream=[text])],
        findings=[finding],
    )
