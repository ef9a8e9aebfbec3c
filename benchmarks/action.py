"""A whole job under act: the action, beside a workflow that runs the loop in a cached venv.

Each job starts with no environment and restores one from act's cache server, as a hosted runner
does. Both upload their records.
"""

import shutil
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

from benchmarks import projects, work
from benchmarks.timing import in_turns, watched
from ubunye_ci.installer import environments

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

from runners import act
from runners.forge import Forge

JOB = """
on: push
jobs:
  data:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
"""
STEPS = {
    "ours": """
      - uses: ubunye/action@v1
        with: {{command: run, backend: {backend}, artifact-name: results}}
""",
    "loop": """
      - id: cache
        uses: actions/cache/restore@v5
        with: {{path: {venv}, key: venv-{backend}}}
      - if: steps.cache.outputs.cache-matched-key == ''
        run: python3 -m venv {venv} && {venv}/bin/pip install -r {lock}
      - if: steps.cache.outputs.cache-matched-key == ''
        uses: actions/cache/save@v5
        with: {{path: {venv}, key: venv-{backend}}}
      - run: |
          . {venv}/bin/activate
          python {loop} {backend} {tasks}
          mkdir results && mv pipelines/.ubunye/lineage results/records
      - uses: actions/upload-artifact@v7
        with: {{name: results, path: results}}
""",
}


def _job(side, project, backend, home):
    """Gives the time and the hashes. `home` keeps the cache server's entries between jobs."""
    folder, tools = home / "job", home / "tools"
    for stale in (folder, tools, home / "act"):
        shutil.rmtree(stale, ignore_errors=True)
    work.fresh(project)
    steps = STEPS[side].format(
        backend=backend,
        venv=tools / "venv",
        lock=environments.lock_file(backend),
        loop=work.LOOP,
        tasks=" ".join(project.tasks),
    )
    variables = {"UBUNYE_CI_CACHE": str(tools / "ubunye-ci")}
    with Forge() as forge:

        def run():
            outcome = act.run(folder, project.root, JOB + steps, forge, env=variables)
            assert not outcome.code, str(outcome)[-3000:]

        took = watched(run)
    return took, work.hashes(folder / "artifacts/results/records")


@cache
def _home(parent, backend):
    """With both caches filled. Our second Spark job adds the class archive."""
    home = Path(tempfile.mkdtemp(dir=parent))
    project = projects.chains(home / "project", 4)
    for side in ("loop", "ours", "ours"):
        _job(side, project, backend, home)
    return home


def running(project, backend, repeats):
    home, found = _home(project.root.parent, backend), []

    def measure(side):
        took, hashes = _job(side, project, backend, home)
        found.append(hashes)
        assert hashes == found[0] and len(hashes) == len(project.tasks), "the hashes differ"
        return took

    return in_turns({side: partial(measure, side) for side in STEPS}, repeats)
