"""Posting, from a trusted workflow, the comments that a fork's own run was not allowed to.

The artifacts come from the fork's code. So the pull request, the commit and the link are taken
from the event, and the comment is rendered here, from the report, with all its text made inert.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path

from ubunye_ci.core.errors import Failure, UsageError
from ubunye_ci.platforms import comments
from ubunye_ci.platforms.api import with_retries
from ubunye_ci.platforms.base import Platform
from ubunye_ci.platforms.github.facts import Event
from ubunye_ci.platforms.github.runner import GitHub
from ubunye_ci.platforms.hosted import UNPOSTED
from ubunye_ci.report.model import Report

MAX_COMMENTS, MAX_BYTES = 20, 64 * 2**20


def relay(platform: Platform, folders: Sequence[Path]) -> None:
    if not isinstance(platform, GitHub) or platform.facts.event != "workflow_run":
        raise UsageError(
            "comment runs in a GitHub workflow that starts on workflow_run; "
            "copy workflows/github/fork-comment.yml. check posts its own comment."
        )
    waiting = sorted({file.parent for folder in folders for file in folder.rglob(UNPOSTED)})
    if not waiting:
        return platform.line("No result is waiting for a comment.")
    if len(waiting) > MAX_COMMENTS:
        raise Failure(f"The run left {len(waiting)} comments; at most {MAX_COMMENTS} are posted.")
    run = Event(platform.env.path("GITHUB_EVENT_PATH"))
    commit = run.get("workflow_run.head_sha")
    order = comments.order(run.get("workflow_run.id"), run.get("workflow_run.run_attempt"))
    try:
        numbers = _pull_requests(platform, run)
        if not numbers:
            platform.line(f"No open pull request ends in {commit} any more.")
        for folder in waiting:
            report, key = _read(folder)
            report.head_commit, report.run_url = commit, run.get("workflow_run.html_url")
            # A key of our own making, so that a fork cannot aim at another workflow's comment.
            key = comments.key("relay", run.get("workflow_run.path"), key)
            for thread in map(platform.thread, numbers):
                platform.line(comments.post(thread, report, key, order, report.run_url))
    except Failure as failure:
        raise Failure(f"Could not comment on the pull request: {failure}") from None
    return None


def _pull_requests(platform: GitHub, run: Event) -> list[int]:
    """The event lists no pull request when it comes from a fork."""
    api, commit = platform.api(), run.get("workflow_run.head_sha")
    owner = str(run.get("workflow_run.head_repository.full_name")).partition("/")[0]
    head = f"{owner}:{run.get('workflow_run.head_branch')}"
    path = f"repos/{platform.facts.workspace}/pulls"
    return with_retries(
        lambda: [
            pull["number"]
            for pull in api.pages(path, state="open", head=head)
            if pull["head"]["sha"] == commit
        ]
    )


def _read(folder: Path) -> tuple[Report, str]:
    files = [folder / "report.json", folder / UNPOSTED]
    try:
        if any(file.is_symlink() or file.stat().st_size > MAX_BYTES for file in files):
            raise Failure(f"{folder} holds a link, or a report over {MAX_BYTES >> 20} MiB.")
        report = Report.model_validate_json(files[0].read_bytes())
        return report, str(json.loads(files[1].read_bytes())["key"])
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        raise Failure(f"{folder} is not a result folder that this version can read.") from None
