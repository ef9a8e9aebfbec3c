"""What an exported job installs, and what it refuses once it runs."""

import ast
import logging
import os
import subprocess
import threading
from importlib import metadata

import pytest
from support.repos import LAUNCHER
from support.tools import ROOT

from ubunye_ci.exports import needs

PIN = f"=={metadata.version('ubunye-engine')}"


def job(repo, target):
    return ast.parse(
        (repo.ci("export", target).out / f"exports/{target}/ubunye_u__p__t.py").read_text()
    )


def installed(repo, target):
    assigned = (node for node in job(repo, target).body if isinstance(node, ast.Assign))
    return next(ast.literal_eval(n.value) for n in assigned if n.targets[0].id == "REQUIREMENTS")[
        1:
    ]


@pytest.mark.parametrize("target", ["airflow", "prefect", "dagster"])
def test_the_engine_is_pinned_and_pyspark_bounded(repo, target):
    repo.task("u/p/t")
    assert installed(repo, target) == [f"ubunye-engine[pandas]{PIN}"]
    repo.settings(backend="spark")
    engine, *spark = installed(repo, target)
    assert engine.endswith(PIN) and spark == list(needs.SPARK)
    assert all(f'"{line}"' in (ROOT / "pyproject.toml").read_text() for line in spark)


def test_only_an_exact_version_of_the_projects_overrules_the_pin(repo):
    repo.task("u/p/t")
    repo.settings(requirements=["ubunye-engine>=0.8"])
    assert f"ubunye-engine[pandas]{PIN}" in installed(repo, "airflow")
    repo.settings(requirements=["Ubunye_Engine==0.8.7"])
    assert installed(repo, "airflow") == ["ubunye-engine[pandas]", "Ubunye_Engine==0.8.7"]


@pytest.mark.slow
@pytest.mark.parametrize("target", ["prefect", "dagster"])
def test_a_job_refuses_tables_that_would_vanish(repo, target, caplog):
    """The job's own `launch`, with the orchestrator that calls it simulated."""
    repo.task(
        "u/p/t", writes={"format": "hive", "db_name": "shop", "tbl_name": "t", "mode": "overwrite"}
    )
    repo.settings(backend="spark", exports={"command": str(LAUNCHER[0])})
    (launch,) = (node for node in job(repo, target).body if getattr(node, "name", "") == "launch")
    names = {"os": os, "subprocess": subprocess, "threading": threading}
    names |= {"working_folder": lambda: repo.root, "release_file": str}
    exec(ast.unparse(launch), names)
    with caplog.at_level("INFO"), pytest.raises(RuntimeError):
        names["launch"]([LAUNCHER[1], "run"], "2026-07-13", "run-1", 1, 300, logging.getLogger())
    assert "catalog-vanishes" in (repo.root / "ubunye-out/report.json").read_text()
