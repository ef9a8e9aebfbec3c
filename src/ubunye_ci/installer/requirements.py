"""A project's own requirements: specifiers, requirement files and local packages."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ubunye_ci.core.errors import UsageError
from ubunye_ci.core.files import digest

_INCLUDE = re.compile(r"(?:-r|-c|--requirement|--constraint)[\s=]*(.+)")
_LOCAL = re.compile(r"(?:(?:-e|--editable)[\s=]*|[\w.-]+\s*@\s*)?(?:file:(?://)?)?([^\[;]+)")
# A comma also separates the bounds of one specifier, and extras within brackets.
_SEPARATOR = re.compile(r"\n|,(?=\s*[\w./-])(?![^\[\n]*\])")
_FILE_ENDINGS = (".txt", ".in", ".lock", "pyproject.toml")
_BUILD_OUTPUT = {"build", "dist", "node_modules", "__pycache__"}


def parse(entries: Iterable[str], folder: Path) -> list[str]:
    """One requirement per item, with those that name a file or folder made absolute."""
    found = []
    for entry in entries:
        for item in filter(None, map(str.strip, _SEPARATOR.split(entry))):
            item = include[1] if (include := _INCLUDE.fullmatch(item)) else item
            if "://" not in item and (item.endswith(_FILE_ENDINGS) or _is_path(item)):
                path = (folder / item).resolve()
                if not path.exists():
                    raise UsageError(
                        f"The requirements name '{item}', which is not in {folder}. "
                        "Give the path of a requirements file, or a specifier such as 'scipy>=1.13'."
                    )
                item = str(path)
            found.append(item)
    return found


def is_file(requirement: str) -> bool:
    """Whether the item is a file that lists requirements."""
    return requirement.endswith(_FILE_ENDINGS) and Path(requirement).is_absolute()


def local_files(requirements: Iterable[str], workdir: Path) -> list[Path]:
    """Every file whose content decides what the requirements install."""
    seen: dict[Path, None] = {}

    def visit(path: Path, listing: bool) -> None:
        if path.is_dir():
            seen.update(dict.fromkeys(_package_files(path)))
        elif path.is_file() and path not in seen:
            seen[path] = None
            for line in lines(path.read_bytes()) if listing else ():
                if include := _INCLUDE.fullmatch(line):
                    visit((path.parent / include[1]).resolve(), True)
                elif (local := _LOCAL.match(line)) and _is_path(local[1].strip()):
                    visit((workdir / local[1].strip()).resolve(), False)

    for requirement in requirements:
        if Path(requirement).is_absolute():
            visit(Path(requirement), is_file(requirement))
    return list(seen)


def lines(content: bytes) -> list[str]:
    """A requirements file without its comments and blank lines."""
    text = re.sub(r"(?m)(^|\s)#.*", "", content.decode("utf-8-sig", errors="replace"))
    return [line.strip() for line in text.splitlines() if line.strip()]


def fingerprint(requirements: list[str], workdir: Path) -> list[str]:
    """What tells one set of requirements from another, wherever the checkout lies."""
    named = [item for item in requirements if not Path(item).is_absolute()]
    return named + [digest(path.read_bytes()) for path in local_files(requirements, workdir)]


def _is_path(item: str) -> bool:
    return "://" not in item and (item.startswith((".", "/")) or item.endswith((".whl", ".tar.gz")))


def _package_files(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.is_dir() and not path.is_symlink():
            built = path.name in _BUILD_OUTPUT or path.suffix == ".egg-info"
            if not (built or path.name.startswith(".") or (path / "pyvenv.cfg").exists()):
                yield from _package_files(path)
        elif path.suffix in (".py", ".toml", ".cfg", ".sql"):
            yield path
