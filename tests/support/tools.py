"""Programs and environments that tests check the product against."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from ubunye_ci.installer import cache, environments

ROOT = Path(__file__).resolve().parents[2]


def unavailable(reason):
    """Skip on a contributor's machine; fail in CI, where nothing may go untested."""
    (pytest.fail if os.environ.get("TESTS_REQUIRE_TOOLS") else pytest.skip)(reason)


def program(name):
    return shutil.which(name) or unavailable(f"{name} is not installed")


def debian_package(name):
    """Install a package that a test needs, where this user may."""
    if os.geteuid() != 0 or not shutil.which("apt-get"):
        unavailable(f"the Debian package {name} is not installed")
    with cache.locked("apt"):
        apt = ["apt-get", "-qq", "-o", "DPkg::Lock::Timeout=300"]
        subprocess.run([*apt, "update"], check=True)
        subprocess.run([*apt, "install", "-y", "--no-install-recommends", name], check=True)


def oracle(name):
    """The bin folder of the environment locked in tests/oracles/NAME.txt, built on first use."""
    lock = ROOT / "tests/oracles" / f"{name}.txt"
    return environments.python_of(environments.ensure([lock])).parent
