"""Whichever CI `platforms` finds."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from ubunye_ci import platforms
from ubunye_ci.core import git
from ubunye_ci.identity.model import FIELDS, scalars


class Ci:
    name = "ci"
    priority = 20

    def parameters(self) -> dict[str, str]:
        return {}

    def identity(self, parameters: Mapping[str, str], task_dir: Path | None) -> dict[str, str]:
        facts = platforms.read_facts()
        found = scalars({name: getattr(facts, name) for name in FIELDS})
        # The variables describe the event, but a workflow may check out any commit.
        root = (
            git.find_root(Path(task_dir).resolve()) if task_dir and facts.workspace_folder else None
        )
        if (
            root
            and facts.workspace_folder
            and root.is_relative_to(facts.workspace_folder.resolve())
        ):
            found |= scalars({"git_commit": git.head(root).get("git_commit")})
        return found
