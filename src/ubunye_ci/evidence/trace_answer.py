"""A trace as data, and as lines for a person."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ubunye_ci.evidence.delta_versions import DeltaVersions, Unrecorded, described
from ubunye_ci.evidence.history import Access, RunSummary, TracedRun
from ubunye_ci.evidence.tracing import Trace
from ubunye_ci.evidence.verify import short
from ubunye_ci.report import text

Entry = dict[str, Any]
#: A run, with the write that it is listed for.
Listed = tuple[TracedRun, Access | None]
_COUNTS = ("try_number", "execution_count", "attempt")
UNRECORDED = "unrecorded"
_NOT_DELTA: Entry = dict.fromkeys(
    ["table_id", "version", "previous_version", "last_version", "restore", "restore_note"]
)


def of_runs(runs: Iterable[TracedRun]) -> list[Listed]:
    return [(run, access) for run in runs for access in (*run.writes,) or (None,)]


def of_writes(writes: Iterable[Access]) -> list[Listed]:
    return [(access.run, access) for access in writes]


def entries(
    trace: Trace, deltas: DeltaVersions, relation: str, listed: list[Listed], limit: int | None
) -> list[Entry]:
    """Newest first."""
    return [
        {
            "relation": relation,
            "started_at": run.started.isoformat(timespec="microseconds"),
            "place": access.dataset.name if access else None,
            "written": access.written if access else False,
            "rows": access.rows if access else None,
            "data_changed": trace.changed(access) if access else None,
            **run.summary._asdict(),
            **_delta(deltas, access),
        }
        for run, access in sorted(listed, key=lambda pair: pair[0].started, reverse=True)[:limit]
    ]


def _delta(deltas: DeltaVersions, write: Access | None) -> Entry:
    if not (write and (table := deltas.table_of(write))):
        return _NOT_DELTA
    statement, note = table.undo(write)
    delta = table.writes[write].model_dump()
    return {"written": True, **delta, "restore": statement, "restore_note": note}


def unrecorded_entries(unrecorded: list[Unrecorded], limit: int | None) -> list[Entry]:
    """Newest first, and with every key of a write's entry."""
    return [
        {
            **dict.fromkeys(["rows", "data_changed", *RunSummary._fields, *_NOT_DELTA]),
            "relation": UNRECORDED,
            "started_at": commit.time and commit.time.isoformat(timespec="microseconds"),
            "place": table.place.dataset.name,
            "written": True,
            "table_id": table.table_id,
            "version": versions[0],
            "last_version": versions[-1],
            "operation": commit.operation,
            "run_id": commit.run_id,
            "task": commit.task,
            "unversioned_writes": table.unversioned,
        }
        for table, versions, commit in unrecorded[::-1][:limit]
    ]


def rebuilds(runs: Iterable[TracedRun], store: str | None) -> dict[str, list[TracedRun]]:
    """One command for the runs that had the same settings; the earliest date comes first."""
    groups: dict[tuple[str, ...], list[TracedRun]] = {}
    for run in sorted(runs, key=lambda run: (run.summary.dt or "", run.started)):
        summary = run.summary
        given = {
            "dt": summary.dt,
            "mode": summary.mode,
            "backend": run.backend,
            "deploy-target": summary.deploy_target,
            "release": run.release_file,
            "run-records": store,
        }
        flags = [f"--{name}={value}" for name, value in given.items() if value]
        flags += [
            f"--var={name}={value}"
            for name, value in sorted(run.variables.items())
            if value is not None and name not in ("dt", "mode")
        ]
        groups.setdefault(tuple(flags), []).append(run)
    commands = {}
    for settings, own in groups.items():
        tasks = [f"--task={task}" for task in dict.fromkeys(run.summary.task for run in own)]
        words = ["ubunye-ci", "run", *tasks, *settings, "--rerun"]
        commands[shlex.join(words)] = own
    return commands


def lines(title: str, shown: Sequence[Entry], total: int) -> Iterator[str]:
    yield f"{title}: {total or 'none'}"
    for entry in shown:
        head, *rest = (text.line(line, 2000) for line in _describe(entry) if line)
        yield from ("", f"  {head}", *(f"      {line}" for line in rest))
    if total > len(shown):
        yield from ("", f"  {total - len(shown):,} older. Pass --limit or --json to see them.")
    yield ""


def _describe(entry: Entry) -> Iterator[str]:
    def said(template: str, *keys: str) -> str:
        return template.format(*(entry[key] for key in keys)) if all(map(entry.get, keys)) else ""

    def joined(separator: str, *parts: str) -> str:
        return separator.join(filter(None, parts))

    when = said("{:.19} UTC", "started_at").replace("T", " ", 1)
    versions = entry["table_id"] and described(range(entry["version"], entry["last_version"] + 1))
    if entry["relation"] == UNRECORDED:
        yield joined("  ", f"{entry['place']}: {versions}", when, entry["operation"])
        yield said("its commit names run {} of {}", "run_id", "task")
        if writes := entry["unversioned_writes"]:
            yield f"{text.count(writes, 'recorded write')} with no version may account for it"
        return
    yield joined("  ", when, entry["status"], entry["task"], said("dt {}", "dt"))
    rows = "" if entry["rows"] is None else text.count(entry["rows"], "row")
    change = {True: "data changed", False: "same data", None: ""}[entry["data_changed"]]
    state = {True: "", False: "not written", None: "may be partly written"}[entry["written"]]
    yield joined(": ", entry["place"], state or joined(", ", rows, change, versions) or "written")
    coordinates = entry["coordinates"] or {}
    count = next(filter(None, map(coordinates.get, _COUNTS)), None)
    job = [said("job {}", "job_id"), said("run {}", "job_run_id"), said("task {}", "task_key")]
    who = joined(" ", said("by {}", "run_by"), said("on {}", "platform"))
    yield joined(", ", who, *job, f"attempt {count}" if count else "")
    yield said("{}", "run_url")
    changes = said("with uncommitted changes", "git_commit", "uncommitted")
    yield joined(" ", said("commit {}", "git_commit"), said("({})", "git_branch"), changes)
    ids = [
        f"{name} {short(entry[f'{name}_id'])}"
        for name in ("release", "deployment")
        if entry[f"{name}_id"]
    ]
    yield joined(", ", *ids, said("exported by {}", "deployed_by"), said("{}", "deploy_url"))
    yield said("correlation {}", "correlation_id") or said("run id {}", "run_id")
    yield said("undo: {}", "restore")
    yield said("{}", "restore_note")
    yield said("warning: the code on the worker was not as released", "code_differs")
    yield said("warning: the record was changed after its digest was taken", "record_altered")
