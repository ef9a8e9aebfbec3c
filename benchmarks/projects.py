"""Git repositories of tasks to time. Every task but the UDF one runs on pandas and on Spark."""

import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import numpy
import pyarrow.csv
import yaml

CODE = """\
import narwhals as nw
from ubunye.core.interfaces import Task


class Step(Task):
    def transform(self, sources):
        rows = nw.from_native(sources["rows"])
        return {{"result": {}}}
"""
KEEP = 'rows.filter(nw.col("quantity") > 1)'
PRICE = 'rows.with_columns(total=nw.col("quantity") * nw.col("cents"))'
REPRICE = 'rows.with_columns(total=nw.col("quantity") * nw.col("cents") - 1)'
SUM = 'rows.group_by("region").agg(nw.col("total").sum())'
POSITIVE = 'rows.filter(nw.col("total") > 0)'
WIDE = (
    'rows.select("order_id", *((nw.col("cents") * n + 1).abs().alias(f"c{n}") for n in range(60)))'
)
#: Code that might change its process runs in a copy of its worker.
ANY_CODE = "import warnings\n"
UDF = 'sources["rows"].withColumn("label", udf(lambda text: text.upper())("region"))'


@dataclass
class Project:
    root: Path
    #: In an order that they can run in.
    tasks: list[str] = field(default_factory=list)
    #: Of the outputs. Delta tables are merged into or appended to, as our users' are.
    file_format: str = "parquet"
    #: Lines to put above each task's code.
    header: str = ""

    def add(self, task_id, expression, after=None, key="order_id", rows=2000):
        folder = self.root / "pipelines" / task_id
        folder.mkdir(parents=True)
        lake = "{{ task_dir }}/../../../../lake/"
        source = {"format": "s3", "path": f"{lake}{after}", "file_format": "parquet"}
        if not after:
            _write_orders(folder / "orders.csv", rows, seed=len(self.tasks))
            options = {"header": "true", "inferSchema": "true"}
            source.update(path="{{ task_dir }}/orders.csv", file_format="csv", options=options)
        result = {
            "format": "s3",
            "path": lake + task_id,
            "file_format": "parquet",
            "mode": "overwrite",
        }
        if self.file_format == "delta":
            source = {"format": "delta", "path": source["path"]} if after else source
            result = {"format": "delta", "path": result["path"], "mode": "append"}
            if after and key:
                result.update(mode="merge", merge_keys=[key])
        section = {"inputs": {"rows": source}, "outputs": {"result": result}}
        if key:
            section["expectations"] = {"result": {"rules": [{"unique": key}]}}
        schedule = {
            "type": "airflow",
            "schedule": "30 2 * * 1-5",
            "owner": "data",
            "tags": ["daily"],
        }
        config = {"MODEL": "etl", "VERSION": "1.0.0", "CONFIG": section, "ORCHESTRATION": schedule}
        (folder / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
        self.code(task_id, expression)
        self.tasks.append(task_id)
        return task_id

    def code(self, task_id, expression):
        imports = "from pyspark.sql.functions import udf\n" * (expression == UDF)
        (self.root / "pipelines" / task_id / "transformations.py").write_text(
            self.header + imports + CODE.format(expression)
        )

    def git(self, *arguments):
        author = ["-c", "user.name=Example", "-c", "user.email=dev@example.com"]
        subprocess.run(["git", *author, *arguments], cwd=self.root, check=True, capture_output=True)

    def committed(self):
        (self.root / ".gitignore").write_text("lake/\n.ubunye/\n__pycache__/\n")
        self.git("init", "-b", "main")
        self.git("add", ".")
        self.git("commit", "-m", "Add the pipelines")
        return self


def _write_orders(path, rows, seed):
    chance = numpy.random.default_rng(seed)
    regions = numpy.array([f"region-{number}" for number in range(9)])
    columns = {
        "order_id": numpy.arange(rows),
        "region": chance.choice(regions, rows),
        "quantity": chance.integers(1, 9, rows),
        "cents": chance.integers(1, 9999, rows),
    }
    pyarrow.csv.write_csv(
        pyarrow.table(columns),
        path,
        pyarrow.csv.WriteOptions(quoting_style="none", quoting_header="none"),
    )


def chains(root, tasks, rows=2000, file_format="parquet", header=""):
    """Independent chains of four: stage, price, sum, filter."""
    project = Project(root, file_format=file_format, header=header)
    for shop in (f"shop{number:03}" for number in range(max(1, tasks // 4))):
        last = project.add(f"{shop}/stage/orders", KEEP, rows=rows)
        if tasks > 1:
            last = project.add(f"{shop}/model/priced", PRICE, last)
            last = project.add(f"{shop}/mart/by_region", SUM, last, key="region")
            project.add(f"{shop}/mart/big_regions", POSITIVE, last, key=None)
    return project.committed()


def line(root, tasks, rows=2000):
    project, last = Project(root), None
    for number in range(tasks):
        last = project.add(f"shop/line/step{number:03}", PRICE, last, rows=rows)
    return project.committed()


def fan(root, tasks, expression=PRICE):
    project = Project(root)
    first = project.add("shop/stage/orders", KEEP)
    for number in range(tasks - 1):
        project.add(f"shop/fan/leaf{number:03}", expression, first)
    return project.committed()
