"""What can be wrong between a record and a release."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ubunye_ci.evidence.release import Release
from ubunye_ci.records.record import RunRecord
from ubunye_ci.report import text


@dataclass(frozen=True)
class Problem:
    rule: str
    message: str
    #: Something was not observed. Anything else is a mismatch, which blocks under every policy.
    missing: bool = False


def short(identifier: str | None) -> str:
    return text.line((identifier or "none").removeprefix("sha256:")[:12])


def of_storage(taken: str | None, found: str) -> Iterator[Problem]:
    if taken is None:
        message = "The record has no digest: the attempt is unfinished, or the digest was lost."
        yield Problem("digest-missing", message, missing=True)
    elif taken != found:
        yield Problem("record-altered", "The record was changed after its digest was taken.")


def of_record(record: RunRecord, release: Release | None) -> Iterator[Problem]:
    yield from _observations(record)
    if release and record.task_path not in release.packs:
        yield Problem("task-not-released", "The release does not hold this task.")
    correlation = record.environment.correlation
    if not correlation:
        message = "The record has no correlation: no CI or orchestrator started the attempt."
        yield Problem("correlation-missing", message, missing=True)
    elif correlation.correlation_id != correlation.recomputed():
        message = "The correlation id does not recompute from its coordinates and ids."
        yield Problem("correlation-mismatch", message)
    elif correlation.task != record.task_path:
        yield Problem("correlation-mismatch", "The correlation is that of another task.")
    if release:
        yield from _against(record, release)


def _observations(record: RunRecord) -> Iterator[Problem]:
    seen, correlation = record.environment.observed, record.environment.correlation
    if not record.run_id:
        yield Problem("run-missing", "The record has no run id.", missing=True)
    if seen.kubernetes and not seen.pod_uid:
        message = (
            "The task ran on Kubernetes with no pod UID. "
            "Set UBUNYE_POD_UID from metadata.uid with the downward API."
        )
        yield Problem("pod-uid-missing", message, missing=True)
    if correlation and not correlation.release_id:
        why = text.line(seen.release_problem or "Pass --release to `ubunye-ci run`.", 600)
        yield Problem("release-missing", f"The job had no release. {why}", missing=True)
    elif correlation and correlation.pack_id and not seen.pack_id:
        yield Problem("pack-missing", "The code on the worker was not hashed.", missing=True)


def _against(record: RunRecord, release: Release) -> Iterator[Problem]:
    seen, correlation = record.environment.observed, record.environment.correlation
    pack = release.packs.get(record.task_path)
    if claim := correlation or seen.deploy:
        if claim.release_id not in (None, release.release_id):
            ids = f"{short(claim.release_id)}, not {short(release.release_id)}"
            yield Problem("other-release", f"The attempt ran release {ids}.")
        elif claim.deployment_id not in (None, release.deployment_id):
            ids = f"{short(claim.deployment_id)}, not {short(release.deployment_id)}"
            yield Problem("other-deployment", f"The attempt ran deployment {ids}.")
        elif pack and correlation and claim.release_id and correlation.pack_id != pack.pack_id:
            message = "The correlation names a pack that its release does not hold."
            yield Problem("correlation-mismatch", message)
        elif claim.deployment_id and record.profile:
            modes = release.modes_of(
                record.task_path, record.environment.identity.get("deploy_target")
            )
            if modes and record.profile.lower() not in map(str.lower, modes):
                ran = text.line(f"{record.profile}, but was deployed in {modes[0]}")
                yield Problem("other-deployment", f"The attempt ran in mode {ran}.")
    if pack and seen.pack_id not in (None, pack.pack_id):
        files = text.line(", ".join(seen.differing), 1000)
        message = "The code on the worker differs from the released pack"
        yield Problem("pack-differs", f"{message}: {files}." if files else f"{message}.")
