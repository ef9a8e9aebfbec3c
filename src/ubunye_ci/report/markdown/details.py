"""One task's folded section: its failure, outputs, data diffs and export changes."""

from __future__ import annotations

from collections.abc import Iterator

from ubunye_ci.report import wording
from ubunye_ci.report.markdown.escape import block, code, header, prose, row, tag_code
from ubunye_ci.report.model import DataDiff, TaskResult

_ITEMS = 20
_SAMPLE_COLUMNS = 8
_CELL = 60


def details(task: TaskResult, *, dated: bool) -> str:
    """Empty when the task's row in the table says it all."""
    body = "\n\n".join(part.rstrip("\n") for part in _parts(task) if part)
    if not body:
        return ""
    title = tag_code(task.id) + (f" {tag_code(task.dt)}" if dated and task.dt else "")
    state = " open" if wording.died_writing(task) else ""
    summary = f"<summary>{title} {wording.tone(task)}</summary>"
    return f"<details{state}>{summary}\n\n{body}\n\n</details>\n\n"


def _parts(task: TaskResult) -> Iterator[str]:
    if task.reason and task.reason.strip().rstrip(".") not in wording.outcome(task):
        yield block(task.reason)
    if wording.died_writing(task):
        yield header(["Output", "Location", "State"]) + "".join(
            row([code(output.name), code(output.location), f"**{output.state or 'unknown'}**"])
            for output in task.outputs
        )
    for diff in task.diffs:
        if diff.differs or diff.incomparable or diff.unstable or diff.rejected_keys:
            yield from _diff(diff)
    for change in task.export_changes:
        yield f"**Export** {code(change.target)}"
        yield _bullets([prose(words) for words in change.changes])
        if change.diff:
            folded = block(change.diff, "diff", 8000)
            yield f"<details><summary>Text diff</summary>\n\n{folded}\n\n</details>"


def _bullets(items: list[str]) -> str:
    # An arrow leads each, so that no item can start a list, a heading or a quick action.
    more = [f"and {len(items) - _ITEMS:,} more"] if len(items) > _ITEMS else []
    return "<br>\n".join(f"▸ {item}" for item in items[:_ITEMS] + more)


def _diff(diff: DataDiff) -> Iterator[str]:
    both = diff.base_rows is not None and diff.head_rows is not None
    size = f" ({diff.base_rows:,} → {diff.head_rows:,} rows)" if both else ""
    yield f"**Output** {code(diff.output)}: {wording.change(diff)}{size}"
    notes = [
        f"{prose(sentence)} {', '.join(map(code, names[:_ITEMS]))}".rstrip()
        + (", …" if len(names) > _ITEMS else "")
        for sentence, names in wording.remarks(diff)
    ]
    yield _bullets(notes + [prose(change) for change in diff.schema_changes])
    if not diff.incomparable:
        yield _statistics(diff)
        yield _samples(diff)


def _cell(value: str | None) -> str:
    return "*null*" if value is None else code(value, _CELL) if value else "*empty*"


def _statistics(diff: DataDiff) -> str:
    table = []
    profiles = wording.profiles(diff)
    for profile in profiles[:_ITEMS]:
        cells = {"Column": code(profile.column, _CELL)}
        if profile.column in diff.columns:
            cells["Changed"] = f"{diff.columns[profile.column]:,}"
        for name, pair in wording.figures(profile).items():
            sides = zip((profile.base, profile.head), pair, strict=True)
            values = dict.fromkeys(value for side, value in sides if side)
            counted = name in ("Nulls", "Distinct")
            cells[name] = " → ".join(str(value) if counted else _cell(value) for value in values)
        if shift := wording.mean_shift(profile):
            cells["Mean"] = f"{cells['Mean']} ({shift})" if "Mean" in cells else shift
        table.append(cells)
    order = ("Column", "Changed", "Nulls", "Distinct", "Min", "Max", "Mean")
    titles = [title for title in order if any(title in cells for cells in table)]
    if not titles:
        return ""
    body = "".join(row(cells.get(title, "") for title in titles) for cells in table)
    more = f"\nAnd {len(profiles) - _ITEMS:,} more columns." if len(profiles) > _ITEMS else ""
    return header(titles, order[1:]) + body + more


def _samples(diff: DataDiff) -> str:
    if not diff.samples:
        return ""
    positions = wording.sample_positions(diff, _SAMPLE_COLUMNS)
    table = header(["Sample", *(code(diff.sample_columns[at], _CELL) for at in positions)])
    for sample in diff.samples[:_ITEMS]:
        before, after = sample.base or sample.head or [], sample.head or sample.base or []
        cells = [
            f"<del>{_cell(before[at])}</del> → {_cell(after[at])}"
            if at in sample.changed
            else _cell(after[at])
            for at in positions
        ]
        table += row([sample.kind, *cells])
    hidden = len(diff.sample_columns) - len(positions)
    return table + (f"\nThe samples have {hidden:,} more columns." if hidden else "")
