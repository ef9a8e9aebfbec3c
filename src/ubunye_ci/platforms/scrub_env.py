"""Keeping the CI's tokens, our inputs and the runner's files from everything we start."""

from __future__ import annotations

import os
import sys

from ubunye_ci.platforms.inputs import PREFIX
from ubunye_ci.platforms.variables import is_unset

TOKENS = (
    f"{PREFIX}TOKEN",
    "UBUNYE_CI_TOKEN",
    "GITHUB_TOKEN",
    "GH_TOKEN",
    "ACTIONS_RUNTIME_TOKEN",
    "GITLAB_TOKEN",
    "CI_JOB_TOKEN",
    "SYSTEM_ACCESSTOKEN",
)
# Whoever writes to one of these files sets outputs, variables or PATH for the steps that follow.
_FILES = (
    "GITHUB_OUTPUT",
    "GITHUB_ENV",
    "GITHUB_PATH",
    "GITHUB_STEP_SUMMARY",
    "GITHUB_STATE",
    "GITLAB_ENV",
)
# A token in a package index's address was put there for the installer. Without the address,
# a private package's name would be looked up on the public index.
_INSTALLER = ("PIP_", "UV_")


def scrub_env(in_ci: bool) -> list[str]:
    """Take them out of the environment, with every copy of a token. Returns the tokens."""
    names = TOKENS if in_ci else TOKENS[:1]
    tokens = [value.strip() for name in names if not is_unset(value := os.getenv(name, ""))]
    for name, value in list(os.environ.items()):
        copy = any(token in value if len(token) >= 16 else token == value for token in tokens)
        if name in names or (copy and not name.startswith(_INSTALLER)):
            _erase(name)
        elif name in _FILES or name.startswith(PREFIX):
            del os.environ[name]
    return list(dict.fromkeys(tokens))


def _erase(name: str) -> None:
    """Linux shows the environment that a process began with to its children, under /proc."""
    if sys.platform == "linux":
        import ctypes

        getenv = ctypes.CDLL(None).getenv
        getenv.restype = ctypes.c_void_p
        if address := getenv(os.fsencode(name)):
            ctypes.memset(address, ord("*"), len(ctypes.string_at(address)))
    del os.environ[name]
