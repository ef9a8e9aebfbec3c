"""Comparing a task's outputs between the sides, and judging the differences."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ubunye_ci.checks import diff
from ubunye_ci.checks.sandbox_run import SandboxRun
from ubunye_ci.core.errors import did_you_mean
from ubunye_ci.core.findings import Finding
from ubunye_ci.project import writes
from ubunye_ci.project.tasks import Task
from ubunye_ci.report.model import DataDiff


def candidate_keys(task: Task, output: str) -> list[list[str]]:
    """What may identify a row, best first: the settings' key, the merge keys, unique columns."""
    rules = task.blocks("expectations").get(output, {}).get("rules") or []
    keys = [
        task.settings.keys.get(output, []),
        writes.of_output(task, output).merge_keys if output in task.writes else (),
        *(
            [rule["unique"]] if isinstance(rule.get("unique"), str) else rule.get("unique") or []
            for rule in rules
        ),
    ]
    return [list(key) for key in dict.fromkeys(map(tuple, keys)) if key]


def write_problems(run: SandboxRun) -> Iterator[Finding]:
    """What the real writer would trip over, where the sandbox's Parquet did not."""
    task = run.task
    for name, write in writes.of_task(task).items():
        at, files = ("CONFIG", "outputs", name), run.files(name)
        keys = list(write.merge_keys) if write.effect is writes.Effect.MERGES else []
        if keys and files and (problem := diff.key_problem(files, keys)):
            yield task.finding("merge-keys", f"'{name}': {problem}", *at, "merge_keys")
        if files and (task.settings.keys.get(name) or task.settings.ignore_columns):
            yield from _misspelt_columns(task, name, diff.column_names(files))
        wanted = write.partition_by
        held = {column.lower() for column in diff.column_names(files)} if wanted and files else None
        if held and (absent := [column for column in wanted if column.lower() not in held]):
            message = (
                f"'{name}' is partitioned by {', '.join(absent)}, which the output does not have."
            )
            yield task.finding("partition-columns", message, *at, "partitionBy")


def _misspelt_columns(task: Task, output: str, columns: list[str]) -> Iterator[Finding]:
    key = task.settings.keys.get(output, [])
    for name in (name for name in (*key, *task.settings.ignore_columns) if name not in columns):
        # Ignored columns are often set for many tasks, of which only some have them.
        if (hint := did_you_mean(name, columns)) or name in key:
            message = (
                f"ubunye-ci.yaml names the column '{name}', which '{output}' does not have.{hint}"
            )
            yield task.finding("unused-setting", message, "CONFIG", "outputs", output)


@dataclass
class Comparison:
    """One task that ran on the head and, unless it is new, on the base."""

    base: SandboxRun | None
    head: SandboxRun
    samples: bool
    #: What the task does was changed, not only what it reads.
    edited: bool
    _early: dict[str, DataDiff] = field(default_factory=dict)

    def anticipate(self) -> None:
        """Make the diffs that stand if no column turns out to be unstable, as is usual."""
        for name in self.differing():
            self._early[name] = self._compare(name, self.base, self.head)

    def differing(self) -> list[str]:
        """The outputs on both sides whose hashes do not show them to be equal."""
        before, now = self.base.hashes if self.base else {}, self.head.hashes
        return [
            name for name in now if name in before and (not now[name] or now[name] != before[name])
        ]

    def judge(self, again: Mapping[SandboxRun, SandboxRun]) -> tuple[list[DataDiff], list[Finding]]:
        diffs, found = [], list(write_problems(self.head))
        before = self.base.hashes if self.base else {}
        for name in dict.fromkeys([*self.head.hashes, *before]):
            if name in self.differing():
                diffs.append(self._compare_stable(name, again, found))
            elif name in before and name in self.head.hashes:
                rows = next(
                    o["row_count"] for o in self.head.record["outputs"] if o["name"] == name
                )
                key = next(iter(candidate_keys(self.head.task, name)), [])
                diffs.append(DataDiff(output=name, key=key, base_rows=rows, head_rows=rows))
            else:
                diffs.append(self._compare(name, self.base, self.head))
        return diffs, found + list(self._verdicts(diffs, before))

    def _compare(
        self, name: str, base: SandboxRun | None, head: SandboxRun, more: Any = ()
    ) -> DataDiff:
        options = self._options(name)
        options["ignore"] += more
        before = base.files(name) if base else []
        return diff.compare(name, before, head.files(name), samples=self.samples, **options)

    def _options(self, name: str) -> dict[str, Any]:
        task = self.head.task
        keys = candidate_keys(task, name)
        return {
            "keys": keys,
            "ignore": list(task.settings.ignore_columns),
            "tolerance": task.settings.tolerance,
        }

    def _instability(
        self, name: str, first: SandboxRun, second: SandboxRun | None
    ) -> diff.Instability | None:
        same = second and second.passed and first.hashes[name] == second.hashes[name]
        if not (second and second.passed) or (same and first.hashes[name]):
            return None
        return diff.instability(first.files(name), second.files(name), **self._options(name))

    def _compare_stable(
        self, name: str, again: Mapping[SandboxRun, SandboxRun], found: list[Finding]
    ) -> DataDiff:
        """The diff without the columns that differ between two runs of the same code."""
        assert self.base
        task, at = self.head.task, ("CONFIG", "outputs", name)
        base_again, head_again = again.get(self.base), again.get(self.head)
        on_base = self._instability(name, self.base, base_again)
        on_head = self._instability(name, self.head, head_again)
        excused = set(on_base.columns if on_base else ())
        # Such as `__file__`, which differs only because each side has a folder of its own.
        own_folder = f"{self.base.side.folder.parent.name}/base/"
        excused.update(diff.columns_holding(self.base.files(name), own_folder))
        newly = set(on_head.columns if on_head else ()) - excused
        if newly:
            excused |= newly - set(diff.column_names(self.base.files(name)))
            # A minute or a date may have turned just before the head's first or second run.
            later = on_head
            if base_again and base_again.passed:
                later = self._instability(name, base_again, head_again)
            if not (later and later.rows_vary):
                excused |= newly - set(later.columns if later else ())
            newly -= excused
        early = None if excused else self._early.get(name)
        result = early or self._compare(name, self.base, self.head, sorted(excused))
        result.unstable = sorted(excused)
        if on_base and on_base.rows_vary:
            result.incomparable = "Its keys or its row count differ between two runs of the base."
            message = f"'{name}' cannot be compared. {result.incomparable}"
            found.append(task.finding("not-comparable", message, *at))
        elif newly or (on_head and on_head.rows_vary):
            what = ", ".join(sorted(newly)) or "its keys or row count"
            message = (
                f"'{name}' now differs between two runs of the same code, in {what}. "
                "Seed it, or fix the order it relies on."
            )
            found.append(task.finding("newly-unstable", message, *at))
        elif excused:
            message = (
                f"'{name}': these columns differ on every run, so they were not compared: "
                f"{', '.join(result.unstable)}."
            )
            found.append(task.finding("unstable-columns", message, *at))
        if result.rejected_keys:
            message = (
                f"'{name}': the key ({', '.join(result.rejected_keys[0])}) "
                "is not unique, so rows were not matched by it."
            )
            found.append(task.finding("duplicate-key", message, *at))
        return result

    def _verdicts(self, diffs: list[DataDiff], before: Mapping[str, object]) -> Iterator[Finding]:
        changed = [
            d
            for d in diffs
            if d.output in before and (d.schema_changes if d.incomparable else d.differs)
        ]
        if not self.base or not changed:
            return
        task, what = self.head.task, "; ".join(map(_in_words, changed))
        old, new = self.base.record["version"], self.head.record["version"]
        if self.edited and not _is_later(new, old):
            state = f"is still {old}" if new == old else f"went from {old} back to {new}"
            message = (
                f"The data changed, but VERSION {state}. Raise it if this is meant. In {what}."
            )
            major, minor, _ = _release(old)
            yield task.finding(
                "data-changed-without-version",
                message,
                "VERSION",
                snippet=f'VERSION: "{major}.{minor + 1}.0"',
            )
        else:
            cause = f"with VERSION {old} -> {new}" if self.edited else "because its inputs did"
            yield task.finding("data-changed", f"The data changed {cause}. In {what}.", "VERSION")


def _in_words(result: DataDiff) -> str:
    counts = {"added": result.added, "removed": result.removed, "changed": result.changed}
    parts = [
        f"{count:,} {word}" for word, count in counts.items() if count and not result.incomparable
    ]
    return (
        f"'{result.output}': {', '.join(parts + ['another schema'] * bool(result.schema_changes))}"
    )


def _release(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.partition("-")[0].split(".")))


def _is_later(new: str, old: str) -> bool:
    """The engine's gate takes any other version for a bump, a lower one too."""
    return _release(new) > _release(old) or (
        _release(new) == _release(old) and new != old and "-" in old
    )
