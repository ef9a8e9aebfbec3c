"""Joining run records to a release, and applying a policy."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from ubunye_ci.core.errors import Failure
from ubunye_ci.core.files import digest
from ubunye_ci.core.findings import Finding
from ubunye_ci.core.secrets import Redactor
from ubunye_ci.evidence import openlineage
from ubunye_ci.evidence.model import AttemptDataset, Evidence, JudgedAttempt, Policy
from ubunye_ci.evidence.release import Release
from ubunye_ci.records.record import RunRecord, StoredRecord
from ubunye_ci.report import text

MAX_ATTEMPTS = 20_000
_IDS = ("correlation_id", "pack_id", "release_id", "deployment_id")
# Programs match on these, and a short secret may happen to occur within a digest or a time.
_UNMASKED = frozenset(
    {"schema", "status", "policy", "release_id", "deployment_id", "git_commit", "unattempted"}
    | {"findings.rule", "findings.severity", "findings.task"}
    | {f"attempts.correlation.{key}" for key in ("schema", "task", *_IDS)}
    | {f"attempts.{key}" for key in ("task", "correlation_id", "verdict", "problems", "status")}
    | {f"attempts.{key}" for key in ("run_id", "record_digest", "observed_pack_id")}
    | {"attempts.started_at", "attempts.ended_at"}
    | {"attempts.lineage.run_id", "attempts.lineage_parent.run_id"}
)


@dataclass(frozen=True)
class Discrepancy:
    rule: str
    message: str
    #: Something was not observed. Anything else is a mismatch, which blocks under every policy.
    missing: bool = False


class Verifier:
    """Takes records one at a time, so that a store is never held in memory."""

    def __init__(
        self,
        release: Release | None,
        policy: Policy,
        since: datetime | None = None,
        limit: int = MAX_ATTEMPTS,
    ) -> None:
        self._release, self._policy, self._since, self._limit = release, policy, since, limit
        self._attempts: dict[tuple[str, str | None], tuple[JudgedAttempt, list[Discrepancy]]] = {}
        self._damaged: list[tuple[str, Discrepancy]] = []

    def add(self, stored: StoredRecord) -> None:
        name, taken, found = stored.name, stored.digest, digest(stored.content)
        if not (record := stored.record):
            message = f"A record is damaged: {text.line(str(stored.problem)).rstrip('.')}."
            self._damaged.append((name, Discrepancy("record-damaged", message)))
            return
        # An altered record's time is as doubtful as the rest of it.
        if self._since and record.started_at < self._since and taken in (None, found):
            return
        problems = [*_of_storage(taken, found), *_of_record(record, self._release)]
        attempt = _attempt(record, name, taken, found, problems)
        self._attempts[found, taken] = attempt, problems
        if len(self._attempts) > self._limit:
            raise Failure(
                f"There are over {self._limit:,} records, the limit for one piece of evidence. "
                "Pass --since, or name the folder of one use case."
            )

    def evidence(self, redactor: Redactor, expected_release: str | None = None) -> Evidence:
        release, judged = self._release, self._distinct()
        attempts = [attempt for attempt, _ in judged]
        problems: list[tuple[str | None, str, Discrepancy]] = [
            *((None, "", problem) for problem in self._of_release(expected_release)),
            *((None, name, problem) for name, problem in self._damaged),
            *((a.task, a.record, problem) for a, own in judged for problem in own),
        ]
        if not attempts:
            message = "There is no run record to judge. Name the store that the jobs write to."
            problems.append((None, "", Discrepancy("no-records", message, missing=True)))
        findings = self._findings(problems)
        evidence = Evidence(
            status="failed" if any(f.severity == "error" for f in findings) else "passed",
            policy=self._policy,
            fully_correlated=not problems,
            release_id=release.release_id if release else None,
            deployment_id=release.deployment_id if release else None,
            git_commit=release.git_commit if release else None,
            attempts=attempts,
            unattempted=sorted(release.packs.keys() - {a.task for a in attempts})
            if release
            else [],
            findings=findings,
        )
        masked = json.dumps(redactor.data(evidence.model_dump(), _UNMASKED), ensure_ascii=False)
        # No collector takes the half characters that an undecodable file name leaves.
        return Evidence.model_validate_json(masked.encode(errors="replace"))

    def _distinct(self) -> list[tuple[JudgedAttempt, list[Discrepancy]]]:
        """A store that failed during a run keeps the first, unfinished copy of its record."""
        judged = self._attempts.values()
        finished = {attempt.run_id for attempt, _ in judged if attempt.record_digest}
        kept = [
            (attempt, problems)
            for attempt, problems in judged
            if attempt.ended_at or attempt.record_digest or attempt.run_id not in finished
        ]
        return sorted(kept, key=lambda pair: (pair[0].started_at, pair[0].task, pair[0].record))

    def _of_release(self, expected: str | None) -> list[Discrepancy]:
        if not (release := self._release):
            return []
        problems = []
        if forged := release.forged():
            ids = text.line(", ".join(forged))
            message = f"The release file was changed: these ids do not recompute: {ids}."
            problems.append(Discrepancy("release-altered", message))
        if expected and expected.lower().removeprefix("sha256:") != release.release_id[7:]:
            message = (
                f"The release is {release.release_id}, not the expected {text.line(expected)}."
            )
            problems.append(Discrepancy("other-release", message))
        return problems

    def _findings(self, problems: list[tuple[str | None, str, Discrepancy]]) -> list[Finding]:
        """One for each task and rule, since a job that is wrong is wrong on every run."""
        counts = Counter((task, problem.rule) for task, _, problem in problems)
        latest = {(task, problem.rule): (name, problem) for task, name, problem in problems}
        findings = []
        for (task, rule), (name, problem) in latest.items():
            others = f", and {counts[task, rule] - 1:,} more" if counts[task, rule] > 1 else ""
            findings.append(
                Finding(
                    rule=rule,
                    severity="warning"
                    if problem.missing and self._policy == "advisory"
                    else "error",
                    message=problem.message + (f" See {text.line(name)}{others}." if name else ""),
                    task=task,
                )
            )
        return findings


def _of_storage(taken: str | None, found: str) -> Iterator[Discrepancy]:
    if taken is None:
        message = "The record has no digest: the attempt is unfinished, or the digest was lost."
        yield Discrepancy("digest-missing", message, missing=True)
    elif taken != found:
        yield Discrepancy("record-altered", "The record was changed after its digest was taken.")


def _of_record(record: RunRecord, release: Release | None) -> Iterator[Discrepancy]:
    yield from _observations(record)
    if release and record.task_path not in release.packs:
        yield Discrepancy("task-not-released", "The release does not hold this task.")
    correlation = record.environment.correlation
    if not correlation:
        message = "The record has no correlation: no CI or orchestrator started the attempt."
        yield Discrepancy("correlation-missing", message, missing=True)
    elif correlation.correlation_id != correlation.recomputed():
        message = "The correlation id does not recompute from its coordinates and ids."
        yield Discrepancy("correlation-mismatch", message)
    elif correlation.task != record.task_path:
        yield Discrepancy("correlation-mismatch", "The correlation is that of another task.")
    if release:
        yield from _against(record, release)


def _observations(record: RunRecord) -> Iterator[Discrepancy]:
    seen, correlation = record.environment.observed, record.environment.correlation
    if not record.run_id:
        yield Discrepancy("run-missing", "The record has no run id.", missing=True)
    if seen.kubernetes and not seen.pod_uid:
        message = (
            "The task ran on Kubernetes with no pod UID. "
            "Set UBUNYE_POD_UID from metadata.uid with the downward API."
        )
        yield Discrepancy("pod-uid-missing", message, missing=True)
    if correlation and not correlation.release_id:
        why = text.line(seen.release_problem or "Pass --release to `ubunye-ci run`.", 600)
        yield Discrepancy("release-missing", f"The job had no release. {why}", missing=True)
    elif correlation and correlation.pack_id and not seen.pack_id:
        yield Discrepancy("pack-missing", "The code on the worker was not hashed.", missing=True)


def _against(record: RunRecord, release: Release) -> Iterator[Discrepancy]:
    seen, correlation = record.environment.observed, record.environment.correlation
    pack = release.packs.get(record.task_path)
    if claim := correlation or seen.deploy:
        if claim.release_id not in (None, release.release_id):
            ids = f"{short(claim.release_id)}, not {short(release.release_id)}"
            yield Discrepancy("other-release", f"The attempt ran release {ids}.")
        elif claim.deployment_id not in (None, release.deployment_id):
            ids = f"{short(claim.deployment_id)}, not {short(release.deployment_id)}"
            yield Discrepancy("other-deployment", f"The attempt ran deployment {ids}.")
        elif pack and correlation and claim.release_id and correlation.pack_id != pack.pack_id:
            message = "The correlation names a pack that its release does not hold."
            yield Discrepancy("correlation-mismatch", message)
        elif claim.deployment_id and record.profile:
            modes = release.modes_of(
                record.task_path, record.environment.identity.get("deploy_target")
            )
            if modes and record.profile.lower() not in map(str.lower, modes):
                ran = text.line(f"{record.profile}, but was deployed in {modes[0]}")
                yield Discrepancy("other-deployment", f"The attempt ran in mode {ran}.")
    if pack and seen.pack_id not in (None, pack.pack_id):
        files = text.line(", ".join(seen.differing), 1000)
        message = "The code on the worker differs from the released pack"
        yield Discrepancy("pack-differs", f"{message}: {files}." if files else f"{message}.")


def short(identifier: str | None) -> str:
    return text.line((identifier or "none").removeprefix("sha256:")[:12])


def _attempt(
    record: RunRecord, name: str, taken: str | None, found: str, problems: list[Discrepancy]
) -> JudgedAttempt:
    environment = record.environment
    mismatched = any(not problem.missing for problem in problems)
    return JudgedAttempt(
        task=record.task_path,
        correlation_id=environment.correlation.correlation_id if environment.correlation else None,
        verdict="mismatched" if mismatched else "incomplete" if problems else "correlated",
        problems=[problem.rule for problem in problems],
        correlation=environment.correlation,
        run_id=record.run_id,
        record=name,
        record_digest=taken,
        observed_pack_id=environment.observed.pack_id,
        pod_uid=environment.observed.pod_uid,
        status=record.status,
        error=record.error and text.lines(record.error),
        started_at=record.started_at.isoformat(timespec="microseconds"),
        ended_at=record.ended_at.isoformat(timespec="microseconds") if record.ended_at else None,
        seconds=record.duration_sec,
        dt=record.dt,
        identity={key: value for key, value in environment.identity.items() if value},
        run_url=environment.run_url,
        lineage=openlineage.run_of(record, found),
        lineage_parent=openlineage.parent_of(record),
        inputs=_data(record, "inputs"),
        outputs=_data(record, "outputs"),
    )


def _data(record: RunRecord, side: str) -> list[AttemptDataset]:
    pairs, listed = list(record.datasets(side)), []
    counts = Counter(step.name for step, _ in pairs)
    for step, dataset in pairs:
        namespace, name = openlineage.dataset_name(dataset, step.format, record)
        data = AttemptDataset(block=step.name, namespace=namespace, name=name)
        if counts[step.name] == 1:
            data.rows, data.columns = step.row_count, step.columns
            data.schema_hash, data.data_hash = step.schema_hash, step.data_hash
        listed.append(data)
    return listed
