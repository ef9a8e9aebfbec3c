"""Load exported definitions, describe them, and run the named jobs in this process."""

import json
import runpy
import sys
from datetime import datetime, timezone
from itertools import islice

import dagster as dg
from dagster._utils.schedules import cron_string_iterator

defs = runpy.run_path(sys.argv[1])["defs"]
dg.Definitions.validate_loadable(defs)
instance = dg.DagsterInstance.local_temp(".")
due = datetime(2026, 7, 13, 23, 30, tzinfo=timezone.utc)


def runs(schedule):
    times = cron_string_iterator(2208988800, schedule.cron_schedule, schedule.execution_timezone)
    return [int(time.timestamp()) for time in islice(times, 6)]


def requests(name):
    context = dg.build_schedule_context(instance, due, repository_def=defs.get_repository_def())
    return defs.resolve_schedule_def(f"{name}_schedule").evaluate_tick(context).run_requests


def execute(name):
    job = defs.resolve_job_def(name)
    # The tag that Dagster's scheduler gives the runs it starts.
    tags = {"dagster/scheduled_execution_time": due.isoformat()}
    return job.execute_in_process(instance=instance, tags=tags, raise_on_error=False).success


answer = {
    "assets": {
        spec.key.to_user_string(): {
            "deps": [dep.asset_key.to_user_string() for dep in spec.deps],
            "owners": spec.owners,
            "metadata": dict(spec.metadata),
        }
        for spec in defs.resolve_all_asset_specs()
    },
    "runs": {schedule.job_name: runs(schedule) for schedule in defs.schedules},
    "succeeded": {name: execute(name) for name in sys.argv[2:]},
    "requests": [len(requests(sys.argv[2]))],
}
instance.create_run_for_job(defs.resolve_job_def(sys.argv[2]), status=dg.DagsterRunStatus.STARTED)
answer["requests"].append(len(requests(sys.argv[2])))
print(json.dumps(answer))
