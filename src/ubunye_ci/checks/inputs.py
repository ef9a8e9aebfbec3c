"""Where each input of a task comes from in the sandbox."""

from __future__ import annotations

import glob
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ubunye_ci.checks import fixtures
from ubunye_ci.checks.sandbox import Side
from ubunye_ci.core.secrets import looks_secret
from ubunye_ci.project import writes
from ubunye_ci.project.datasets import Dataset
from ubunye_ci.project.tasks import Task

_QUERIED = ("hive", "unity", "delta")


@dataclass(frozen=True)
class UpstreamOutput:
    """Another task's output, as part of what an input reads."""

    task: str
    output: str
    #: The folders between the dataset that is read and this output's.
    below: tuple[str, ...] = ()


@dataclass
class InputSource:
    """Either a block that can be read as it is, or the outputs to read as their union."""

    block: dict[str, Any] | None = None
    outputs: list[UpstreamOutput] = field(default_factory=list)
    #: The partition that is read, when the input names a folder inside an output.
    partition: dict[str, str] = field(default_factory=dict)
    is_fixture: bool = False
    is_live: bool = False


@dataclass
class Inputs:
    by_name: dict[str, InputSource] = field(default_factory=dict)
    #: For `sql:` inputs: what each temporary view holds.
    views: dict[str, InputSource] = field(default_factory=dict)
    #: The (input, fixture name) of all that nothing stands in for.
    missing: list[tuple[str, str]] = field(default_factory=list)
    #: The config's keys that lack a variable, with why.
    unfilled: dict[tuple[Any, ...], str] = field(default_factory=dict)

    @property
    def all_sources(self) -> list[InputSource]:
        return [*self.by_name.values(), *self.views.values()]

    @property
    def upstream(self) -> set[str]:
        return {each.task for source in self.all_sources for each in source.outputs}

    @property
    def live(self) -> bool:
        return any(source.is_live for source in self.all_sources)

    @property
    def runnable(self) -> bool:
        return not (self.missing or self.unfilled)


class InputResolver:
    def __init__(
        self, side: Side, affected: Callable[[str], bool], fallback: Side | None = None
    ) -> None:
        """`fallback` lends its fixtures: a change may add the ones that its base needs too."""
        self._side, self._affected, self._fallback = side, affected, fallback

    def resolve(self, task: Task) -> Inputs:
        inputs = Inputs()
        for name, block in task.blocks("inputs").items():
            read = task.reads[name]
            if block.get("sql") and block.get("format") in _QUERIED:
                self._resolve_query(task, name, block, inputs)
                continue
            named = [] if block.get("sql") else read
            tables = [dataset.text for dataset in named if dataset.kind in ("table", "jdbc")]
            if source := self._source(task, named[:1], [name, *tables], block):
                inputs.by_name[name] = source
            elif self._side.access.live_inputs:
                if path := block.get("path"):
                    block = {**block, "path": self._side.live_path(str(path))}
                inputs.by_name[name] = InputSource(dict(block), is_live=True)
            else:
                inputs.missing.append((name, name))
        looked_up = task.rendered.environment.items()
        secret = {keys for name, uses in looked_up if looks_secret(name) for keys in uses}
        for keys, why in task.rendered.missing.items():
            source = inputs.by_name.get(keys[2]) if keys[:2] == ("CONFIG", "inputs") else None
            kept = source is not None and (source.is_live or "{{" in str(source.block))
            in_code = keys[:2] in (("CONFIG", "transform"), ("CONFIG", "expectations"))
            if kept or (in_code and keys not in secret):
                inputs.unfilled[keys] = why
        return inputs

    def _resolve_query(self, task: Task, name: str, block: dict[str, Any], inputs: Inputs) -> None:
        query, read = str(block["sql"]), task.reads[name]
        sources = {dataset: self._source(task, [dataset], [dataset.text], {}) for dataset in read}
        changed = any(self._affected(o.task) for s in sources.values() if s for o in s.outputs)
        complete = all(sources.values())
        if not (complete or changed) and (whole := self._fixture(task, [name], {})):
            inputs.by_name[name] = whole
            return
        short = [_last(dataset) for own in task.reads.values() for dataset in dict.fromkeys(own)]
        for dataset, source in sources.items():
            if source:
                # Under its last name where it can be, so that `orders.id` still finds `db.orders`.
                unique = short.count(_last(dataset)) == 1
                view = _last(dataset) if unique else re.sub(r"\W", "_", dataset.text)
                inputs.views[view], query = source, _renamed(query, dataset, view)
            elif not self._side.access.live_inputs:
                inputs.missing.append((name, dataset.text))
        inputs.by_name[name] = InputSource({"format": "hive", "sql": query}, is_live=not complete)

    def _source(
        self, task: Task, read: list[Dataset], names: list[str], block: dict[str, Any]
    ) -> InputSource | None:
        written = self._written(task, read[0]) if read else InputSource()
        if any(self._affected(each.task) for each in written.outputs):
            return written  # a fixture here would hide the change
        if fixture := self._fixture(task, names, block):
            return fixture
        if read and read[0].kind == "local" and _in_copy(read[0], self._side.root):
            as_is = block or {"format": "s3", "path": read[0].text, "file_format": _suffix(read[0])}
            return written if written.outputs else InputSource(dict(as_is))
        return written if written.outputs else None

    def _fixture(self, task: Task, names: list[str], block: dict[str, Any]) -> InputSource | None:
        twin = self._fallback.project.tasks.get(task.id) if self._fallback else None
        found = fixtures.find(task, names, block) or (twin and fixtures.find(twin, names, block))
        return InputSource(found, is_fixture=True) if found else None

    def _written(self, task: Task, dataset: Dataset) -> InputSource:
        project, source = self._side.project, InputSource()
        upstream = project.graph.upstream[task.id]
        for name, output in sorted(set(project.graph.writers.overlapping(dataset))):
            if name not in upstream:
                continue
            writer = project.tasks[name]
            theirs = writer.writes[output][0].parts
            source.outputs.append(UpstreamOutput(name, output, theirs[len(dataset.parts) :]))
            columns = writes.of_output(writer, output).partition_by
            for column, _, value in (part.partition("=") for part in dataset.parts[len(theirs) :]):
                if column in columns:
                    source.partition[column] = value
        return source


def _in_copy(dataset: Dataset, root: Path) -> bool:
    if not dataset.path.is_relative_to(root):
        return False
    whole = Path(*dataset.parts)
    if whole.is_dir():
        return any(whole.iterdir())  # a link that left the repository is an empty folder here
    return whole.exists() or any(glob.iglob(re.sub(r"\{[^{}]*,[^{}]*\}", "*", str(whole))))


def _suffix(dataset: Dataset) -> str:
    return Path(dataset.text).suffix.lstrip(".").lower() or "parquet"


def _last(dataset: Dataset) -> str:
    return re.sub(r"\W", "_", dataset.parts[-1])


def _renamed(query: str, dataset: Dataset, view: str) -> str:
    """The query with one table's name replaced, outside text and comments."""
    if dataset.kind == "table":
        parts = re.findall(r"(?:\{\{.*?\}\}|[^.])+", dataset.text)
        name = r"\s*\.\s*".join(f"`?{re.escape(part)}`?" for part in parts)
        if parts == [view]:
            return query
    else:
        name = rf"\w+\.`{re.escape(dataset.text)}`"
    pattern = rf"""('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|--[^\n]*)|(?<![\w.`]){name}(?![\w`])"""
    return re.sub(pattern, lambda found: found[1] or f"`{view}`", query, flags=re.IGNORECASE)
