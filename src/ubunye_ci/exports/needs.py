"""What pip must install on a worker."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from ubunye_ci.exports.spec import JobStep, Refused
from ubunye_ci.installer import lock_file, requirements

SOURCE = "https://github.com/ubunye/action"
ENGINE = next(pin for pin in lock_file("base").read_text().split() if "ubunye-engine==" in pin)
#: As in pyproject.toml. Databricks brings its own, which a second pyspark would break.
SPARK = ("pyspark>=3.5,<4.4", "pandas<3")
_EXACT = re.compile(r"([\w.-]+)\s*(?:\[.*?\])?\s*(?:==|@)")
_OPTION = re.compile(r"(-[a-z]|--[a-z-]+)[\s=]*(.*)")


def of(step: JobStep, stores: list[str]) -> list[str]:
    """Requirement lines. One that starts with `./` is a path from the working folder."""
    task = step.task
    extra = "[pandas]" if task.backend in ("pandas", "spark") else ""
    ours = [ENGINE.replace("==", f"{extra}=="), *(SPARK if task.backend == "spark" else ())]
    if (task.settings.spark.master or "").startswith("sc://"):
        ours.append(SPARK[0].replace(">", "[connect]>"))
    if any(store.startswith(("s3://", "s3a://")) for store in stores):
        ours.append("s3fs")
    own: list[str] = []
    for item in task.requirements:
        own += _own(step, Path(item), set()) if Path(item).is_absolute() else [item]
    # The project's exact version overrules ours, as it does under `run`. Our extras stay.
    for exact in filter(None, map(_EXACT.match, own)):
        name = re.escape(exact[1].lower().replace("_", "-"))
        ours = [re.sub(rf"^({name}(\[.*\])?)[=<>].*", r"\1", line) for line in ours]
    return list(dict.fromkeys([_itself(step), *ours, *own]))


def _itself(step: JobStep) -> str:
    where = step.settings.install.strip()
    if where.endswith(".whl"):
        return where if where.startswith(("/", "./")) or ":" in where else f"./{where}"
    if re.match(r"ubunye[-_]ci\S*\s*@", where):
        return where
    if "://" in where:
        plain = where.startswith("git+") or where.endswith((".zip", ".tar.gz"))
        return f"ubunye-ci @ {'' if plain else 'git+'}{where}"
    if re.fullmatch(r"\w[\w./+-]*", where) and not re.match("ubunye[-_]ci", where):
        return f"ubunye-ci @ git+{SOURCE}@{where}"
    message = (
        "exports.install must be a git tag such as v1, a git URL or the path of a wheel. "
        "ubunye-ci is not on PyPI, so its name alone would install somebody else's package."
    )
    raise Refused(step.task.finding("invalid-export-settings", message))


def _own(step: JobStep, path: Path, seen: set[Path]) -> Iterator[str]:
    if path.name == "pyproject.toml" or not requirements.is_file(str(path)):
        yield f"./{step.relative(path.parent if path.name == 'pyproject.toml' else path)}"
        return
    if path in seen:
        return
    seen.add(path)
    if not path.is_file():
        message = f"The requirements include {step.relative(path)}, which does not exist."
        raise Refused(step.task.finding("invalid-export-settings", message))
    text = "\n".join(requirements.lines(path.read_bytes())).replace("\\\n", " ")
    for line in text.splitlines():
        option = _OPTION.fullmatch(line)
        if option and option[1] in ("-r", "--requirement"):
            yield from _own(step, (path.parent / option[2]).resolve(), seen)
        elif option and option[1] not in ("-e", "--editable"):
            message = (
                f"The export lists the packages in {step.relative(path)} without its option "
                f"{option[1]}. Give pip on the workers the same setting."
            )
            step.warn("export-not-carried", message)
        else:
            wanted = re.sub(r"\s+--hash.*", "", option[2] if option else line)
            local = requirements.local(wanted, step.home)
            is_ours = local and (local[0].is_relative_to(step.home) or wanted.startswith("."))
            yield f"./{step.relative(local[0])}{local[1]}" if local and is_ours else wanted
