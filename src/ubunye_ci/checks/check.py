"""One check, from the selection to the report."""

from __future__ import annotations

import importlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path

from ubunye_ci.checks import copies, results, static, writes
from ubunye_ci.checks.plan import Plan
from ubunye_ci.checks.sandbox import Permissions, Side
from ubunye_ci.checks.sandbox_run import SandboxRun
from ubunye_ci.core import temporary
from ubunye_ci.core.errors import Failure, did_you_mean
from ubunye_ci.core.files import write_whole
from ubunye_ci.core.findings import Finding
from ubunye_ci.core.rules import ADJUSTABLE
from ubunye_ci.core.secrets import Redactor
from ubunye_ci.evidence import release
from ubunye_ci.exports import review
from ubunye_ci.installer import environments
from ubunye_ci.platforms.base import Platform
from ubunye_ci.project import scripts
from ubunye_ci.project.impact import Impact
from ubunye_ci.project.loading import Project
from ubunye_ci.project.packs import Packs
from ubunye_ci.project.selection import Selected
from ubunye_ci.project.tasks import Task
from ubunye_ci.report.model import Report
from ubunye_ci.workers.pool import Pool, cores
from ubunye_ci.workers.progress import Progress


@dataclass
class Check:
    project: Project
    selected: Sequence[Selected]
    removed: Collection[str]
    #: None when there is no base.
    impact: Impact | None
    #: What the caller granted; the base's settings may add to it.
    granted: Permissions
    report: Report
    redactor: Redactor
    platform: Platform
    out: Path
    jobs: int | None = None

    def run(self) -> None:
        project, impact, report = self.project, self.impact, self.report
        _require_known_rules(project)
        self._packs = impact.packs if impact else Packs(project)
        self._results = {item.task.id: item.result(project, "unchecked") for item in self.selected}
        try:
            self._read_configs()
            if self._results or self.removed:
                with temporary.folder() as folder:
                    self._use_sandbox(folder)
            else:
                report.findings += review.review(None, project, ()).findings
            packs = Packs(project) if self._packs.gone else self._packs
            report.release_id = release.build(project, packs).release_id
        finally:
            report.tasks = list(self._results.values())
            report.findings = _with_severities(project, report.findings)

    def _read_configs(self) -> None:
        project, impact, found = self.project, self.impact, self.report.findings
        for task in (item.task for item in self.selected):
            if not task.problems:
                found += static.of_task(project, task)
            if impact:
                found += static.orphans(project, impact, task)
        if impact:
            found += writes.changes(project, impact, self._results)
            found += static.settings_changes(project, impact)

    def _use_sandbox(self, folder: Path) -> None:
        access = self._access()
        self.redactor.add(filter(None, map(self.project.request.environment.get, access.secrets)))
        head = Side("head", folder, self.project, access, self.redactor)
        base = Side("base", folder, self.project, access, self.redactor) if self.impact else None
        with (
            ThreadPoolExecutor() as aside,
            Progress(self.platform, len(self._results)) as progress,
            Pool(self.jobs, progress.tick) as pool,
        ):
            first = [item.task for item in self.selected[:1]]
            pool.prepare(side.early_spec(task) for side in (head, base) if side for task in first)
            plan = self._plan(head, base, aside)
            pool.prepare(t.spec for t in (*plan.head.values(), *plan.base.values()))
            compares = any(t.spec and not t.only_imports for t in plan.head.values())
            ready = aside.submit(_load_diff) if compares else None
            self._review_exports(None if plan.base_failure or not base else base.project)
            plan.run(pool)
            self._collect_results(plan, progress)
            if ready and not pool.cancelled:
                ready.result()
                self._compare(plan, pool, access)
        self._list_removed()

    def _plan(self, head: Side, base: Side | None, aside: ThreadPoolExecutor) -> Plan:
        change = self.impact and self.impact.change
        copying = (
            change and base and aside.submit(copies.of_commit, change.git, change.base, base.root)
        )
        names = [*self._packs.under("."), *self._packs.outside_links]
        copies.of_files(self.project.root, names, head.root)
        wanted = [name for name in self._results if name in head.project.tasks]
        for name in wanted:  # in the copy, which has the sandbox's variables and no ignored file
            self.report.findings += scripts.as_deployed(head.project.tasks[name])[0]
        if copying:
            copying.result()
        return Plan(head, base, self.impact, wanted)

    def _access(self) -> Permissions:
        granted, impact = self.granted, self.impact
        if not (impact and self.selected):
            return granted
        before = [impact.settings_before(item.task).values.sandbox for item in self.selected]
        return Permissions(
            granted.live_inputs or all(each.live_inputs for each in before),
            granted.secrets | frozenset.intersection(*(frozenset(each.secrets) for each in before)),
            granted.samples or all(each.samples for each in before),
        )

    def _review_exports(self, base: Project | None) -> None:
        reviewed = review.review(base, self.project, [*self._results, *self.removed])
        self.report.findings += reviewed.findings
        self._export_changes = reviewed.changes
        for name, content in reviewed.files.items():
            write_whole(self.out / "exports" / name, content)
        for name, result in self._results.items():
            result.export_changes = reviewed.changes.get(name, [])
            result.exports = [f"exports/{file}" for file in reviewed.by_task.get(name, [])]

    def _collect_results(self, plan: Plan, progress: Progress) -> None:
        listed = {}
        for name, run in plan.head.items():
            result = self._results.get(name)
            if result is None:
                fed = [n for n, t in plan.head.items() if name in t.sources] or ["the base"]
                item = Selected(self.project.tasks[name], "upstream", f"feeds {fed[0]}")
                result = item.result(self.project, "unchecked")
            listed[name] = result
            found = results.set_status(run, result, self.redactor)
            if result.why != "upstream" or result.status == "failed":
                self.report.findings += found
            log = results.keep(run, result, self.out, self.redactor, self.report.identity)
            text = "\n".join(filter(None, [log.rstrip(), self.redactor.text(result.reason or "")]))
            progress.finished(f"{name}: {result.status}", text, failed=result.status == "failed")
        for name in self._results.keys() - listed.keys():
            message = "The task is not in the sandbox's copy of the repository. Is it a link to a folder outside?"
            self.report.findings.append(self.project.tasks[name].finding("unchecked", message))
        self._results = {**listed, **self._results}

    def _compare(self, plan: Plan, pool: Pool, access: Permissions) -> None:
        from ubunye_ci.checks import verdicts

        impact, found, comparisons = self.impact, self.report.findings, {}
        for name, head in plan.head.items():
            if not head.passed or self._results[name].why == "upstream":
                continue
            base, task = plan.base.get(name), self.project.tasks[name]
            if not impact or head.is_shared or plan.base_failure or (base and not base.passed):
                found += [*verdicts.write_problems(head), *self._why_no_base(plan, base, task)]
                continue
            tracked = not (head.reads_live_data or (base and base.reads_live_data))
            comparisons[name] = verdicts.Comparison(
                base, head, access.samples or tracked, impact.edited(task)
            )
            found += _hidden_by_fixtures(base, head, impact.earlier.get(name), task)
        # DuckDB uses every core on a large output, and little of one on a small one.
        rows = [o["row_count"] or 0 for c in comparisons.values() for o in c.head.record["outputs"]]
        small = max(rows, default=0) < 100_000
        with ThreadPoolExecutor(min(cores(), 4) if small else 1) as threads:
            # The second round starts with a wait for the clock. `judge` meets any failure again.
            early = [threads.submit(each.anticipate) for each in comparisons.values() if small]
            again = plan.repeat(
                pool, [name for name, each in comparisons.items() if each.differing()]
            )
            wait([future for future in early if not future.cancel()])
            if pool.cancelled:
                return
            judging = {
                name: threads.submit(each.judge, again) for name, each in comparisons.items()
            }
        for name, each in comparisons.items():
            try:
                self._results[name].diffs, judged = judging[name].result()
            except Failure as failure:
                message = f"The outputs could not be compared: {failure}"
                judged = [each.head.task.finding("unchecked", message)]
            found += judged

    def _why_no_base(self, plan: Plan, base: SandboxRun | None, task: Task) -> Iterator[Finding]:
        why = plan.base_failure
        if base:
            base = base.first_failure
            faults = results.faults(base, self.redactor)
            why = f"{base.task.id}: {faults[0].message if faults else 'an input has no fixture there'}"
        if why:
            rule = "not-comparable" if base and base.only_imports else "base-fails"
            yield task.finding(
                rule, f"The base does not run, so there is nothing to compare with. {why}"
            )

    def _list_removed(self) -> None:
        for name in self.removed:
            assert self.impact
            task = self.impact.removed[name]
            item = Selected(task, "changed", "the task was deleted")
            result = self._results[name] = item.result(self.project, "removed")
            result.export_changes = self._export_changes.get(name, [])
            writers = self.project.graph.writers.overlapping
            left = [o for o, own in task.writes.items() if not any(any(writers(d)) for d in own)]
            stale = f", and nothing writes {', '.join(map(task.location, left))} any more"
            message = f"{name} is removed{stale if left else ''}."
            self.report.findings.append(Finding.of("task-removed", message, task=name))


def _load_diff() -> None:
    environments.activate("diff")
    importlib.import_module("duckdb")


def _hidden_by_fixtures(
    base: SandboxRun | None, head: SandboxRun, before: Task | None, task: Task
) -> Iterator[Finding]:
    """An edit to an input changes nothing in the sandbox when one fixture serves both sides."""
    for name, source in head.inputs.by_name.items() if base and before else ():
        assert before
        block = before.blocks("inputs").get(name)
        if source.is_fixture and block not in (None, task.blocks("inputs").get(name)):
            message = (
                f"The input '{name}' was edited, but a fixture "
                "stands in for it, so the diff cannot show that."
            )
            yield task.finding("input-not-compared", message, "CONFIG", "inputs", name)


def _require_known_rules(project: Project) -> None:
    for file in project.settings_files:
        for name in file.values.rules.keys() - set(ADJUSTABLE):
            hint = did_you_mean(name, ADJUSTABLE) or " docs/rules.md lists them."
            raise file.error(
                f"'{name}' is not a rule whose severity can be set.{hint}", "rules", name
            )


def _with_severities(project: Project, findings: Iterable[Finding]) -> list[Finding]:
    """The findings with the severities that ubunye-ci.yaml gives, and without repeats."""
    kept: dict[str, Finding] = {}
    for found in findings:
        task = project.tasks.get(found.task or "")
        file = task.settings_file if task else project.settings_files[0]
        severity = file.values.rules.get(found.rule, found.severity)
        if found.rule == "settings-changed":  # or a change could hide that it edits the rules
            severity = "error" if severity == "error" else found.severity
        if severity != "off":
            kept[found.model_dump_json()] = found.model_copy(update={"severity": severity})
    return list(kept.values())
