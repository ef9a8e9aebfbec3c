"""Joining the providers' answers into one identity."""

from __future__ import annotations

from pathlib import Path

from ubunye_ci.identity.model import FIELDS, RunIdentity, scalars
from ubunye_ci.identity.providers import guarded, job_parameters, providers
from ubunye_ci.identity.settings import JobSettings

_GIT = ("git_commit", "git_branch")


def collect_identity(
    settings: JobSettings | None = None, *, task_dir: str | Path | None = None
) -> RunIdentity:
    """The first provider on its platform owns the run; later ones add only commit and branch."""
    parameters = settings.parameters if settings else job_parameters()
    found: dict[str, str] = {}
    for provider in providers():
        with guarded(provider.name):
            answer = provider.identity(dict(parameters), Path(task_dir) if task_dir else None)
            known = {name: value for name, value in scalars(answer).items() if name in FIELDS}
            if "platform" not in found and known.keys() - _GIT:
                found = {"platform": provider.name, **known, **found}
            found = {**{name: known[name] for name in _GIT if name in known}, **found}
        if found.keys() >= {"platform", *_GIT}:
            break
    return RunIdentity(**found)
