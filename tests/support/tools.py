"""Programs and environments that tests check the product against."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from ubunye_ci.core.files import digest_of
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


def installed(wanted, install):
    name = f"runners-{digest_of(wanted)[-12:]}"
    folder = cache.root() / "tools" / name
    with cache.locked(name):
        if not (folder / "done").exists():
            shutil.rmtree(folder, ignore_errors=True)
            done = subprocess.run(install(folder), capture_output=True, text=True)
            if done.returncode:
                unavailable(f"Could not install {wanted}: {done.stderr[-2000:]}")
            (folder / "done").touch()
    return folder


def conda_environment(packages):
    def install(folder):
        conda = shutil.which("conda") if not shutil.which("micromamba") else None
        channel = ["--override-channels", "--channel", "conda-forge"]
        create = [conda or program("micromamba"), "create", "--quiet", "--yes"]
        return [*create, "--prefix", folder, *channel, *packages]

    return installed(packages, install)


def java_home(version):
    found = sorted(Path("/usr/lib/jvm").glob(f"*-{version}-*/bin/java"))
    return found[0].parents[1] if found else conda_environment([f"openjdk={version}"]) / "lib/jvm"


#: For a JVM that the product does not tune. A test ends long before Java's best compiler pays off.
BRIEF_JVM = dict.fromkeys(
    ("SPARK_SUBMIT_OPTS", "SPARK_DAEMON_JAVA_OPTS"), "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
)
