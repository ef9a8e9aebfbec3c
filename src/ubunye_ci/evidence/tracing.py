"""From a table, path or attempt to the runs that wrote it, fed it and read it."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from pathlib import Path

from ubunye_ci.core import git
from ubunye_ci.evidence.history import Access, History, Spellings, TracedRun, mentions
from ubunye_ci.project import dataset_names, datasets
from ubunye_ci.project.datasets import ANY, Dataset

_ID = re.compile(r"(?:sha256:)?([0-9a-f]{8}[0-9a-f-]*)")


def identifier_in(subject: str) -> str | None:
    """The start of a correlation id or run id, if the typed text may be one."""
    found = _ID.fullmatch(subject.lower())
    return found[1] if found else None


def places_of(subject: str, workdir: Path) -> Spellings:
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
        self._history, self._narrowed = history, False
        self._changes: dict[Access, bool | None] = {}
        wanted, named = identifier_in(subject), places_of(subject, workdir)
        texts = [text for place in named for text in mentions(place)]
        history.load([subject, *texts, *([wanted] if wanted else [])])
        #: Set when the subject is a correlation id or a run id.
        self.attempts = [r for r in history.runs.values() if wanted and _is(r, wanted)]
        #: The runs that read the subject, if no run wrote it.
        self.source_readers: list[TracedRun] = []
        if self.attempts:
            self.writes = self._suspects = [
                access for run in self.attempts for access in run.writes
            ]
            self._load(self.writes)
        else:
            self.writes = history.overlapping("writes", named)
            self._suspects = _Writes(self.writes).seen_at(None)
            if not self.writes:
                self.source_readers = list(
                    {t.run: None for t in history.overlapping("reads", named)}
                )

    def narrow(self, writes: list[Access]) -> None:
        """Make these writes the subject, as if their attempts had been named."""
        self.writes = self._suspects = writes
        self._narrowed, self.source_readers = True, []

    def changed(self, write: Access) -> bool | None:
        """Whether the rows differ from the previous write's; None if either is unknown."""
        if write not in self._changes:
            previous = None
            for access in self._history.overlapping("writes", write.spellings[:1]):
                if access.spellings[0] == write.spellings[0]:
                    known = access.written and access.data_hash and previous
                    self._changes[access] = access.data_hash != previous if known else None
                    previous = access.data_hash if access.written else previous
        return self._changes.get(write)

    def upstream(self) -> list[Access]:
        """The writes that the suspect runs read, and those that they read in turn."""
        level = self.attempts or list({access.run: None for access in self._suspects})
        followed, found = set(level), dict[Access, None]()
        known: dict[Spellings, _Writes] = {}
        while level:
            reads = [read for run in level for read in run.reads]
            self._load(reads)
            level = []
            for read in reads:
                if read.spellings not in known:
                    known[read.spellings] = _Writes(
                        self._history.overlapping("writes", read.spellings)
                    )
                for write in known[read.spellings].seen_at(read.run.started):
                    found[write] = None
                    # A task that reads its own output would lead back through all its history.
                    own = write.run.summary.task == read.run.summary.task
                    if not own and write.run not in followed:
                        followed.add(write.run)
                        level.append(write.run)
        return list(found)

    def downstream(self) -> list[TracedRun]:
        """The runs that read the suspect data before it was replaced, and their readers in turn."""
        suspects = self._suspects if self.attempts or self._narrowed else self._with_same_rows()
        level = [access for access in suspects if access.written is not False]
        found = list(self.source_readers)
        level += [access for run in found for access in run.writes if access.written is not False]
        passed = {*found, *(access.run for access in level)}
        known: dict[Spellings, _Readers] = {}
        while level:
            self._load(level)
            writes, level = level, []
            for write in writes:
                if write.spellings not in known:
                    known[write.spellings] = _Readers(self._history, write.spellings)
                for run in known[write.spellings].take(write.run):
                    if run not in passed:
                        passed.add(run)
                        found.append(run)
                        level += [access for access in run.writes if access.written is not False]
        return found

    def _with_same_rows(self) -> Iterator[Access]:
        """The suspects, and the writes just before each that left the very same rows."""
        going = {
            access.spellings[0]: access.data_hash for access in self._suspects if access.written
        }
        yield from self._suspects
        for access in reversed(self.writes):
            if (
                access.written
                and access.data_hash
                and going.get(access.spellings[0]) == access.data_hash
            ):
                yield access
            elif access.written:
                going.pop(access.spellings[0], None)

    def _load(self, accesses: Iterable[Access]) -> None:
        named = {place for access in accesses for place in access.spellings}
        self._history.load(text for place in named for text in mentions(place))


def _is(run: TracedRun, prefix: str) -> bool:
    correlation = (run.summary.correlation_id or "").removeprefix("sha256:")
    return correlation.startswith(prefix) or (run.summary.run_id or "").startswith(prefix)


def _around(spellings: Spellings) -> Iterator[Dataset]:
    """The places themselves, and each folder above them."""
    for place in spellings:
        yield from (Dataset(place.kind, place.parts[:n]) for n in range(len(place.parts), 0, -1))


class _Writes:
    """The writes that overlap one dataset."""

    def __init__(self, accesses: Iterable[Access]) -> None:
        self._series: dict[tuple[str, Dataset], list[Access]] = {}
        for access in sorted(accesses, key=lambda access: access.run.ended):
            if access.written is not False:
                self._series.setdefault((access.run.summary.task, access.spellings[0]), []).append(
                    access
                )

    def seen_at(self, moment: datetime | None) -> list[Access]:
        """Each writer's last whole write, and any since that may have left a part behind."""
        found = []
        for series in self._series.values():
            end = bisect_right(series, moment, key=lambda t: t.run.ended) if moment else len(series)
            for position in reversed(range(end)):
                found.append(series[position])
                if series[position].written:
                    break
        replaced = {
            place: access.run.ended
            for access in sorted(found, key=lambda access: access.run.ended)
            if access.written and access.dataset.replaces
            for place in access.spellings
        }
        return [
            access
            for access in found
            if not any(
                replaced.get(place, access.run.ended) > access.run.ended
                for place in _around(access.spellings)
            )
        ]


class _Readers:
    """The runs that read one dataset. Each is given out once."""

    def __init__(self, history: History, spellings: Spellings) -> None:
        self._runs = [access.run for access in history.overlapping("reads", spellings)]
        self._longest = max((run.ended - run.started for run in self._runs), default=timedelta())
        holders = set(_around(spellings))
        self._replacements = [
            access.run
            for access in history.overlapping("writes", spellings)
            if access.written and access.dataset.replaces and holders.intersection(access.spellings)
        ]

    def take(self, writer: TracedRun) -> list[TracedRun]:
        """Those that ran at any time between the write's start and its replacement's end."""
        runs, replacements = self._runs, self._replacements
        following = bisect_right(replacements, writer.started, key=_start)
        first, last = bisect_left(runs, writer.started - self._longest, key=_start), len(runs)
        if following < len(replacements):
            last = bisect_left(runs, replacements[following].ended, key=_start)
        near = runs[first:last]
        runs[first:last] = [run for run in near if run.ended < writer.started]
        return [run for run in near if run.ended >= writer.started]


def _start(run: TracedRun) -> datetime:
    return run.started
