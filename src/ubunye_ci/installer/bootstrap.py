"""What bin/ubunye-ci does: set up the command's own environment, then become the command."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from ubunye_ci.core.errors import CANCELLED, Failure
from ubunye_ci.installer import environments


def main() -> NoReturn:
    try:
        environment = environments.ensure([environments.lock_file("base")])
    except Failure as failure:
        sys.exit(f"error: {failure}")
    except KeyboardInterrupt:
        sys.exit(f"error: {CANCELLED}")
    python, *start = environments.command(environments.python_of(environment), "ubunye_ci")
    # -I keeps the caller's PYTHONPATH and user packages out of the command; tasks still get them.
    become([python, "-I", "-X", "utf8", *start, *sys.argv[1:]])


def become(command: Sequence[str]) -> NoReturn:
    """Replace this process, so that a runner's cancel signal reaches the command itself."""
    if os.name == "nt":
        import subprocess

        sys.exit(subprocess.call(command))
    os.execv(command[0], list(command))
