"""Running, exporting and checking, by us and by each peer. Hashes must agree.

Each function gives the times by name, with ours under "ours".
"""

import json
import os
import shlex
import shutil
import tempfile
import time
from functools import cache, partial
from pathlib import Path

from benchmarks import projects
from benchmarks.timing import REPEATS, in_turns, median, timed
from ubunye_ci.installer import environments
from ubunye_ci.workers.spark import connectors, distribution, jars

OURS = [environments.base_python(), Path(__file__).resolve().parents[1] / "bin/ubunye-ci"]
LOOP = Path(__file__).with_name("loop.py")


def python(backend):
    """The environment that our own workers use, so that both have the same packages."""
    locks = [environments.lock_file("base"), environments.lock_file(backend)]
    return environments.python_of(environments.ensure(locks))


def engine(backend, command, task, *more):
    usecase, package, name = task.split("/")
    selection = ["-d", "pipelines", "-u", usecase, "-p", package, "-t", name]
    return [python(backend).with_name("ubunye"), command, *selection, *more]


def engine_runs(backend, tasks):
    return [engine(backend, "run", task, "--backend", backend, "--lineage") for task in tasks]


def hashes(folder):
    """Of each task's inputs and outputs, in its newest record."""
    records = [json.loads(path.read_text()) for path in folder.glob("*/*/*/*.json")]
    records.sort(key=lambda record: record["started_at"])
    found = {r["task_path"]: [s["data_hash"] for s in r["inputs"] + r["outputs"]] for r in records}
    assert found and all(map(all, found.values())), "a hash is missing"
    return found


def fresh(project):
    for folder in ("lake", "pipelines/.ubunye", "ubunye-out"):
        shutil.rmtree(project.root / folder, ignore_errors=True)


@cache
def set_up(backend, file_format="parquet"):
    """The first call builds the environment, and the second the JVM's class archive."""
    with tempfile.TemporaryDirectory() as folder:
        project = projects.chains(Path(folder), 4, file_format=file_format)
        for _ in range(2):
            timed([[*OURS, "run", "--backend", backend]], project.root)
            fresh(project)
        # Compiles its modules.
        timed(engine_runs(backend, project.tasks[:1]), project.root, **_for_peers(project))


def _for_peers(project):
    """The jars that we use, as files, so that no peer waits for a resolver."""
    if project.file_format != "delta":
        return {}
    ours = jars.Jars(distribution.find(str(python("spark")), None), {}, os.environ)
    ours.add(connectors.DELTA)
    conf = {**ours.settings({}, {}), "spark.driver.extraClassPath": os.pathsep.join(ours.files)}
    flags = [word for item in conf.items() for word in ("--conf", "=".join(item))]
    return {"PYSPARK_SUBMIT_ARGS": shlex.join([*flags, "pyspark-shell"])}


def running(project, backend, repeats=REPEATS, per_task=False):
    found = []

    def measure(*commands, **variables):
        fresh(project)
        took = timed(commands, project.root, PYSPARK_PYTHON=str(python(backend)), **variables)
        found.append(hashes(project.root / "pipelines/.ubunye/lineage"))
        assert found[-1] == found[0] and len(found[0]) == len(project.tasks), "the hashes differ"
        return took

    set_up(backend, project.file_format)
    ours = partial(measure, [*OURS, "run", "--backend", backend])
    command = partial(measure, *engine_runs(backend, project.tasks))
    if len(project.tasks) == 1:
        return in_turns({"ours": ours, "command": command}, repeats)
    loop = partial(measure, [python(backend), LOOP, backend, *project.tasks], **_for_peers(project))
    return {
        **({"command": command()} if per_task else {}),
        **in_turns({"ours": ours, "loop": loop}, repeats),
    }


def growing(small, large):
    """Our own time on a tenth of the tasks stands as the peer."""

    def measure(project):
        fresh(project)
        return timed([[*OURS, "run", "--backend", "pandas"]], project.root)

    set_up("pandas")
    smaller = f"{len(small.tasks)} tasks"
    return in_turns({"ours": partial(measure, large), smaller: partial(measure, small)})


def exporting(project):
    export = [python("pandas").with_name("ubunye"), "export", "airflow"]
    commands = [
        [*export, "-c", f"pipelines/{task}/config.yaml", "-o", f"lake/{number}.py"]
        for number, task in enumerate(project.tasks)
    ]
    ours = alone(project, "export")
    assert len(list(project.root.glob("ubunye-out/exports/airflow/*.py"))) == len(project.tasks)
    return {**ours, "command": timed(commands, project.root)}


def checking(project, backend):
    """Two chains are repriced, so six tasks are affected. The peer is told which."""
    first = project.tasks[:8]
    affected = [task for task in first if "/stage/" not in task]

    def reprice(expression):
        for task in affected[::3]:
            project.code(task, expression)

    set_up(backend)
    fresh(project)
    timed(engine_runs(backend, set(first) - set(affected)), project.root)  # not counted
    before = timed(engine_runs(backend, affected), project.root)
    reprice(projects.REPRICE)
    after = timed(engine_runs(backend, affected), project.root)
    gates = timed([engine(backend, "gate", task) for task in affected], project.root, allow=(1,))
    theirs = hashes(project.root / "pipelines/.ubunye/lineage")
    command = [[*OURS, "check", "--base", "main", "--backend", backend]]
    timed(command, project.root, allow=(1,))
    # A check waits for the clock's next second, so calls in a row would all start at one point
    # of a second. A push comes at any.
    times, rounds = [], REPEATS * (3 if backend == "pandas" else 1)
    for number in range(rounds):
        time.sleep((number / rounds - time.time()) % 1)
        times.append(timed(command, project.root, allow=(1,)))
    assert hashes(project.root / "ubunye-out/records") == theirs, "the hashes differ"
    reprice(projects.PRICE)
    seconds = before.seconds + after.seconds + gates.seconds
    return {"ours": median(times), "engine": after._replace(seconds=seconds)}


def alone(project, *arguments):
    """A brief call, which needs more rounds for a steady median."""
    fresh(project)
    return in_turns({"ours": lambda: timed([[*OURS, *arguments]], project.root)}, 3 * REPEATS)
