"""One `run` of a project through the action, under act: action.py PROJECT BACKEND."""

import shutil
import sys
from pathlib import Path

sys.path[:1] = [str(Path(__file__).resolve().parents[1] / name) for name in ("src", "tests")]

from runners import act  # noqa: E402
from runners.forge import Forge  # noqa: E402

WORKFLOW = """
on: push
jobs:
  data:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: ubunye/action@v1
        with: {command: run, backend: BACKEND}
"""

project, backend = Path(sys.argv[1]), sys.argv[2]
folder = project.with_name(f"{project.name}-act") / "run"
shutil.rmtree(folder, ignore_errors=True)
with Forge() as forge:
    outcome = act.run(folder, project, WORKFLOW.replace("BACKEND", backend), forge)
if outcome.code or set(outcome.statuses("ubunye-run-data").values()) != {"passed"}:
    sys.exit(str(outcome)[-3000:])
