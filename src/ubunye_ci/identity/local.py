"""A person's own machine, or any place that no other provider knows."""

from __future__ import annotations

import getpass
import socket
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ubunye_ci.core import git


class Local:
    name = "local"
    priority = 90

    def parameters(self) -> dict[str, str]:
        return {}

    def identity(self, parameters: Mapping[str, str], task_dir: Path | None) -> dict[str, str]:
        found = {"platform": "local", "workspace": socket.gethostname()}
        with suppress(KeyError, OSError, ImportError):  # a container's user may have no name
            found["run_by"] = getpass.getuser()
        return {**found, **git.head(git.find_root(Path(task_dir or ".").resolve()))}
