"""One package per CI: its facts come in; the log, outputs and comment go out."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable

from ubunye_ci.platforms import inputs, other
from ubunye_ci.platforms.azure import facts as azure
from ubunye_ci.platforms.azure.runner import Azure
from ubunye_ci.platforms.base import CiFacts, Platform
from ubunye_ci.platforms.github import facts as github
from ubunye_ci.platforms.github.runner import GitHub
from ubunye_ci.platforms.gitlab import facts as gitlab
from ubunye_ci.platforms.gitlab.runner import GitLab
from ubunye_ci.platforms.scrub_env import scrub_env
from ubunye_ci.platforms.variables import Variables

_RUNNERS: dict[str | None, Callable[[CiFacts, Variables], Platform]] = {
    "github-actions": GitHub,
    "gitlab-ci": GitLab,
    "azure-pipelines": Azure,
}


def read_facts() -> CiFacts:
    """What the environment says of the CI. Unlike `enter`, this changes nothing."""
    env = Variables(os.environ)
    return github.read(env) or gitlab.read(env) or azure.read(env) or other.read(env) or CiFacts()


@functools.cache
def enter() -> Platform:
    """The platform of this process. Its tokens and output files leave the environment."""
    facts = read_facts()
    runner = _RUNNERS.get(facts.platform)
    platform = runner(facts, Variables(os.environ)) if runner else Platform(facts)
    platform.inputs = inputs.given(os.environ)
    platform.secrets = scrub_env(in_ci=facts.platform is not None)
    return platform


def is_entered() -> bool:
    return bool(enter.cache_info().currsize)
