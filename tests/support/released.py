"""The released version, taken from this repository's history."""

import copy
import subprocess

import pytest
from support.tools import ROOT

from ubunye_ci.installer import cache, environments

COMMIT = "77263f22eca74706a9e3e64274844308629833cb"


def as_released(repo):
    """The same repository, in which `ci` starts the released bin/ubunye-ci."""
    git = ["git", "-C", ROOT]
    if subprocess.run([*git, "cat-file", "-e", COMMIT], capture_output=True).returncode:
        pytest.skip(f"commit {COMMIT[:7]} is not in this checkout's history")

    def unpack(folder):
        folder.mkdir(parents=True, exist_ok=True)
        archive = subprocess.check_output([*git, "archive", COMMIT, "bin", "src"])
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)

    released = copy.copy(repo)
    folder = cache.built(f"released-{COMMIT[:7]}", unpack)
    released.command = [environments.base_python(), folder / "bin/ubunye-ci"]
    return released
