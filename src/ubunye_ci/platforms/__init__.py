"""One package per CI: its facts come in; the log, outputs and comment go out."""

from __future__ import annotations

from ubunye_ci.platforms.base import Platform


def enter() -> Platform:
    """The platform of this process. Its tokens and output files leave the environment."""
    return Platform()
