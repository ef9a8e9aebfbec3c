"""What `run` notes about each attempt, so that it can later be joined to a release."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from ubunye_ci.core import git
from ubunye_ci.core.errors import Failure
from ubunye_ci.core.files import digest_of, portable
from ubunye_ci.core.findings import Finding
from ubunye_ci.core.secrets import Redactor
from ubunye_ci.evidence import projections
from ubunye_ci.evidence.release import Pack, Release, build, file_digest, read
from ubunye_ci.evidence.verify import Verifier
from ubunye_ci.identity import attempt_key
from ubunye_ci.identity.model import Position
from ubunye_ci.project import dataset_names
from ubunye_ci.project.discovery import CONFIG
from ubunye_ci.project.loading import Project
from ubunye_ci.project.packs import DeployedCode, Packs
from ubunye_ci.project.tasks import Task
from ubunye_ci.records.record import Correlation, Deploy, Observed, parse

_LISTED, _COLLECTOR_SECONDS = 20, 3


class Observer:
    """One per call. Nothing that it meets stops a run: `findings` are warnings."""

    def __init__(self, release: Path | None) -> None:
        self.findings: list[Finding] = []
        self._release: Release | None = None
        self._problem: str | None = None
        self._given = release is not None
        self._digests: dict[str, str | None] = {}
        self._file, self._code, self._changed = release, cache(DeployedCode), cache(git.uncommitted)
        if release:
            try:
                self._release = read(release)
            except Failure as failure:
                self._without_release(str(failure))

    @property
    def release_id(self) -> str | None:
        """On a CI with no release file, it is known after the first `environment`."""
        return self._release.release_id if self._release else None

    def identity(self, found: dict[str, Any]) -> dict[str, Any]:
        """The identity, with the release's commit and branch where the worker knows no commit."""
        if not (self._given and self._release) or found.get("git_commit"):
            return found
        made = {**self._release.identity, "git_commit": self._release.git_commit}
        return {
            **{key: made[key] for key in ("git_commit", "git_branch") if made.get(key)},
            **found,
        }

    def environment(self, project: Project, task: Task) -> dict[str, Any]:
        """The keys to add to the record's `environment`. Call it before the task starts."""
        position = self._position
        if position and position.is_ci and not (self._release or self._problem):
            try:
                self._release = build(project, Packs(project))
            except Failure as failure:
                self._without_release(str(failure))
        known = self._release
        pack = known.packs.get(task.id) if known else None
        seen = self._observe(task, pack)
        seen.uncommitted = self._uncommitted(project, task, pack)
        found: dict[str, Any] = {
            "observed": seen.model_dump(exclude_defaults=True),
            "places": dataset_names.of_task(task, project.root),
        }
        if position:
            # Each date of a backfill is an attempt of its own.
            date = {"dt": str(task.variables["dt"])} if task.variables["dt"] else {}
            correlation = Correlation(
                correlation_id="",
                task=task.id,
                platform=position.platform,
                coordinates={**self._coordinates, **date},
                pack_id=pack.pack_id if pack else None,
                release_id=self.release_id,
                deployment_id=known.deployment_id if known else None,
            )
            correlation.correlation_id = correlation.recomputed()
            found["correlation"] = correlation.model_dump()
            if position.url:
                found["run_url"] = position.url
        return found

    def conclude(
        self, records: Sequence[Mapping[str, str]], out: Path | None, redactor: Redactor
    ) -> list[Finding]:
        """Write and send the evidence of the call's own records, each as its two files. Gives warnings only."""
        join = Verifier(self._release, "advisory", limit=len(records))
        for record in records:
            (name, text), (_, digest) = record.items()
            if stored := parse(portable(f"records/{name}"), text.encode(), digest.encode()):
                join.add(stored)
        evidence = join.evidence(redactor)
        found = projections.send(evidence, redactor, _COLLECTOR_SECONDS)
        try:
            if out:
                projections.write(evidence, out / "evidence", redactor)
        except OSError as error:
            message = f"The evidence could not be written: {error.strerror}."
            return [*found, Finding.of("evidence-unwritten", message)]
        return found

    @cached_property
    def _position(self) -> Position | None:
        return attempt_key.position()

    @cached_property
    def _coordinates(self) -> dict[str, str]:
        """Masked before they are hashed, as a matrix job's name holds its variables' values."""
        assert self._position
        redactor = Redactor()
        redactor.register_secrets(dict(os.environ))
        return dict(redactor.data({**self._position.run, **self._position.retry}))

    def _without_release(self, problem: str) -> None:
        self._problem = problem
        message = f"The attempts cannot be tied to a release. {problem}"
        self._warn(Finding.of("release-unread", message))

    def _warn(self, finding: Finding) -> None:
        if finding not in self.findings:
            self.findings.append(finding)

    def _observe(self, task: Task, pack: Pack | None) -> Observed:
        seen = Observed(
            pack_id=pack.pack_id if pack else None,
            kubernetes=bool(os.environ.get("KUBERNETES_SERVICE_HOST")),
            pod_uid=os.environ.get("UBUNYE_POD_UID", "").strip() or None,
            release_problem=self._problem,
            lineage_parent=os.environ.get("OPENLINEAGE_PARENT_ID") or None,
        )
        if not (self._given and (given := self._release)):
            return seen
        file, workdir = Path(os.path.abspath(self._file or "")), task.request.workdir
        seen.release_file = str(file.relative_to(workdir) if file.is_relative_to(workdir) else file)
        seen.deploy = Deploy(
            release_id=given.release_id,
            deployment_id=given.deployment_id,
            git_commit=given.git_commit,
            run_by=given.identity.get("run_by"),
            run_url=given.run_url,
        )
        if not pack:
            message = "The release that this job was given does not hold the task. Export again."
            self._warn(task.finding("task-not-released", message, severity="warning"))
            return seen
        files = self._files(task, pack)
        seen.pack_id = digest_of(files)
        seen.differing = [n for n in sorted(files) if files[n] != pack.files.get(n, "")][:_LISTED]
        if seen.differing:
            message = (
                f"These files are not as released: {', '.join(seen.differing)}. "
                "Deploy the code and release.json from the same commit."
            )
            self._warn(task.finding("pack-differs", message, severity="warning"))
        return seen

    def _uncommitted(self, project: Project, task: Task, pack: Pack | None) -> bool:
        if pack and self._release:
            return not pack.files.keys().isdisjoint(self._release.uncommitted)
        root, folder = project.root.resolve(), task.folder.resolve()
        if not (changed := self._changed(root)):
            return False
        used = self._code(task.request.workdir, root).files(task, [str(folder / CONFIG)])
        return any(Path(os.path.relpath(path, root)).as_posix() in changed for path in used)

    def _files(self, task: Task, pack: Pack) -> dict[str, str | None]:
        """The pack's files as they are here, with the code and settings that would now join it."""
        folder = task.folder.resolve()
        # From the task's folder, since the repository's root may have another name here.
        root = Path(os.path.normpath(folder / os.path.relpath(".", pack.path)))
        paths = {name: os.path.normpath(root / name) for name in pack.files}
        used = self._code(task.request.workdir, root).files(task, paths.values())
        if added := used - {*paths.values()}:
            released = set(map(_past_links, paths.values()))
            paths |= {
                Path(os.path.relpath(path, root)).as_posix(): path
                for path in added
                if _past_links(path) not in released
            }
        return {name: self._digest(path) for name, path in paths.items()}

    def _digest(self, path: str) -> str | None:
        if path not in self._digests:
            try:
                self._digests[path] = file_digest(path) if os.path.isfile(path) else None
            except OSError:
                self._digests[path] = None
        return self._digests[path]


def _past_links(path: str) -> Path:
    """One name for a file that is also reached through a linked folder."""
    return Path(path).parent.resolve() / os.path.basename(path)
