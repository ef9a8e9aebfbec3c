"""Run by Airflow's own Python: load a folder of DAGs and describe them as JSON."""

import copy
import json
import sys
from types import SimpleNamespace

import pendulum
from airflow.models.dagbag import DagBag
from airflow.timetables.base import TimeRestriction
from airflow.timetables.trigger import CronTriggerTimetable

START = pendulum.datetime(2040, 1, 1)
DUE = pendulum.datetime(2026, 7, 13, 23, 30)
RUNS = {
    "scheduled": SimpleNamespace(conf={}, logical_date=DUE, run_after=DUE.add(days=3)),
    "no logical date": SimpleNamespace(conf=None, logical_date=None, run_after=DUE),
    "given": SimpleNamespace(conf={"dt": "2025-01-02"}, logical_date=DUE),
}


def runs(dag):
    if not isinstance(dag.timetable, CronTriggerTimetable):
        return []
    found, last = [], None
    for _ in range(6):
        restriction = TimeRestriction(START, None, catchup=True)
        info = dag.timetable.next_dagrun_info(
            last_automated_data_interval=last, restriction=restriction
        )
        last = info.data_interval
        found.append([info.run_after.int_timestamp, info.logical_date.int_timestamp])
    return found


def rendered(task, dag_run):
    """The command and environment, as Airflow renders them."""
    attempt = SimpleNamespace(dag_id=task.dag_id, task_id=task.task_id, map_index=-1, try_number=2)
    context = {"dag_run": dag_run, "ti": attempt, "run_id": "manual__1"}

    def render(value):
        return task.render_template(copy.deepcopy(value), context)

    if task.task_type == "BashOperator":
        return {"command": ["bash", "-c", render(task.bash_command)], "env": render(task.env)}
    env = {
        v.name: v.value_from.field_ref.field_path if v.value_from else v.value
        for v in render(task.env_vars)
    }
    return {"command": [*task.cmds, *render(task.arguments)], "env": env, "image": task.image}


def describe_task(task):
    return {
        "operator": task.task_type,
        "owner": task.owner,
        "retries": task.retries,
        "pool": task.pool,
        "timeout": task.execution_timeout and task.execution_timeout.total_seconds(),
        "outlets": [asset.uri for asset in task.outlets],
        "after": sorted(task.upstream_task_ids),
        "rendered": {name: rendered(task, run) for name, run in RUNS.items()},
    }


def describe(dag):
    condition = getattr(dag.timetable, "asset_condition", None) or getattr(
        dag.timetable, "dataset_condition", None
    )
    return {
        "tags": sorted(dag.tags),
        "catchup": dag.catchup,
        "max_active_runs": dag.max_active_runs,
        "timetable": type(dag.timetable).__name__,
        "runs": runs(dag),
        "triggers": [asset.uri for asset in condition.objects] if condition else [],
        "tasks": {task.task_id: describe_task(task) for task in dag.tasks},
    }


bag = DagBag(sys.argv[1])
loaded = {
    "errors": bag.import_errors,
    "dags": {name: describe(dag) for name, dag in bag.dags.items()},
    "modules": sorted({name.partition(".")[0] for name in sys.modules}),
}
with open(sys.argv[2], "w") as file:
    json.dump(loaded, file)
