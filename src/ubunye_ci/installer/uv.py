"""Getting the locked uv, and running it the way this machine's pip is set up."""

from __future__ import annotations

import functools
import os
import re
import subprocess
import sys
import sysconfig
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ubunye_ci.core.errors import Failure
from ubunye_ci.core.files import digest_of
from ubunye_ci.core.secrets import mask_logins, shortened
from ubunye_ci.installer import base_python, cache, lock_file, pip_settings

# A requirement's build script is other people's code, and the CI's inputs hold its token.
_WITHHELD = re.compile(r"UBUNYE_CI_INPUT_.*|VIRTUAL_ENV|PYTHON(PATH|HOME)|UV_(SYSTEM_)?PYTHON")


def run(command: Sequence[str], *arguments: str | Path, cwd: Path | None = None) -> None:
    with ThreadPoolExecutor() as aside:  # each starts pip, which takes a moment
        _pip()
        installing = aside.submit(program)
        options, variables = _settings()
    _call(
        [installing.result(), *command, "--quiet", "--no-config", *options, *arguments],
        variables,
        cwd,
    )


@functools.cache
def _settings() -> tuple[list[str], dict[str, str]]:
    options, variables = pip_settings.for_uv(pip_settings.read(_pip()))
    own = {name: value for name, value in os.environ.items() if name.startswith("UV_")}
    ours = {"UV_CACHE_DIR": str(cache.root() / "uv"), "UV_PYTHON_DOWNLOADS": "never"}
    ours["DIST_EXTRA_CONFIG"] = str(Path(__file__).with_name("setuptools.cfg"))
    return options, {"UV_NATIVE_TLS": "1", **ours, **variables, **own}


@functools.cache
def program() -> Path:
    lock = lock_file("installer")

    def install(folder: Path) -> None:
        quiet = ["--quiet", "--disable-pip-version-check", "--no-compile", "--no-deps"]
        variables = {"PIP_USER": "0", "PIP_REQUIRE_VIRTUALENV": "0"}
        _call([*_pip(), "install", *quiet, "--target", folder, "-r", lock], variables)

    key = digest_of([lock.read_text(), sysconfig.get_platform()])[-12:]
    return next(cache.built(f"uv-{key}", install).glob("*/uv.exe" if os.name == "nt" else "bin/uv"))


@functools.cache
def _pip() -> list[str]:
    # -I, or a pip.py in the checkout would run in its place, while the CI's token is still set.
    for python in dict.fromkeys([sys.executable, base_python()]):
        probe = "import importlib.util as u; raise SystemExit(not u.find_spec('pip'))"
        if subprocess.run([python, "-I", "-c", probe]).returncode == 0:
            return [python, "-I", "-m", "pip"]
    # Python's own copy of pip runs straight from its wheel.
    folders = [sysconfig.get_config_var("WHEEL_PKG_DIR"), sysconfig.get_path("stdlib")]
    for folder in filter(None, folders):
        for pattern in ("pip-*.whl", "ensurepip/_bundled/pip-*.whl"):
            for wheel in Path(folder).glob(pattern):
                return [base_python(), "-I", str(wheel / "pip")]
    raise Failure(f"{base_python()} has no pip. Install it (on Debian: apt install python3-pip).")


def _call(
    command: Sequence[str | Path], variables: Mapping[str, str], cwd: Path | None = None
) -> None:
    inherited = {k: v for k, v in os.environ.items() if not _WITHHELD.fullmatch(k)}
    done = subprocess.run(
        command,
        env={**inherited, **variables},
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode:
        said = shortened(mask_logins(done.stderr.strip()), -3000)
        raise Failure(
            "Could not install the Python packages. Check the requirements, and pip's index and "
            f"proxy settings. The installer said:\n{said}"
        )
