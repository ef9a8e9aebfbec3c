"""`init`: a first CI file and ubunye-ci.yaml."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from ubunye_ci.checks import copies
from ubunye_ci.checks.inputs import InputResolver
from ubunye_ci.checks.sandbox import Permissions, Side
from ubunye_ci.core import git
from ubunye_ci.core.errors import Failure
from ubunye_ci.core.files import write_whole
from ubunye_ci.core.secrets import Redactor
from ubunye_ci.platforms import starters
from ubunye_ci.platforms.text import plain
from ubunye_ci.project import loading, settings
from ubunye_ci.project.loading import Project
from ubunye_ci.project.packs import Packs
from ubunye_ci.project.tasks import Request

_SETTINGS = """\
# Settings for ubunye-ci. All are optional; flags and CI inputs win over them.

# backend: pandas                  # the default is spark
# mode: DEV
# variables: {region: north}       # as from --var
# requirements: [requirements.txt]
# run_records: s3://bucket/records # a store that outlives the runner

# deploy_targets:
#   prod: {mode: PROD}
"""
_WAIVERS = """
# `check` cannot run these tasks yet. It reports each as unchecked, and passes only because of
# its waiver. Save a sample of its inputs with `ubunye-ci fixture -t TASK`, then delete the waiver.
tasks:
"""


def init(ci: str | None, say: Callable[[str], None]) -> None:
    root = git.find_root(Path.cwd()) or Path.cwd()
    remote = git.Git(root).answer("remote", "get-url", "origin") or ""
    starter = starters.STARTERS[ci] if ci else starters.detect(root, remote)
    path, next_step = starters.place(starter, root)
    # No variable of this machine is there in CI.
    project = loading.load(Request(root, {}), root)
    waivers = _waivers(project)
    own = [file.document.name for file in project.settings_files if file.document]
    own += [settings.NAME] if os.path.lexists(root / settings.NAME) else []

    if next_step:
        _write(root / path, starter.text)
    say(f"Wrote {path}. {next_step}" if next_step else f"Kept {path}, which is there already.")
    if own:
        say(plain(f"Kept {own[0]}, which is there already."))
        if waivers:
            say(plain(f"These tasks need a fixture or a waiver there:\n{''.join(waivers)}"))
    else:
        _write(root / settings.NAME, _SETTINGS + (_WAIVERS + "".join(waivers) if waivers else ""))
        waived = (
            f", with waivers for {len(waivers)} of {len(project.tasks)} tasks" if waivers else ""
        )
        say(f"Wrote {settings.NAME}{waived}.")


def _write(path: Path, text: str) -> None:
    try:
        write_whole(path, text)
    except OSError as error:
        raise Failure(f"Could not write {path}: {error.strerror}.") from error


def _waivers(project: Project) -> list[str]:
    """The lines for each task that `check` could not run, found as `check` finds them."""

    reasons: dict[str, str] = {}
    with tempfile.TemporaryDirectory() as folder:
        side = Side("head", Path(folder).resolve(), project, Permissions(), Redactor())
        copies.of_files(project.root, Packs(project).under("."), side.root)
        tasks, resolver = side.project.tasks, InputResolver(side, lambda _: True)
        for name in side.project.graph.order([n for n in tasks if not tasks[n].problems]):
            inputs = resolver.resolve(tasks[name])
            if inputs.missing:
                reasons[name] = (
                    f"No fixture yet for {', '.join(stem for _, stem in inputs.missing)}"
                )
            elif stuck := sorted(inputs.upstream & reasons.keys()):
                reasons[name] = f"Reads from {stuck[0]}, which cannot run yet"
            elif not inputs.runnable:
                reasons[name] = "A variable has no value under `sandbox` yet"
    return [
        f"  {json.dumps(name, ensure_ascii=False)}:\n"
        f"    waiver: {json.dumps(reason, ensure_ascii=False)}\n"
        for name, reason in reasons.items()
        if not tasks[name].settings.waiver
    ]
