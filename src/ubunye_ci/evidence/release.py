"""A release: every task's pack, named by content. With exported files, it is a deployment."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from ubunye_ci import platforms
from ubunye_ci.core import git
from ubunye_ci.core.documents import Document, first_fault
from ubunye_ci.core.errors import Failure, UsageError
from ubunye_ci.core.files import digest_of
from ubunye_ci.identity import collect_identity
from ubunye_ci.installer import requirements
from ubunye_ci.project import settings
from ubunye_ci.project.loading import Project
from ubunye_ci.project.packs import Packs
from ubunye_ci.project.tasks import Task

MAX_BYTES = 64 * 2**20
_CHUNK = 2**20


class Pack(Document):
    pack_id: str = Field(description="The digest of `files`.")
    path: str = Field(description="The task's folder, relative to the repository.")
    files: dict[str, str] = Field(description="Each file's digest, by its path in the repository.")


class Release(Document):
    """What was reviewed and shipped. The ids come from content alone."""

    format: Literal["ubunye.release.v1"] = Field(default="ubunye.release.v1", alias="schema")
    release_id: str = Field(description="The digest of every task's pack_id.")
    deployment_id: str | None = Field(
        default=None, description="The digest of release_id, target, mode, exports and any modes."
    )
    target: str | None = None
    mode: str | None = None
    modes: dict[str, dict[str, str]] = Field(
        default={},
        description="Where `mode` is not every job's: by task, then by deploy target or ''.",
    )
    git_commit: str | None = None
    uncommitted: list[str] = Field(
        default=[], description="The packs' files that are not as git_commit has them."
    )
    identity: dict[str, str] = Field(default={}, description="The job and person that made it.")
    run_url: str | None = None
    exports: dict[str, str] = Field(default={}, description="Each exported file's digest.")
    packs: dict[str, Pack] = Field(description="By task id.")

    def deployed(
        self,
        target: str,
        mode: str,
        files: Mapping[str, bytes],
        modes: Mapping[str, dict[str, str]] | None = None,
    ) -> Release:
        exports = {name: _digest(iter([files[name]])) for name in sorted(files)}
        made = self.model_copy(update={"target": target, "mode": mode, "exports": exports})
        if modes and any(set(own.values()) != {mode} for own in modes.values()):
            made.modes = dict(sorted(modes.items()))
        made.deployment_id = made._deployment_id()
        return made

    def modes_of(self, task: str, deploy_target: str | None) -> list[str]:
        """The modes in which the deployment runs the task."""
        if own := self.modes.get(task):
            by_target = {name.lower(): mode for name, mode in own.items()}
            return [by_target.get((deploy_target or "").lower()) or by_target.get("", "")]
        return [self.mode, *self.mode.split(",")] if self.mode else []

    def text(self) -> str:
        # Unlike pydantic's encoder, this one keeps a file name that is not UTF-8.
        return json.dumps(self.model_dump(), indent=2) + "\n"

    def forged(self) -> list[str]:
        """The ids that do not recompute from what the file lists."""
        wrong = [
            f"pack_id of {task}"
            for task, pack in self.packs.items()
            if pack.pack_id != digest_of(pack.files)
        ]
        if self.release_id != _release_id(self.packs):
            wrong.append("release_id")
        if self.deployment_id != self._deployment_id():
            wrong.append("deployment_id")
        return wrong

    def _deployment_id(self) -> str | None:
        if self.target is None:
            return None
        modes = [self.modes] if self.modes else []
        return digest_of([self.release_id, self.target, self.mode, self.exports, *modes])


def build(project: Project, packs: Packs) -> Release:
    """The release of every task in the project, whatever was selected."""

    @cache
    def hashed(name: str) -> str:
        try:
            return file_digest(os.path.join(project.root, name))
        except OSError as error:
            raise Failure(
                f"{name} is part of a task but cannot be read: {error.strerror}."
            ) from error

    @cache
    def required(entry: str, folder: Path) -> list[str]:
        # A missing file is reported by the task that runs with it.
        with suppress(UsageError):
            named = requirements.parse([entry], folder)
            found = requirements.local_files(named, project.request.workdir)
            return [project.relative(path) for path in found]
        return []

    built = {}
    for name, task in sorted(project.tasks.items()):
        names, file = set(packs.files(task)), task.settings_file
        if file.document:
            names.add(project.relative(file.folder / settings.NAME))
        names.update(path for entry in _requirements(task) for path in required(entry, file.folder))
        files = {path: hashed(path) for path in sorted(names)}
        folder = project.relative(task.folder.resolve())
        built[name] = Pack(pack_id=digest_of(files), path=folder, files=files)
    first = next((task.folder for task in project.tasks.values()), project.root)
    identity = collect_identity(task_dir=first).as_dict()
    changed = git.uncommitted(project.root) if identity.get("git_commit") else set()
    return Release(
        uncommitted=sorted({n for pack in built.values() for n in pack.files if n in changed}),
        release_id=_release_id(built),
        git_commit=identity.get("git_commit"),
        identity=identity,
        run_url=platforms.read_facts().run_url,
        packs=built,
    )


def read(path: Path) -> Release:
    remedy = "Use the exports/release.json that `ubunye-ci export` wrote."
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise Failure(f"{path} cannot be read: {error.strerror}. {remedy}") from error
    if len(content) > MAX_BYTES:
        raise Failure(f"{path} is over {MAX_BYTES >> 20} MiB, the limit for a release. {remedy}")
    try:
        return Release.model_validate(json.loads(content))
    except ValidationError as error:
        raise Failure(f"{path} is not a release: {first_fault(error)}. {remedy}") from error
    except (ValueError, RecursionError) as error:
        raise Failure(f"{path} is not valid JSON: {error}. {remedy}") from error


def file_digest(path: str) -> str:
    with open(path, "rb") as file:
        return _digest(iter(lambda: file.read(_CHUNK), b""))


def _digest(chunks: Iterator[bytes]) -> str:
    """Text is hashed with LF line ends, since git may check it out with either kind."""
    chunk = next(chunks, b"")
    is_text, hasher = b"\0" not in chunk[:8000], hashlib.sha256()  # git's own test for text
    while chunk:
        following = next(chunks, b"")
        if is_text and chunk.endswith(b"\r") and following.startswith(b"\n"):
            chunk = chunk[:-1]
        hasher.update(chunk.replace(b"\r\n", b"\n") if is_text else chunk)
        chunk = following
    return f"sha256:{hasher.hexdigest()}"


def _release_id(packs: Mapping[str, Pack]) -> str:
    return digest_of({task: pack.pack_id for task, pack in packs.items()})


def _requirements(task: Task) -> Iterator[str]:
    """Those of every deploy target, so that one release id serves them all."""
    values = task.settings_file.values
    for layer in (values, *values.deploy_targets.values()):
        yield from layer.requirements
        for glob, own in layer.tasks.items():
            if own.requirements and settings.matches(glob, task.id):
                yield from own.requirements
