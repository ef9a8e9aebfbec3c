"""Running, exporting and checking, by us and by each peer. Hashes must agree."""

import json
import shutil
import sys
from functools import cache
from pathlib import Path

from benchmarks import projects
from benchmarks.timing import median, timed
from ubunye_ci.installer import environments

OURS = [environments.base_python(), Path(__file__).resolve().parents[1] / "bin/ubunye-ci"]
# The best script that a user could write: one process, and one Spark session.
LOOP = """
import sys, ubunye
backend, *tasks = sys.argv[1:]
where = {"backend": backend}
if backend == "spark":
    from pyspark.sql import SparkSession
    where = {"spark": SparkSession.builder.config("spark.sql.session.timeZone", "UTC").getOrCreate()}
for task in tasks:
    ubunye.run_task(f"pipelines/{task}", lineage=True, **where)
"""


def python(backend):
    """The environment that our own workers use, so that both have the same packages."""
    locks = [environments.lock_file("base"), environments.lock_file(backend)]
    return environments.python_of(environments.ensure(locks))


def engine(backend, command, task, *more):
    usecase, package, name = task.split("/")
    selection = ["-d", "pipelines", "-u", usecase, "-p", package, "-t", name]
    return [python(backend).with_name("ubunye"), command, *selection, *more]


def _hashes(folder):
    records = [json.loads(path.read_text()) for path in folder.rglob("*.json")]
    return {r["task_path"]: [step["data_hash"] for step in r["outputs"]] for r in records}


def _fresh(project):
    for folder in ("lake", "pipelines/.ubunye"):
        shutil.rmtree(project.root / folder, ignore_errors=True)


@cache
def _set_up(folder, backend):
    """The first call builds the environment, and the second the JVM's class archive."""
    project = projects.chains(folder / f"set-up-{backend}-tasks", 4)
    timed([[*OURS, "run", "--backend", backend]] * 2, project.root)


def running(project, backend, repeats, per_task=True):
    """Our time, and each peer's by name."""
    found = []

    def measure(commands):
        _fresh(project)
        took = timed(commands, project.root, PYSPARK_PYTHON=str(python(backend)))
        found.append(_hashes(project.root / "pipelines/.ubunye/lineage"))
        assert found[-1] == found[0] and len(found[0]) == len(project.tasks), "the hashes differ"
        assert all(map(all, found[0].values())), "an output has no hash"
        return took

    ours = [[*OURS, "run", "--backend", backend]]
    _set_up(project.root.parent, backend)
    peers = {}
    if per_task:
        commands = [
            engine(backend, "run", task, "--backend", backend, "--lineage")
            for task in project.tasks
        ]
        peers["command"] = median(lambda: measure(commands), repeats if len(commands) == 1 else 1)
    if len(project.tasks) > 1:
        loop = [[python(backend), "-c", LOOP, backend, *project.tasks]]
        peers["loop"] = median(lambda: measure(loop), repeats)
    return median(lambda: measure(ours), repeats), peers


def exporting(project, repeats):
    program = python("pandas").with_name("ubunye")
    commands = [
        [
            program,
            "export",
            "airflow",
            "-c",
            f"pipelines/{task}/config.yaml",
            "-o",
            f"lake/{number}.py",
        ]
        for number, task in enumerate(project.tasks)
    ]
    ours = median(lambda: timed([[*OURS, "export"]], project.root), repeats)
    assert len(list(project.root.glob("ubunye-out/exports/airflow/*.py"))) == len(project.tasks)
    return ours, {"command": timed(commands, project.root)}


def checking(project, backend, repeats):
    """Two chains are repriced, so six tasks are affected. The peer is told which."""
    first = project.tasks[:8]
    affected = [task for task in first if "/stage/" not in task]

    def run(tasks):
        return [engine(backend, "run", task, "--backend", backend, "--lineage") for task in tasks]

    def reprice(expression):
        for task in affected[::3]:
            project.code(task, expression)

    _fresh(project)
    reprice(projects.PRICE)
    timed(run(task for task in first if task not in affected), project.root)  # not counted
    before = timed(run(affected), project.root)
    reprice(projects.REPRICE)
    after = timed(run(affected), project.root)
    gates = timed([engine(backend, "gate", task) for task in affected], project.root, allow=(1,))
    newest = {}
    for path in sorted(
        project.root.glob("pipelines/.ubunye/lineage/*/*/*/*.json"), key=lambda p: p.stat().st_mtime
    ):
        record = json.loads(path.read_text())
        newest[record["task_path"]] = [step["data_hash"] for step in record["outputs"]]
    command = [[*OURS, "check", "--base", "main", "--backend", backend]]
    timed(command, project.root, allow=(1,))
    ours = median(lambda: timed(command, project.root, allow=(1,)), repeats)
    assert _hashes(project.root / "ubunye-out/records") == newest, "the hashes differ"
    reprice(projects.PRICE)
    seconds = before.seconds + after.seconds + gates.seconds
    return ours, {"engine": after._replace(seconds=seconds)}


def alone(project, repeats, *arguments):
    timed([[*OURS, *arguments]], project.root)
    return median(lambda: timed([[*OURS, *arguments]], project.root), repeats), {}


def through_the_action(project, backend):
    """`run` under act with its cache filled: set-up, the run, and the upload of the results."""
    script = Path(__file__).with_name("action.py")
    command = [[sys.executable, script, project.root, backend]]
    timed(command, project.root)
    return timed(command, project.root), {}
