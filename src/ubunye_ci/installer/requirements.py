"""A project's own requirements: specifiers, requirement files and local packages."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from ubunye_ci.core.errors import UsageError
from ubunye_ci.core.files import RESULT_MARK, digest

_INCLUDE = re.compile(r"(?:-r|-c|--requirement|--constraint)[\s=]*(.+)")
_LOCAL = re.compile(
    r"(?:(?:-e|--editable)[\s=]*)?(?:[\w.-]+\s*(?P<extras>\[.*?\])?\s*@\s*)?"
    r"(?P<url>file:(?://(?:localhost)?)?)?(?P<path>(?:[^\s\[;#]|\s+(?![\s\[;#\\-]))+)"
    r"(?:#[^\s\[;]*)?(?P<rest>.*)"
)
# A package's own dependencies on folders, in its pyproject.toml.
_IN_TOML = re.compile(rb"""(?:@\s*(?=file:)|[{,]\s*path\s*=\s*["'])([^"']+)""")
# A comma also separates the bounds of one specifier, and extras within brackets.
_SEPARATOR = re.compile(r"\n|,(?=\s*[\w./-])(?![^\[\n]*\])")
_LISTINGS = (".txt", ".in", ".lock")
_FILE_ENDINGS = (*_LISTINGS, "pyproject.toml")
_CODE = (".py", ".toml", ".cfg", ".sql", ".in")
# By its path in a package: what tools leave there, and credentials.
_NOT_SOURCE = re.compile(
    r"build|dist|\..*|(.*/)?(node_modules|__pycache__|\.git|\.env|\.DS_Store|\.ubunye.*"
    r"|\.\w*(cache|checkpoints)|.*(\.egg-info|\.pyc|\.swp|~))"
)


def parse(entries: Iterable[str], folder: Path) -> list[str]:
    """One requirement per item, with those that name a file or folder made absolute."""
    found = []
    for entry in entries:
        for item in filter(None, map(str.strip, _SEPARATOR.split(entry))):
            item = include[1] if (include := _INCLUDE.fullmatch(item)) else item
            if named := local(item, folder):
                if not named[0].exists():
                    raise UsageError(
                        f"The requirements name '{item}', which is not in {folder}. "
                        "Give the path of a requirements file, or a specifier such as 'scipy>=1.13'."
                    )
                item = f"{named[0]}{named[1]}"
            found.append(item)
    return found


def local(item: str, folder: Path) -> tuple[Path, str] | None:
    """The file or folder that a requirement names, and the extras and markers that follow it."""
    if os.path.isabs(item) and os.path.exists(item):  # whatever characters its name has
        return Path(item).resolve(), ""
    found = _LOCAL.fullmatch(os.path.expandvars(re.sub(r"/*\$\{(PWD|PROJECT_ROOT)\}", "./", item)))
    if not found or re.match(r"-|.*(://|@.*:|\$\{)", path := found["path"]):
        return None
    if found["url"] or re.search(r"^\.|/", path) or path.endswith((".whl", ".gz", *_FILE_ENDINGS)):
        return (folder / unquote(path)).resolve(), (found["extras"] or "") + found["rest"]
    return None


def is_file(requirement: str) -> bool:
    """Whether the item is a file that lists requirements."""
    return requirement.endswith(_FILE_ENDINGS) and Path(requirement).is_absolute()


def sources(requirements: Iterable[str], workdir: Path) -> dict[Path, list[Path]]:
    """The requirement files, packages and wheels that are named at any depth, with their files."""
    seen: dict[Path, list[Path]] = {}

    def visit(item: str, folder: Path, listing: bool = False) -> None:
        if not (named := local(item, folder)) or (path := named[0]) in seen or not path.exists():
            return
        whole = not workdir.is_relative_to(path)
        seen[path] = list(_package_files(path, path, whole)) if path.is_dir() else [path]
        for toml in {path, path / "pyproject.toml"}.intersection(seen[path]):
            for other in _IN_TOML.findall(toml.read_bytes()) if toml.suffix == ".toml" else ():
                visit(os.fsdecode(other), toml.parent)
        for line in lines(path.read_bytes()) if listing and path.is_file() else ():
            include = _INCLUDE.fullmatch(line)
            visit(str(path.parent / include[1]) if include else line, workdir, bool(include))

    for item in filter(os.path.isabs, requirements):
        visit(item, workdir, is_file(item) and not item.endswith(".toml"))
    return seen


def local_files(requirements: Iterable[str], workdir: Path) -> list[Path]:
    """Every file whose content decides what the requirements install."""
    return [file for files in sources(requirements, workdir).values() for file in files]


def lines(content: bytes) -> list[str]:
    """A requirements file without its comments and blank lines."""
    text = re.sub(r"(?m)(^|\s)#.*", "", content.decode("utf-8-sig", errors="replace"))
    return [line.strip() for line in text.splitlines() if line.strip()]


def fingerprint(requirements: list[str], workdir: Path) -> list[str]:
    """What tells one set of requirements from another, wherever the checkout lies."""
    named = [(local(item, workdir) or ("", item))[1] for item in requirements]
    return [*filter(None, named)] + [
        "/".join([*file.relative_to(path).parts, digest(file.read_bytes())])
        for path, files in sources(requirements, workdir).items()
        for file in files
    ]


def copied(requirements: Sequence[str], workdir: Path, into: Path) -> tuple[list[str], Path]:
    """The requirements as uv takes them, and the folder to run it in. Packages are built from a
    copy: a build reads what earlier ones left, and uv keeps a wheel until pyproject.toml changes.
    """
    import shutil

    found = sources(requirements, workdir)
    copies = any(map(Path.is_dir, found))

    def moved(path: Path) -> Path:
        return into / path.relative_to(path.anchor) if copies else path

    def line(item: str) -> str:
        named = local(item, workdir)
        return moved(named[0]).as_uri() + named[1].replace(";", " ;", 1) if named else item

    moved(workdir).mkdir(parents=True, exist_ok=True)
    for path, files in found.items() if copies else ():
        for file in files:
            moved(file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, moved(file))
        listed = lines(path.read_bytes()) if path.is_file() and path.suffix in _LISTINGS else []
        if any(local(item, workdir) for item in listed):
            moved(path).write_text("\n".join(map(line, listed)), encoding="utf-8")
    # A build may look around itself: for ../README.md, or for .git to take a version from.
    root = next((f for f in (workdir, *workdir.parents) if (f / ".git").exists()), workdir)
    around = {f for path in found for f in (path, *path.parents) if f.is_relative_to(root)}
    for entry in (entry for folder in around if copies for entry in folder.glob("*")):
        if entry.name == ".git" or not _NOT_SOURCE.fullmatch(entry.name):
            with suppress(OSError):  # it was copied
                moved(entry).symlink_to(entry)
    return [str(moved(Path(i))) if is_file(i) else line(i) for i in requirements], moved(workdir)


def _package_files(top: Path, folder: Path, whole: bool) -> Iterator[Path]:
    """A package that holds the working folder is not taken `whole`, or the lake would be in it."""
    whole = whole or folder == top / "src" or (folder / "__init__.py").exists()
    for path in sorted(folder.iterdir()):
        if _NOT_SOURCE.fullmatch(path.relative_to(top).as_posix()):
            continue
        if path.is_file() and (whole or path.suffix in _CODE or "requirements" in path.name):
            yield path
        elif path.is_dir() and not folder.resolve().is_relative_to(path.resolve()):
            made = (path / "pyvenv.cfg").exists() or (path / RESULT_MARK).exists()
            yield from () if made else _package_files(top, path, whole)
