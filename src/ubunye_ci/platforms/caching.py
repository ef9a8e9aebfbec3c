"""The steps around a CI's cache of our environments. Runs before anything is installed.

`restore` names the folder and the entries to look for. `save` names the entry to write: entries
cannot be changed, so its key is made from the environments that the folder holds by then.
"""

from __future__ import annotations

import os
import platform
import sys
import time
from contextlib import suppress
from pathlib import Path

from ubunye_ci import platforms
from ubunye_ci.core.files import digest_of
from ubunye_ci.installer import cache, environments
from ubunye_ci.platforms.hosted import Hosted

# These events run in the default branch's name, often on a stranger's behalf.
_NEVER_SAVE = ("pull_request_target", "workflow_run", "issue_comment")


def outputs(step: str, ci: Hosted) -> dict[str, str]:
    tools = ci.env.path("RUNNER_TOOL_CACHE", "AGENT_TOOLSDIRECTORY")
    if tools and not ci.env.text(cache.VARIABLE):
        # A CI's cache entries are tied to their path, and this one is the same in every job.
        with suppress(OSError):
            (tools / "ubunye-ci").mkdir(parents=True, exist_ok=True)
        if os.access(tools / "ubunye-ci", os.W_OK):
            os.environ[cache.VARIABLE] = str(tools / "ubunye-ci")
    folder = cache.root() / "envs"
    launch = Path(__file__).with_name("launch.sh")
    found = {"root": str(cache.root()), "path": str(folder), "launch": launch.as_posix()}
    if not ci.switched_on("cache"):
        return found

    locks = [lock.read_text() for lock in sorted(environments.lock_file("base").parent.iterdir())]
    python = [environments.base_python(), sys.version, platform.machine(), platform.libc_ver()]
    # Entries grow from one another, so each month starts afresh and drops what fell out of use.
    family = f"ubunye-ci-{digest_of([locks, python])[-12:]}-{time.strftime('%Y%m', time.gmtime())}"
    # `check` runs code that nobody has reviewed, so no other command restores what it saved.
    checking = ci.inputs.get("command", "check").strip().lower() == "check"
    own = f"{family}-{'check' if checking else 'trusted'}-"
    held = _held(folder)
    key = own + digest_of(held)[-12:]
    found |= {"key": key, "day": time.strftime("%d", time.gmtime())}
    if step == "restore" and not held:
        folder.mkdir(parents=True, exist_ok=True)
        found |= {"own": own, "shared": f"{family}-trusted-"}
    restored = ci.env.text("UBUNYE_CI_RESTORED") or ""
    if step == "save" and held and ci.facts.event not in _NEVER_SAVE:
        found["save"] = str(restored[-12:] != key[-12:]).lower()
    return found


def _held(folder: Path) -> list[str]:
    return sorted(manifest.parent.name for manifest in folder.glob("*/manifest.json"))


if __name__ == "__main__":
    runner = platforms.enter()
    if isinstance(runner, Hosted):
        for name, value in outputs(sys.argv[1], runner).items():
            runner.set_output(name, value)
