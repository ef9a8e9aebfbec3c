"""Load exported flows, describe their deployments, and run the named ones in this process."""

import asyncio
import importlib
import json
import sys
from datetime import datetime, timezone
from pathlib import Path

from prefect.server.schemas.schedules import CronSchedule


def describe(module):
    deployment = module.deployment()
    schedules = [entry.schedule for entry in deployment.schedules or []]
    start = datetime(2040, 1, 1, tzinfo=timezone.utc)
    dates = [
        CronSchedule(cron=s.cron, timezone=s.timezone).get_dates(n=6, start=start)
        for s in schedules
    ]
    return {
        "tags": deployment.tags,
        "limit": deployment.concurrency_limit,
        "runs": [int(date.timestamp()) for pending in dates for date in asyncio.run(pending)],
    }


sys.path.insert(0, sys.argv[1])
modules = {path.stem: importlib.import_module(path.stem) for path in Path(sys.argv[1]).glob("*.py")}
deployments = {name: describe(module) for name, module in modules.items()}
states = {name: modules[name].pipeline(return_state=True).type.value for name in sys.argv[2:]}
print(json.dumps({"deployments": deployments, "states": states}), flush=True)
