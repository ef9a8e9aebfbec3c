"""GitHub Actions' variables and event payload."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from ubunye_ci.core.files import digest_of
from ubunye_ci.platforms.base import Base, CiFacts
from ubunye_ci.platforms.variables import Variables, branch, commit


class Event:
    """The payload of the event. Any part of it may be absent or null."""

    def __init__(self, path: Path | None) -> None:
        try:
            self._payload = json.loads(path.read_bytes()) if path else {}
        except (OSError, ValueError):
            self._payload = {}

    def get(self, dotted: str) -> Any:
        node = self._payload
        for key in dotted.split("."):
            node = node.get(key) if isinstance(node, dict) else None
        return node


def read(env: Variables) -> CiFacts | None:
    if not env.flag("GITHUB_ACTIONS"):
        return None
    event, name = Event(env.path("GITHUB_EVENT_PATH")), env.text("GITHUB_EVENT_NAME")
    repository, run = env.text("GITHUB_REPOSITORY"), env.text("GITHUB_RUN_ID")
    server = env.text("GITHUB_SERVER_URL") or "https://github.com"
    named = env.text("GITHUB_REF_NAME") if env.text("GITHUB_REF_TYPE") != "tag" else None
    return CiFacts(
        platform="github-actions",
        workspace=repository,
        job_id=env.text("GITHUB_WORKFLOW"),
        job_run_id=run,
        task_key=env.text("GITHUB_JOB"),
        run_by=env.text("GITHUB_ACTOR"),
        git_commit=env.commit("GITHUB_SHA"),
        git_branch=branch(env.text("GITHUB_HEAD_REF", "GITHUB_REF") or named),
        attempt=env.number("GITHUB_RUN_ATTEMPT"),
        attempt_key=env.text("GITHUB_RUN_ATTEMPT"),
        leg=_leg(env.text("UBUNYE_CI_LEG")),
        use=env.text("GITHUB_ACTION"),
        run_url=f"{server}/{repository}/actions/runs/{run}" if repository and run else None,
        workspace_folder=env.path("GITHUB_WORKSPACE"),
        event=name,
        base=_base(env, event, name),
        default_branch=event.get("repository.default_branch"),
        head_commit=commit(event.get("pull_request.head.sha") or event.get("merge_group.head_sha")),
        pull_request=event.get("pull_request.number") or event.get("number"),
        privileged_fork=_privileged_fork(event, name, repository),
    )


def _leg(passed: str | None) -> str | None:
    """GitHub has no variable for a matrix's leg, so the action passes its index or its values."""
    if passed is None or passed in ("null", "{}"):
        return None
    return digest_of(passed)[-8:] if passed.startswith("{") else passed


def _base(env: Variables, event: Event, name: str | None) -> Base:
    if event.get("merge_group"):
        return Base(
            commit(event.get("merge_group.base_sha")), branch(event.get("merge_group.base_ref"))
        )
    if target := event.get("pull_request.base.ref") or env.text("GITHUB_BASE_REF"):
        merged = name != "pull_request_target"
        return Base(commit(event.get("pull_request.base.sha")), target, merged=merged)
    if start := commit(event.get("pull_request.base.sha")):
        return Base(start)
    if name == "push" and (start := commit(event.get("before"))):
        return Base(start, pushed=True)
    return Base()


def _privileged_fork(event: Event, name: str | None, repository: str | None) -> bool:
    origins = {
        "pull_request_target": "pull_request.head.repo.full_name",
        "workflow_run": "workflow_run.head_repository.full_name",
    }
    if name not in origins:
        return False
    # A fork that has been deleted has no name, and is still a fork.
    return str(event.get(origins[name])).lower() != (repository or "").lower()
