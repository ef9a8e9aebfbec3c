"""What every format says about a Report. All of it is plain text, which each format escapes."""

from __future__ import annotations

from collections import Counter

from ubunye_ci.core.findings import Finding
from ubunye_ci.report.model import DataDiff, Profile, Report, Statistics, TaskResult
from ubunye_ci.report.text import count, duration, first_line

SEVERITIES = ("error", "warning", "note")
#: A task's status, or `changed` for one that passed with other data or exports; worst first.
TONES = ("failed", "blocked", "unchecked", "changed", "removed", "passed", "skipped")


def verdict(report: Report) -> str:
    return f"Ubunye {report.command} {report.status}"


def tally(report: Report) -> str:
    """The rest of the verdict, such as "checked 5 of 6 tasks, 1 unchecked, 1 error"."""
    tasks = report.tasks
    if report.command == "check":
        tasks = [task for task in tasks if task.why != "upstream"]
    statuses = Counter(task.status for task in tasks)
    due = len(tasks) - statuses["removed"]
    if not tasks:
        nothing = "no task is affected" if report.status == "passed" else "no task was checked"
        parts = [nothing if report.command == "check" else "no tasks"]
    elif report.command == "check":
        checked = due - statuses["unchecked"] - statuses["blocked"]
        parts = [f"checked {checked:,} of {count(due, 'task')}"]
    else:
        noun = "task run" if dates(report) else "task"
        parts = [f"{statuses['passed']:,} of {count(due, noun)} passed"]
    parts += [
        f"{statuses[status]:,} {status}"
        for status in ("failed", "blocked", "unchecked", "skipped", "removed")
        if statuses[status]
    ]
    if changed := sum(changes_data(diff) for task in tasks for diff in task.diffs):
        parts.append(f"{count(changed, 'output')} changed")
    severities = Counter(finding.severity for finding in report.findings)
    parts += [count(severities[name], name) for name in ("error", "warning") if severities[name]]
    return ", ".join(parts)


def facts(report: Report) -> list[tuple[str, str]]:
    """Who ran what, as labelled values."""
    identity = report.identity
    commit = str(identity.get("git_commit") or "")
    head = report.head_commit or commit
    pairs = {
        "commit" if commit in ("", head) else "head commit": head[:7],
        "checkout": commit[:7] if commit != head else None,
        "base": (report.base_commit or "")[:7],
        "branch": identity.get("git_branch"),
        "by": identity.get("run_by"),
        "workflow": identity.get("job_id"),
        "job": identity.get("task_key"),
        "run": identity.get("job_run_id"),
        "attempt": report.attempt if report.attempt != 1 else None,
        "target": identity.get("deploy_target"),
        "shard": report.shard,
        "release": (report.release_id or "").rpartition(":")[2][:12],
        "took": duration(report.seconds),
    }
    return [(label, str(value)) for label, value in pairs.items() if value]


def dates(report: Report) -> list[str]:
    """A backfill's dates; empty when there is at most one."""
    found = sorted({task.dt for task in report.tasks if task.dt})
    return found if len(found) > 1 else []


def grid(report: Report) -> dict[str, dict[str | None, TaskResult]]:
    """Each task's results by date."""
    rows: dict[str, dict[str | None, TaskResult]] = {}
    for task in report.tasks:
        rows.setdefault(task.id, {})[task.dt] = task
    return rows


def changes_data(diff: DataDiff) -> bool:
    return bool(diff.schema_changes) if diff.incomparable else diff.differs


def tone(task: TaskResult) -> str:
    if task.status == "passed" and (task.export_changes or any(map(changes_data, task.diffs))):
        return "changed"
    return task.status


def worst_first(report: Report) -> list[TaskResult]:
    return sorted(report.tasks, key=lambda task: (TONES.index(tone(task)), task.why == "upstream"))


def gravest_first(report: Report) -> list[Finding]:
    return sorted(report.findings, key=lambda finding: SEVERITIES.index(finding.severity))


def place(finding: Finding) -> str:
    return f"{finding.file}:{finding.line}" if finding.file and finding.line else finding.file or ""


def why(task: TaskResult) -> str:
    return task.detail or ("" if task.why == "requested" else task.why)


def rows(task: TaskResult) -> str:
    counts = [output.rows for output in task.outputs if output.rows is not None]
    counts = counts or [diff.head_rows for diff in task.diffs if diff.head_rows is not None]
    return f"{sum(counts):,}" if counts else ""


def died_writing(task: TaskResult) -> bool:
    """Whether a task that failed may have left data behind."""
    states = {output.state for output in task.outputs}
    return "unknown" in states or (task.status == "failed" and "written" in states)


def outcome(task: TaskResult) -> str:
    """One line on what became of the task."""
    parts = [first_line(task.reason, 160)] if task.reason else []
    if died_writing(task):
        states = Counter(output.state for output in task.outputs if output.state)
        parts.append("outputs: " + ", ".join(f"{n} {state}" for state, n in states.items()))
    elif task.status == "failed" and any(output.state for output in task.outputs):
        parts.append("nothing was written")
    notable = [diff for diff in task.diffs if diff.differs or diff.incomparable]
    named = len(task.diffs) > 1
    parts += [f"{diff.output}: {change(diff)}" if named else change(diff) for diff in notable]
    if task.diffs and not notable:
        parts.append("same data")
    if task.export_changes:
        parts.append(", ".join(item.target for item in task.export_changes) + " export changed")
    elif task.exports and not parts:
        parts.append(f"{count(len(task.exports), 'file')} exported")
    return "; ".join([part.rstrip(".") for part in parts[:-1]] + parts[-1:])


def columns(report: Report, tasks: list[TaskResult]) -> dict[str, list[str]]:
    """The task table's columns after the name and status, without those that are empty."""
    backfill = bool(dates(report))
    # A task can run well and still break a rule, which its row should not hide.
    errors = Counter(finding.task for finding in report.findings if finding.severity == "error")
    flags = [errors[task.id] if task.status == "passed" and not backfill else 0 for task in tasks]
    table = {
        "Date": [task.dt or "" if backfill else "" for task in tasks],
        "Why": [why(task) for task in tasks],
        "Rows": [rows(task) for task in tasks],
        "Time": [duration(task.seconds) for task in tasks],
        "Errors": [str(number or "") for number in flags],
        "Result": [outcome(task) for task in tasks],
    }
    return {title: cells for title, cells in table.items() if any(cells)}


def change(diff: DataDiff) -> str:
    if diff.incomparable:
        return "cannot be compared" + (", schema changed" if diff.schema_changes else "")
    if diff.base_rows is None and diff.head_rows is not None:
        return f"new output, {count(diff.head_rows, 'row')}"
    if diff.head_rows is None and diff.base_rows is not None:
        return f"output removed, had {count(diff.base_rows, 'row')}"
    counts = {"changed": diff.changed, "added": diff.added, "removed": diff.removed}
    parts = [f"{count(number, 'row')} {verb}" for verb, number in counts.items() if number]
    if diff.schema_changes:
        parts.append(count(len(diff.schema_changes), "schema change"))
    return ", ".join(parts) or "same data"


def remarks(diff: DataDiff) -> list[tuple[str, list[str]]]:
    """How the output was compared: sentences, each followed by the columns that it is about."""
    notes: list[tuple[str, list[str]]] = []
    if diff.incomparable:
        notes.append((f"Cannot be compared: {diff.incomparable}", []))
    elif diff.key:
        notes.append(("Rows matched by", diff.key))
    elif diff.base_rows is not None and diff.head_rows is not None and (diff.added or diff.removed):
        notes.append(("With no unique key, an edited row counts as removed and added", []))
    notes += [("Not unique, so not used as the key:", key) for key in diff.rejected_keys]
    if diff.unstable:
        notes.append(("Left out, as they differ between two runs of the same code:", diff.unstable))
    return notes


def profiles(diff: DataDiff) -> list[Profile]:
    """Every column with something to show, the most changed first."""
    known = {profile.column for profile in diff.profiles}
    bare = [Profile(column=name, type="") for name in diff.columns if name not in known]
    return sorted(
        [*diff.profiles, *bare],
        key=lambda item: (-diff.columns.get(item.column, 0), bool(item.base and item.head)),
    )


def _figures(side: Statistics | None) -> dict[str, str | None]:
    if side is None:
        return {}
    return {
        "Nulls": f"{side.nulls:,}",
        "Distinct": f"{'≈' if side.estimated else ''}{side.distinct:,}",
        "Min": side.min,
        "Max": side.max,
        "Mean": side.mean,
    }


def figures(profile: Profile) -> dict[str, tuple[str | None, str | None]]:
    """A column's statistics, before and after, without those that neither side has."""
    base, head = _figures(profile.base), _figures(profile.head)
    pairs = {name: (base.get(name), head.get(name)) for name in base or head}
    return {name: pair for name, pair in pairs.items() if pair != (None, None)}


def mean_shift(profile: Profile) -> str:
    return f"{profile.mean_shift:+,g}%" if profile.mean_shift else ""


def sample_positions(diff: DataDiff, limit: int) -> list[int]:
    """The sample columns to show when not all fit: the key and the changed ones come first."""
    changed = {position for sample in diff.samples for position in sample.changed}
    names = diff.sample_columns
    ranked = sorted(
        range(len(names)), key=lambda at: (names[at] not in diff.key, at not in changed)
    )
    return sorted(ranked[:limit])
