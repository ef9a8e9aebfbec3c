"""From a table, path or attempt to the runs that wrote it, fed it and read it."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from pathlib import Path

from ubunye_ci.core import git
from ubunye_ci.evidence.history import History, Places, Run, Touch, mentions
from ubunye_ci.project import dataset_names, datasets
from ubunye_ci.project.datasets import ANY, Dataset

_ID = re.compile(r"(?:sha256:)?([0-9a-f]{8}[0-9a-f-]*)")


def identifier_in(subject: str) -> str | None:
    """The start of a correlation id or run id, if the typed text may be one."""
    found = _ID.fullmatch(subject.lower())
    return found[1] if found else None


def places_of(subject: str, workdir: Path) -> Places:
    """Everything that the typed text may name."""
    root = (git.find_root(workdir) or workdir).resolve()
    if subject.lower().startswith(("jdbc:", "http://", "https://")):
        named = dataset_names.of_location("jdbc" if subject[0] in "jJ" else "rest_api", subject)
    else:
        named = dataset_names.of_place(datasets.of_path(subject, workdir), root)
    found = dataset_names.spellings(named.kind, named.name, root.as_posix())
    if "/" in subject:
        return found
    table = datasets.of_table(subject, datasets.Context(workdir, schema=ANY))
    return (*found, table, Dataset("jdbc", (ANY, *table.parts[1:])))


class Trace:
    def __init__(self, history: History, subject: str, workdir: Path) -> None:
        self._history = history
        self._changes: dict[Touch, bool | None] = {}
        wanted, named = identifier_in(subject), places_of(subject, workdir)
        texts = [text for place in named for text in mentions(place)]
        history.load([subject, *texts, *([wanted] if wanted else [])])
        #: Set when the subject is a correlation id or a run id.
        self.attempts = [r for r in history.runs.values() if wanted and _is(r, wanted)]
        #: The runs that read the subject, if no run wrote it.
        self.source_readers: list[Run] = []
        if self.attempts:
            self.writes = self._suspects = [touch for run in self.attempts for touch in run.writes]
            self._load(self.writes)
        else:
            self.writes = history.touching("writes", named)
            self._suspects = _Writes(self.writes).seen_at(None)
            if not self.writes:
                self.source_readers = list({t.run: None for t in history.touching("reads", named)})

    def changed(self, write: Touch) -> bool | None:
        """Whether the rows differ from the previous write's; None if either is unknown."""
        if write not in self._changes:
            previous = None
            for touch in self._history.touching("writes", write.places[:1]):
                if touch.places[0] == write.places[0]:
                    known = touch.written and touch.data_hash and previous
                    self._changes[touch] = touch.data_hash != previous if known else None
                    previous = touch.data_hash if touch.written else previous
        return self._changes.get(write)

    def upstream(self) -> list[Touch]:
        """The writes that the suspect runs read, and those that they read in turn."""
        level = self.attempts or list({touch.run: None for touch in self._suspects})
        followed, found = set(level), dict[Touch, None]()
        known: dict[Places, _Writes] = {}
        while level:
            reads = [read for run in level for read in run.reads]
            self._load(reads)
            level = []
            for read in reads:
                if read.places not in known:
                    known[read.places] = _Writes(self._history.touching("writes", read.places))
                for write in known[read.places].seen_at(read.run.started):
                    found[write] = None
                    # A task that reads its own output would lead back through all its history.
                    own = write.run.facts.task == read.run.facts.task
                    if not own and write.run not in followed:
                        followed.add(write.run)
                        level.append(write.run)
        return list(found)

    def downstream(self) -> list[Run]:
        """The runs that read the suspect data before it was replaced, and their readers in turn."""
        suspects = self._suspects if self.attempts else self._with_same_rows()
        level = [touch for touch in suspects if touch.written is not False]
        found = list(self.source_readers)
        level += [touch for run in found for touch in run.writes if touch.written is not False]
        passed = {*found, *(touch.run for touch in level)}
        known: dict[Places, _Readers] = {}
        while level:
            self._load(level)
            writes, level = level, []
            for write in writes:
                if write.places not in known:
                    known[write.places] = _Readers(self._history, write.places)
                for run in known[write.places].take(write.run):
                    if run not in passed:
                        passed.add(run)
                        found.append(run)
                        level += [touch for touch in run.writes if touch.written is not False]
        return found

    def _with_same_rows(self) -> Iterator[Touch]:
        """The suspects, and the writes just before each that left the very same rows."""
        going = {touch.places[0]: touch.data_hash for touch in self._suspects if touch.written}
        yield from self._suspects
        for touch in reversed(self.writes):
            if touch.written and touch.data_hash and going.get(touch.places[0]) == touch.data_hash:
                yield touch
            elif touch.written:
                going.pop(touch.places[0], None)

    def _load(self, touches: Iterable[Touch]) -> None:
        named = {place for touch in touches for place in touch.places}
        self._history.load(text for place in named for text in mentions(place))


def _is(run: Run, prefix: str) -> bool:
    correlation = (run.facts.correlation_id or "").removeprefix("sha256:")
    return correlation.startswith(prefix) or (run.facts.run_id or "").startswith(prefix)


def _around(spellings: Places) -> Iterator[Dataset]:
    """The places themselves, and each folder above them."""
    for place in spellings:
        yield from (Dataset(place.kind, place.parts[:n]) for n in range(len(place.parts), 0, -1))


class _Writes:
    """The writes that overlap one dataset."""

    def __init__(self, touches: Iterable[Touch]) -> None:
        self._series: dict[tuple[str, Dataset], list[Touch]] = {}
        for touch in sorted(touches, key=lambda touch: touch.run.ended):
            if touch.written is not False:
                self._series.setdefault((touch.run.facts.task, touch.places[0]), []).append(touch)

    def seen_at(self, moment: datetime | None) -> list[Touch]:
        """Each writer's last whole write, and any since that may have left a part behind."""
        found = []
        for series in self._series.values():
            end = bisect_right(series, moment, key=lambda t: t.run.ended) if moment else len(series)
            for position in reversed(range(end)):
                found.append(series[position])
                if series[position].written:
                    break
        replaced = {
            place: touch.run.ended
            for touch in sorted(found, key=lambda touch: touch.run.ended)
            if touch.written and touch.dataset.replaces
            for place in touch.places
        }
        return [
            touch
            for touch in found
            if not any(
                replaced.get(place, touch.run.ended) > touch.run.ended
                for place in _around(touch.places)
            )
        ]


class _Readers:
    """The runs that read one dataset. Each is given out once."""

    def __init__(self, history: History, spellings: Places) -> None:
        self._runs = [touch.run for touch in history.touching("reads", spellings)]
        self._longest = max((run.ended - run.started for run in self._runs), default=timedelta())
        holders = set(_around(spellings))
        self._replacements = [
            touch.run
            for touch in history.touching("writes", spellings)
            if touch.written and touch.dataset.replaces and holders.intersection(touch.places)
        ]

    def take(self, writer: Run) -> list[Run]:
        """Those that ran at any time between the write's start and its replacement's end."""
        runs, replacements = self._runs, self._replacements
        following = bisect_right(replacements, writer.started, key=_start)
        first, last = bisect_left(runs, writer.started - self._longest, key=_start), len(runs)
        if following < len(replacements):
            last = bisect_left(runs, replacements[following].ended, key=_start)
        near = runs[first:last]
        runs[first:last] = [run for run in near if run.ended < writer.started]
        return [run for run in near if run.ended >= writer.started]


def _start(run: Run) -> datetime:
    return run.started
