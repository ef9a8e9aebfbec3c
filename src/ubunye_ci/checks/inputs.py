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
class Piece:
    """Another task's output, as part of what an input reads."""

    task: str
    output: str
    #: The folders between the place that is read and this output's.
    below: tuple[str, ...] = ()


@dataclass
class InputSource:
    """Either a block that can be read as it is, or the outputs to read as their union."""

    block: dict[str, Any] | None = None
    pieces: list[Piece] = field(default_factory=list)
    #: The partition that is read, when the input names a folder inside an output.
    partition: dict[str, str] = field(default_factory=dict)
    is_fixture: bool = False
    is_live: bool = False


@dataclass
class Inputs:
    inputs: dict[str, InputSource] = field(default_factory=dict)
    #: For `sql:` inputs: what each temporary view holds.
    views: dict[str, InputSource] = field(default_factory=dict)
    #: The (input, fixture name) of all that nothing stands in for.
    lacks: list[tuple[str, str]] = field(default_factory=list)
    #: The config's keys that lack a variable, with why.
    unfilled: dict[tuple[Any, ...], str] = field(default_factory=dict)

    @property
    def feeds(self) -> list[InputSource]:
        return [*self.inputs.values(), *self.views.values()]

    @property
    def feeders(self) -> set[str]:
        return {piece.task for feed in self.feeds for piece in feed.pieces}

    @property
    def live(self) -> bool:
        return any(feed.is_live for feed in self.feeds)

    @property
    def runnable(self) -> bool:
        return not (self.lacks or self.unfilled)


class InputResolver:
    def __init__(
        self, side: Side, affected: Callable[[str], bool], spare: Side | None = None
    ) -> None:
        """`spare` lends its fixtures: a change may add the ones that its base needs too."""
        self._side, self._affected, self._spare = side, affected, spare

    def wire(self, task: Task) -> Inputs:
        wiring = Inputs()
        for name, block in task.blocks("inputs").items():
            read = task.reads[name]
            if block.get("sql") and block.get("format") in _QUERIED:
                self._wire_query(task, name, block, wiring)
                continue
            tables = [
                place.text
                for place in read
                if place.kind in ("table", "jdbc") and not block.get("sql")
            ]
            if feed := self._feed(
                task, read[:1] if not block.get("sql") else [], [name, *tables], block
            ):
                wiring.inputs[name] = feed
            elif self._side.access.live_inputs:
                path = (
                    {"path": self._side.live_path(str(block["path"]))} if block.get("path") else {}
                )
                wiring.inputs[name] = InputSource({**block, **path}, is_live=True)
            else:
                wiring.lacks.append((name, name))
        secret = {
            k
            for name, uses in task.rendered.environment.items()
            if looks_secret(name)
            for k in uses
        }
        for keys, why in task.rendered.missing.items():
            feed = wiring.inputs.get(keys[2]) if keys[:2] == ("CONFIG", "inputs") else None
            kept = feed is not None and (feed.is_live or "{{" in str(feed.block))
            if kept or (
                keys[0] == "CONFIG"
                and keys[1] in ("transform", "expectations")
                and keys not in secret
            ):
                wiring.unfilled[keys] = why
        return wiring

    def _wire_query(self, task: Task, name: str, block: dict[str, Any], wiring: Inputs) -> None:
        query, read = str(block["sql"]), task.reads[name]
        feeds = {place: self._feed(task, [place], [place.text], {}) for place in read}
        changed = any(
            self._affected(p.task) for feed in feeds.values() if feed for p in feed.pieces
        )
        if not all(feeds.values()) and not changed and (whole := self._fixture(task, [name], {})):
            wiring.inputs[name] = whole
            return
        short = [_last(place) for places in task.reads.values() for place in dict.fromkeys(places)]
        for place, feed in feeds.items():
            if feed:
                # Under its last name where it can be, so that `orders.id` still finds `db.orders`.
                view = (
                    _last(place)
                    if short.count(_last(place)) == 1
                    else re.sub(r"\W", "_", place.text)
                )
                wiring.views[view], query = feed, _renamed(query, place, view)
            elif not self._side.access.live_inputs:
                wiring.lacks.append((name, place.text))
        wiring.inputs[name] = InputSource(
            {"format": "hive", "sql": query}, is_live=not all(feeds.values())
        )

    def _feed(
        self, task: Task, read: list[Dataset], names: list[str], block: dict[str, Any]
    ) -> InputSource | None:
        written = self._written(task, read[0]) if read else InputSource()
        if any(self._affected(piece.task) for piece in written.pieces):
            return written  # a fixture here would hide the change
        if fixture := self._fixture(task, names, block):
            return fixture
        if read and read[0].kind == "local" and _in_copy(read[0], self._side.root):
            as_is = block or {"format": "s3", "path": read[0].text, "file_format": _suffix(read[0])}
            return written if written.pieces else InputSource(dict(as_is))
        return written if written.pieces else None

    def _fixture(self, task: Task, names: list[str], block: dict[str, Any]) -> InputSource | None:
        twin = self._spare.project.tasks.get(task.id) if self._spare else None
        found = fixtures.find(task, names, block) or (twin and fixtures.find(twin, names, block))
        return InputSource(found, is_fixture=True) if found else None

    def _written(self, task: Task, place: Dataset) -> InputSource:
        project, feed = self._side.project, InputSource()
        feeders = project.graph.upstream[task.id]
        for name, output in sorted(set(project.graph.writers.overlapping(place))):
            if name not in feeders:
                continue
            writer = project.tasks[name]
            theirs = writer.writes[output][0].parts
            feed.pieces.append(Piece(name, output, theirs[len(place.parts) :]))
            columns = writes.of_output(writer, output).partition_by
            for column, _, value in (part.partition("=") for part in place.parts[len(theirs) :]):
                if column in columns:
                    feed.partition[column] = value
        return feed


def _in_copy(place: Dataset, root: Path) -> bool:
    if not place.path.is_relative_to(root):
        return False
    whole = Path(*place.parts)
    if whole.is_dir():
        return any(whole.iterdir())  # a link that left the repository is an empty folder here
    return whole.exists() or any(glob.iglob(re.sub(r"\{[^{}]*,[^{}]*\}", "*", str(whole))))


def _suffix(place: Dataset) -> str:
    return Path(place.text).suffix.lstrip(".").lower() or "parquet"


def _last(place: Dataset) -> str:
    return re.sub(r"\W", "_", place.parts[-1])


def _renamed(query: str, place: Dataset, view: str) -> str:
    """The query with one table's name replaced, outside text and comments."""
    if place.kind == "table":
        parts = re.findall(r"(?:\{\{.*?\}\}|[^.])+", place.text)
        name = r"\s*\.\s*".join(f"`?{re.escape(part)}`?" for part in parts)
        if parts == [view]:
            return query
    else:
        name = rf"\w+\.`{re.escape(place.text)}`"
    pattern = rf"""('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|--[^\n]*)|(?<![\w.`]){name}(?![\w`])"""
    return re.sub(pattern, lambda found: found[1] or f"`{view}`", query, flags=re.IGNORECASE)
