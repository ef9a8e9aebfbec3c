"""Which batch an attempt belongs to, and where its outputs land."""

from __future__ import annotations

import os
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from ubunye_ci import platforms
from ubunye_ci.batches import environment
from ubunye_ci.batches.environment import BatchEnvironment
from ubunye_ci.batches.ledger import BatchKeys, short
from ubunye_ci.core.files import digest
from ubunye_ci.core.secrets import is_reference
from ubunye_ci.installer import requirements
from ubunye_ci.project import catalogs, dates, scripts, spark_settings, writes
from ubunye_ci.project.datasets import Dataset
from ubunye_ci.project.discovery import CONFIG
from ubunye_ci.project.loading import Project
from ubunye_ci.project.packs import DeployedCode, Packs, text_of
from ubunye_ci.project.tasks import Task

_DATABASE = re.compile(r"(?i)[?;&](?:database(?:name)?|db|(?:current)?schema|catalog)=([^;&]*)")
_CATALOG_SETTING = re.compile(
    r"spark\.sql\.(defaultCatalog|warehouse\.dir)|.*hive\.metastore\.uris"
)


class Batches:
    """The batch of each of a project's tasks, on one date."""

    def __init__(self, project: Project, run_key: str | None) -> None:
        """`run_key` is what the retries of one CI or orchestrator run share; None on a laptop."""
        self.project, self.run_key = project, run_key
        self._batches: dict[str, Batch] = {}
        self.code = DeployedCode(project.request.workdir, project.root.resolve())
        self.file_digest = cache(_file_digest)

    def __getitem__(self, name: str) -> Batch:
        return self._batches.setdefault(name, Batch(self.project.tasks[name], self))

    @cached_property
    def packs(self) -> Packs:
        return Packs(self.project)

    @cached_property
    def workspace(self) -> Path:
        """The folder that a fresh runner starts anew."""
        project, folder = self.project, platforms.read_facts().workspace_folder
        root = folder.resolve() if folder and project.root.is_relative_to(folder) else project.root
        # A container's job may start in /, which would make every mounted disk part of it.
        first = next(iter(project.tasks.values()))
        return (first.pipelines if root == root.parent else root).resolve()


@dataclass
class Batch:
    task: Task
    among: Batches

    @property
    def named(self) -> bool:
        """The variables in ubunye-ci.yaml are the same every night, so they name nothing."""
        request = self.task.request
        return bool(request.dt or request.variables.keys() - {"dtf"})

    @property
    def day(self) -> str | None:
        return dates.day(self.task.variables["dt"], self.task.variables["dtf"])

    @cached_property
    def scripts(self) -> scripts.Scripts:
        return scripts.of_task(self.task)

    def keys(self, call: str | None = None) -> BatchKeys:
        task, run_key = self.task, None if self.named else self.among.run_key
        # ubunye-ci.yaml's variables reach every task, also those that have no use for them.
        counted = (task.request.variables.keys() | task.rendered.variables) - {"dtf"}
        given = {k: str(v) for k, v in task.variables.items() if v is not None}
        given["mode"] = task.mode.lower()
        first = {k: v for k, v in given.items() if k in (*counted, "dt", "mode")}
        if "dt" in first:
            first["dt"] = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", first["dt"])
        used = first.keys() | self.scripts.variables - {"dtf"}
        now = {k: dates.year_first(v) or v for k, v in given.items() if k in used}
        now |= {"dt": self.day} if self.day else {}
        return BatchKeys(
            [now, *[first] * (first != now)],
            run_key,
            None if self.named or run_key else call,
            self.day,
        )

    @cached_property
    def environment(self) -> BatchEnvironment:
        code = text_of(self.code) if self.task.settings_file.document else ""
        return environment.of_task(
            self.task, code, self.scripts.environment, str(self.among.project.root)
        )

    @cached_property
    def _name(self) -> list[object]:
        keys, found, by = self.keys(), self.environment, self.task.settings.batch.by
        sure = (name for name in found.digests if name in by or name not in found.unsure)
        apart = {name: found.digests[name] for name in sure if found.digests[name]}
        return [self.task.id, keys.variables[-1], keys.run_key, *[apart] * bool(apart)]

    @cached_property
    def code(self) -> list[str]:
        return sorted(self.among.code.files(self.task) - {str(self.task.settings_file.path)})

    @cached_property
    def own_code(self) -> dict[str, str | None]:
        """The digest of each file of code in the task's folder."""
        folder = os.path.join(self.task.folder.resolve(), "")
        inside = (file for file in self.code if file.startswith(folder))
        return {file[len(folder) :]: self.among.file_digest(file) for file in inside}

    @cached_property
    def definition(self) -> str:
        """A digest of all that says what the task does, wherever the checkout is."""
        task, root = self.task, self.among.project.root
        written = {
            k: v
            for k, v in (task.document.data if task.document else {}).items()
            if k != "ORCHESTRATION"
        }
        files = [*self.code, *self.among.code.opened(task, self.code)]
        return short(
            [
                repr(written),
                {
                    os.path.relpath(file, root): self.among.file_digest(file)
                    for file in files
                    if file != str(task.folder.resolve() / CONFIG)
                },
                self.environment.digests,
                self.keys().variables[0],
                [task.backend, task.settings.spark.conf, task.settings.spark.packages],
                [task.settings.before, task.settings.after],
                _requirements(tuple(task.requirements), task.request.workdir),
            ]
        )

    @cached_property
    def writes(self) -> dict[str, writes.Write]:
        return writes.of_task(self.task)

    @cached_property
    def appends(self) -> list[str]:
        return [
            name for name, write in self.writes.items() if write.effect is writes.Effect.APPENDS
        ]

    @cached_property
    def destinations(self) -> dict[str, str]:
        """By output, a digest of where it lands."""
        found, seen = {}, Counter[str]()
        for name in sorted(self.task.writes):
            place = short(self._destination(name))
            found[name] = f"{place}-{seen[place]}" if seen[place] else place
            seen[place] += 1
        return found

    @cached_property
    def id(self) -> str:
        """The task, its variables and all its destinations, wherever the checkout is."""
        return short([self._name, self._places(list(self.task.writes))])

    @cached_property
    def overwrites(self) -> dict[str, str]:
        """By output, a digest that two batches share if the later wipes out the earlier."""
        # By mode, as a dynamic overwrite may replace the same partitions on every date.
        names = [name for name, write in self.writes.items() if write.mode == "overwrite"]
        return {name: short([self.task.id, self._places([name])]) for name in names}

    @property
    def lease(self) -> dict[str, object]:
        return {"batch": short([self._name, sorted(self.destinations.values())])}

    @property
    def own_inputs(self) -> list[str]:
        """Inputs that the task's own writes change."""
        written = [place for places in self.task.writes.values() for place in places]
        return [
            name
            for name, places in self.task.reads.items()
            if any(place.overlaps(other) for place in places for other in written)
        ]

    def folder(self, output: str) -> Path | None:
        local = (place for place in self.task.writes[output] if place.kind == "local")
        return next((Path(*place.parts) for place in local), None)

    def in_workspace(self, output: str) -> bool:
        folder = self.folder(output)
        return bool(folder and folder.is_relative_to(self.among.workspace))

    def _places(self, names: list[str]) -> list[str]:
        return sorted(
            os.path.relpath(str(self.folder(name)), self.among.workspace)
            if self.in_workspace(name)
            else self.destinations[name]
            for name in names
        )

    def _destination(self, output: str) -> object:
        block, places = self.task.blocks("outputs")[output], self.task.writes[output]
        if not places:
            return [block.get("format"), output, self.task.request.deploy_target]
        # A secret's value is not known here, and each target may have its own.
        hidden = any(is_reference(block.get(key)) for key in ("url", "path", "table"))
        return [
            [[place.kind, place.parts, self._qualifiers(place, block)] for place in places],
            self.task.request.deploy_target if hidden else None,
        ]

    def _qualifiers(self, place: Dataset, block: dict[str, object]) -> object:
        """What sends one table name to two places."""
        if place.kind == "jdbc":
            return _DATABASE.findall(str(block.get("url")))
        if place.kind == "table" and catalogs.is_local(self.task):
            return "local"
        conf = spark_settings.of_task(self.task) if place.kind == "table" else {}
        return {key: value for key, value in conf.items() if _CATALOG_SETTING.fullmatch(key)}


@cache
def _requirements(named: tuple[str, ...], workdir: Path) -> list[str]:
    return requirements.fingerprint(list(named), workdir)


def _file_digest(path: str) -> str | None:
    with suppress(OSError):  # git may have changed the line endings
        return digest(Path(path).read_bytes().replace(b"\r\n", b"\n"))
    return None
