"""What pip must install on a worker."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from ubunye_ci.exports.spec import JobStep, Refused
from ubunye_ci.installer import requirements

SOURCE = "https://github.com/ubunye/action"
#: Databricks brings its own Spark, which a second pyspark would break.
SPARK = "ubunye-engine[spark,pandas]"
_BACKENDS = {"spark": SPARK, "pandas": "ubunye-engine[pandas]"}
_OPTION = re.compile(r"(-[a-z]|--[a-z-]+)[\s=]*(.*)")


def of(step: JobStep, stores: list[str]) -> list[str]:
    """Requirement lines. One that starts with `./` is a path from the working folder."""
    task = step.task
    lines = [_itself(step), _BACKENDS.get(task.backend, "")]
    if (task.settings.spark.master or "").startswith("sc://"):
        lines.append("pyspark[connect]")
    if any(store.startswith(("s3://", "s3a://")) for store in stores):
        lines.append("s3fs")
    for item in task.requirements:
        lines += _own(step, Path(item), set()) if Path(item).is_absolute() else [item]
    return list(dict.fromkeys(filter(None, lines)))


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
            yield (
                f"./{wanted}" if wanted.startswith(".") and not wanted.startswith("./") else wanted
            )
