"""Which batch an attempt belongs to, and where its outputs land."""

from __future__ import annotations

import os
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ubunye_ci.core.files import digest_of
from ubunye_ci.core.secrets import is_reference
from ubunye_ci.project import spark_settings, writes
from ubunye_ci.project.datasets import Dataset
from ubunye_ci.project.tasks import Task

_DATABASE = re.compile(r"(?i)[?;&](?:database(?:name)?|db|(?:current)?schema|catalog)=([^;&]*)")
_CATALOG_SETTING = re.compile(
    r"spark\.sql\.(defaultCatalog|warehouse\.dir)|.*hive\.metastore\.uris"
)


def short(value: object) -> str:
    return digest_of(value).removeprefix("sha256:")[:24]


def day(dt: object) -> str | None:
    """20260713 and 2026-07-13 are one day."""
    return re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", str(dt)) if dt else None


@dataclass
class Batch:
    task: Task
    #: What the retries of one CI or orchestrator run share; None on a laptop.
    run_key: str | None
    #: The folder that a fresh runner starts anew.
    workspace: Path

    @property
    def named(self) -> bool:
        """The variables in ubunye-ci.yaml are the same every night, so they name nothing."""
        request = self.task.request
        return bool(request.dt or request.variables.keys() - {"dtf"})

    @property
    def day(self) -> str | None:
        return day(self.task.variables["dt"])

    @property
    def family(self) -> str:
        """The ledger that lists the task's batches of this dt, whatever their variables."""
        return short(["family", self.task.id, self.day])

    @cached_property
    def _name(self) -> list[object]:
        task = self.task
        # ubunye-ci.yaml's variables reach every task, also those that have no use for them.
        counted = (task.request.variables.keys() | task.rendered.variables) - {"dtf"}
        given = {k: str(v) for k, v in task.variables.items() if v is not None and k in counted}
        if self.day:
            given["dt"] = self.day
        return [task.id, {**given, "mode": task.mode.lower()}, None if self.named else self.run_key]

    @cached_property
    def _writes(self) -> dict[str, writes.Write]:
        return writes.of_task(self.task)

    @cached_property
    def appends(self) -> list[str]:
        return [
            name for name, write in self._writes.items() if write.effect is writes.Effect.APPENDS
        ]

    @property
    def replaceable(self) -> list[str]:
        """The outputs in which a later batch may take the place of this one's rows."""
        return [name for name, write in self._writes.items() if write.changes_rows]

    def key(self, call: str) -> str:
        """Its ledger, which holds each destination apart: a new output must not make it new."""
        return short([self._name, None if self.named or self.run_key else call])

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
        names = [name for name, write in self._writes.items() if write.mode == "overwrite"]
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
        return bool(folder and folder.is_relative_to(self.workspace))

    def _places(self, names: list[str]) -> list[str]:
        return sorted(
            os.path.relpath(str(self.folder(name)), self.workspace)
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
        conf = spark_settings.of_task(self.task) if place.kind == "table" else {}
        return {key: value for key, value in conf.items() if _CATALOG_SETTING.fullmatch(key)}
