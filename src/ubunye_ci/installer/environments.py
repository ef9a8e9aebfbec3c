"""Virtual environments made from the lock files and a project's requirements."""

from __future__ import annotations

import importlib.util
import os
import re
import site
import sys
from collections.abc import Sequence
from pathlib import Path

from ubunye_ci.core.errors import Failure
from ubunye_ci.core.files import digest_of
from ubunye_ci.installer import base_python as base_python
from ubunye_ci.installer import cache
from ubunye_ci.installer import lock_file as lock_file
from ubunye_ci.installer import requirements as wanted

#: The module whose presence shows that an extra is installed.
MARKS = {"pandas": "pandas", "spark": "pyspark", "connect": "grpc", "diff": "duckdb", "s3": "s3fs"}


def is_private() -> bool:
    """Whether this process runs in an environment that bin/ubunye-ci made."""
    return Path(sys.prefix, "manifest.json").exists()


def python_of(environment: Path) -> Path:
    return environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def command(python: str | Path, module: str) -> list[str]:
    """The command line that runs one of our modules in an environment that lacks this package."""
    return [str(python), str(Path(__file__).with_name("start.py")), module]


def ensure(
    locks: Sequence[Path],
    requirements: Sequence[str] = (),
    workdir: Path | None = None,
    python: str | None = None,
) -> Path:
    """The environment that holds these packages. A requirement overrules a locked version."""
    python, workdir = python or base_python(), workdir or Path.cwd()
    name, pins = _name(locks, requirements, workdir, python), _pins(locks)

    def build(folder: Path) -> None:
        import shutil

        from ubunye_ci.installer import uv

        print(f"Setting up the environment {name}", file=sys.stderr, flush=True)
        uv.run(["venv"], "--no-project", "--python", python, folder)
        target = ["--python", str(python_of(folder))]
        (work := folder / "requirements").mkdir()
        chosen, names = work / "chosen.txt", work / "names.in"
        try:
            chosen.write_text("\n".join(dict.fromkeys(pins.splitlines())))
            items, cwd = wanted.copied(requirements, workdir, work / "copy")
            if items:
                # uv keeps the versions that its output file already holds wherever it can.
                plain = "\n".join(item for item in items if not wanted.is_file(item))
                names.write_text(re.sub(r"==\S+", "", pins) + plain, encoding="utf-8")
                files = filter(wanted.is_file, items)
                options = ["--emit-index-url", "--emit-find-links", "-o", str(chosen)]
                uv.run(["pip", "compile"], *target, *options, names, *files, cwd=cwd)
            uv.run(["pip", "install"], *target, "--no-deps", "--no-editable", "-r", chosen, cwd=cwd)
        finally:
            # They may name an index with its password, and this folder goes into CI caches.
            shutil.rmtree(work)

    return cache.built(name, build)


def found(locks: Sequence[Path], requirements: Sequence[str], workdir: Path) -> Path | None:
    """What `ensure` would give, if it has nothing to install."""
    return cache.found(_name(locks, requirements, workdir, base_python()))


def _name(locks: Sequence[Path], requirements: Sequence[str], workdir: Path, python: str) -> str:
    own = wanted.fingerprint(list(requirements), workdir)
    return "-".join([*(lock.stem for lock in locks), digest_of([python, _pins(locks), own])[-12:]])


def _pins(locks: Sequence[Path]) -> str:
    return "".join(lock.read_text() for lock in locks)


def activate(extra: str) -> None:
    """Make an extra importable in this process, installing it if the environment is ours."""
    if importlib.util.find_spec(MARKS[extra]):
        return
    if not is_private():
        raise missing(extra)
    folder = ensure([lock_file(extra)])
    site.addsitedir(str(next(folder.glob("[Ll]ib/**/site-packages"))))
    importlib.invalidate_caches()


def missing(extra: str) -> Failure:
    return Failure(
        f"{MARKS[extra]} is not installed in {sys.prefix}. Install ubunye-ci with its '{extra}' "
        "extra, or use bin/ubunye-ci, which installs what it needs."
    )
