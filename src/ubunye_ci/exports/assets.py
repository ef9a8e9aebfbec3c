"""Fixed, machine-independent addresses for the datasets that a task writes."""

from __future__ import annotations

import os
import re
from itertools import takewhile
from urllib.parse import quote

from ubunye_ci.core.secrets import Redactor, without_credentials
from ubunye_ci.exports.spec import JobStep, identifier
from ubunye_ci.project.datasets import Dataset
from ubunye_ci.project.templates import UNKNOWN

_MAX_LENGTH = 1000


def of_task(task_id: str) -> str:
    """Stands for a task having finished."""
    return f"ubunye://task/{identifier(task_id)}"


def local_path(step: JobStep, text: str) -> str:
    """A path as it is from the working folder, unless the config itself made it absolute."""
    folder = step.task.folder
    path = re.sub("^file:/+", "/", text)
    if path.startswith(real := folder.resolve().as_posix()):
        return step.relative(f"{folder}{path[len(real) :]}")
    return os.path.normpath(path).replace(os.sep, "/")


def written(step: JobStep) -> list[str]:
    redactor = Redactor()
    redactor.register_secrets(step.task.settings.environment)
    found = []
    for dataset in step.task.destinations:
        start, path = _split(step, dataset)
        # A folder for each date is still one asset.
        head, *rest = redactor.text(path).split("/")
        parts = [head, *takewhile(lambda part: not re.search(r"\{\{[^}]*\bdt\b", part), rest)]
        fixed = UNKNOWN.sub(lambda blank: "_".join(re.findall(r"\w+", blank[0])), "/".join(parts))
        found.append((start + quote(fixed, safe="/=", errors="backslashreplace"))[:_MAX_LENGTH])
    return list(dict.fromkeys(found))


def _split(step: JobStep, dataset: Dataset) -> tuple[str, str]:
    if dataset.kind == "local":
        path = local_path(step, dataset.text)
        return "file://" if path.startswith("/") else "ubunye://path/", path
    if dataset.kind == "table":
        return "ubunye://table/", ".".join(part for part in dataset.parts if part != "*")
    if dataset.kind == "url":
        scheme, *parts = dataset.parts
        path = without_credentials("//" + "/".join(parts))[2:].partition("?")[0]
        # Airflow's providers refuse addresses of their own schemes that they do not expect.
        return f"{scheme}://" if scheme in ("s3", "gs") else f"ubunye://{scheme}/", path
    path = "/".join(part for part in dataset.parts if part != "*")
    return f"ubunye://{dataset.kind}/", re.sub(r"^.*?(//|@)", "", path)
