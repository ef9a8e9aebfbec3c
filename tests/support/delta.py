"""Delta tables as delta-rs reads them, with no Spark and none of our code."""

import json

from deltalake import DeltaTable

SPARK = (
    "from pyspark.sql import SparkSession, functions as F\nspark = SparkSession.getActiveSession()"
)
#: A GitHub job's variables, as far as `run` needs them.
IN_CI = {"GITHUB_ACTIONS": "true", "GITHUB_RUN_ID": "7", "GITHUB_REPOSITORY": "acme/shop"}


def output(path, mode="append", **more):
    return {"format": "delta", "path": str(path), "mode": mode, **more}


def table(name, mode="append", **more):
    return {"format": "unity", "table": name, "mode": mode, **more}


def local(root, name):
    """The folder of a table in the local catalog."""
    catalog, schema, table = name.split(".")
    return root / f".ubunye/catalog/tables/{catalog}__{schema}.db" / table


def rows(path, *columns):
    """Sorted; a column alone gives its values."""
    if not DeltaTable.is_deltatable(str(path)):
        return []
    found = (
        DeltaTable(path).to_pyarrow_table(columns=list(columns), engine="datafusion").to_pylist()
    )
    return sorted(tuple(row.values()) if len(columns) > 1 else row[columns[0]] for row in found)


def metadata(path):
    """Each commit's userMetadata, oldest first."""
    commits = sorted(DeltaTable(path).history(), key=lambda commit: commit["version"])
    return [json.loads(commit.get("userMetadata") or "{}") for commit in commits]
