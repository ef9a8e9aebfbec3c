"""The local runners and linters, installed into the cache on first use, and a job's environment."""

import functools
import os
import shutil
import subprocess
from pathlib import Path

from support.tools import ROOT, conda_environment, installed, program

from ubunye_ci.installer import cache, environments

PROGRAMS = ["act=0.2.87", "actionlint=1.7.12", "shellcheck=0.11.0", "rsync=3.4.4", "zstd=1.5.7"]
LIBRARIES = [
    "gitlab-ci-local@4.73.0",
    "azure-pipelines-task-lib@5.281.0",
    "tfx-cli@0.23.1",
    # The releases of GitHub's libraries that act's artifact and cache servers understand.
    "@actions/artifact@2.3.2",
    "@actions/cache@4.1.0",
    "@actions/core@1.11.1",
    "@actions/glob@0.5.0",
    "@azure/storage-blob@12.17.0",
    "minimatch@3.1.5",
]


@functools.cache
def conda_program(name):
    return conda_environment(PROGRAMS) / "bin" / name


@functools.cache
def node_modules():
    def install(folder):
        quiet = ["--no-package-lock", "--no-audit", "--no-fund", "--ignore-scripts"]
        return [program("npm"), "install", "--prefix", folder, *quiet, *LIBRARIES]

    return installed(LIBRARIES, install) / "node_modules"


def job_environment(folder, *programs):
    """A fresh home, this machine's pip settings and cache, and none of the test environment."""
    for name in ("bin", "home", "tmp"):
        (folder / name).mkdir(parents=True)
    links = {"python3": environments.base_python(), **{n: conda_program(n) for n in programs}}
    for name, target in links.items():
        (folder / "bin" / name).symlink_to(target)
    kept = ("PIP_", "UV_", "SSL_", "JAVA_HOME", "HTTP_PROXY", "HTTPS_PROXY", "REQUESTS_CA")
    return {
        **{name: value for name, value in os.environ.items() if name.upper().startswith(kept)},
        "PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "HOME": str(folder / "home"),
        "TMPDIR": str(folder / "tmp"),
        "XDG_CONFIG_HOME": os.environ.get("XDG_CONFIG_HOME", str(Path.home() / ".config")),
        "UBUNYE_CI_CACHE": str(cache.root()),
        "UV_CACHE_DIR": str(cache.root() / "uv"),
        "NODE_PATH": str(node_modules()),
        "NO_PROXY": "127.0.0.1",
        "LANG": "C.UTF-8",
        "SPARK_LOCAL_IP": "127.0.0.1",
        "GIT_CONFIG_GLOBAL": str(folder / "home/.gitconfig"),
        "GIT_PAGER": "cat",
    }


def snapshot(target):
    """A copy of what users get of this project, uncommitted edits included."""
    for name in ("bin", "src", "gitlab", "templates", "azure-pipelines"):
        shutil.copytree(ROOT / name, target / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "action.yml", target)
    return target


def published(target):
    """That copy as a git repository, tagged v1."""
    git = [
        "git",
        "-C",
        snapshot(target),
        "-c",
        "user.name=Example",
        "-c",
        "user.email=a@example.com",
    ]
    for step in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "Release"], ["tag", "v1"]):
        subprocess.run([*git, *step], check=True, capture_output=True)
    return target
