"""Names in ubunye-ci.yaml that match nothing, so that their settings would be lost unseen."""

from __future__ import annotations

from collections.abc import Iterator

from ubunye_ci.core.errors import did_you_mean
from ubunye_ci.core.findings import Finding
from ubunye_ci.project.loading import Project
from ubunye_ci.project.settings import Layer, SettingsFile, matches


def in_settings(project: Project) -> Iterator[Finding]:
    for file in project.settings_files:
        targets = file.values.deploy_targets
        layers: dict[tuple[str, ...], Layer] = {
            (): file.values,
            **{("deploy_targets", name): targets[name] for name in targets},
        }
        for keys, layer in layers.items():
            for pattern, settings in layer.tasks.items():
                named = [task for name, task in project.tasks.items() if matches(pattern, name)]
                ids = project.tasks if "/" in pattern else [n.split("/")[2] for n in project.tasks]
                # The file may also serve folders that this call does not look at.
                if not named and (
                    (hint := did_you_mean(pattern, ids)) or not project.request.folders
                ):
                    yield _finding(
                        file, f"'{pattern}' matches no task.{hint}", *keys, "tasks", pattern
                    )
                outputs = {name for task in named for name in task.writes}
                for name in sorted(settings.keys.keys() - outputs) if named else ():
                    message = f"'{name}' is no output of {pattern}.{did_you_mean(name, outputs)}"
                    yield _finding(file, message, *keys, "tasks", pattern, "keys", name)


def _finding(file: SettingsFile, message: str, *keys: str) -> Finding:
    assert file.document
    name, line = file.document.name, file.document.line(*keys)
    return Finding.of("unused-setting", message, file=name, line=line)
