"""The exports that ubunye-ci.yaml says the repository holds."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from ubunye_ci.core.errors import did_you_mean
from ubunye_ci.exports import build
from ubunye_ci.exports.build import Export
from ubunye_ci.exports.destination import Destination
from ubunye_ci.exports.steps import Overrides
from ubunye_ci.project import loading
from ubunye_ci.project.loading import Project
from ubunye_ci.project.settings import matches
from ubunye_ci.project.tasks import Request


def exports(project: Project) -> Iterator[tuple[Export, Destination]]:
    """Each is made from the repository alone, whatever flags and environment the call has."""
    for file in project.settings_files:
        folders = {t.pipelines: None for t in project.tasks.values() if t.settings_file is file}
        for position, entry in enumerate(file.values.exports.checked_in):
            keys = ("exports", "checked_in", position)
            path = Path(os.path.normpath(file.folder / entry.path))
            if not path.resolve().is_relative_to(project.root.resolve()):
                raise file.error(f"{entry.path} is outside the repository.", *keys)
            request = Request(
                build.working_folder(project),
                environment={},
                folders=tuple(folders),
                mode=entry.mode,
                dt=entry.dt,
                deploy_target=entry.deploy_target,
            )
            whole = loading.load(request, project.root)
            names = [n for n in whole.tasks if any(matches(p, n) for p in entry.tasks or ["*"])]
            if not names:
                hint = did_you_mean(entry.tasks[0], whole.tasks)
                raise file.error(f"no task matches {', '.join(entry.tasks)}.{hint}", *keys, "tasks")
            export = build.make(whole, names, Overrides(entry.target))
            yield export, Destination(export, path)


def fix_command(project: Project) -> str:
    workdir = project.request.workdir
    folders = [os.path.relpath(folder, workdir) for folder in project.request.folders]
    return shlex.join(["ubunye-ci", "export", "--update", *(w for f in folders for w in ("-d", f))])
