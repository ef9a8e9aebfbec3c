"""The environment variables and Spark settings that may decide which rows a task writes."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from ubunye_ci.core.secrets import looks_secret, without_credentials
from ubunye_ci.project.tasks import Task

# A stored digest lets anyone test guesses at the value, so each guess is made slow.
_ROUNDS = 30_000
_READS_ENVIRONMENT = re.compile(r"\b(environ|getenv|expandvars|BaseSettings)\b")


@dataclass
class BatchEnvironment:
    #: By name, a digest of the value; empty if it is unset.
    digests: dict[str, str]
    #: Those of which another value does not say whether this is another batch.
    unsure: list[str]


def of_task(task: Task, code: str, in_scripts: Iterable[str], root: str) -> BatchEnvironment:
    """`code` is the text of its code, and `in_scripts` the variables that its SQL scripts use."""
    file, settings = task.settings_file, task.settings
    # Destinations are told apart by themselves.
    used = {
        name
        for name, uses in task.rendered.environment.items()
        if any(
            keys[:2] != ("CONFIG", "outputs") or keys[-1] not in ("path", "table") for keys in uses
        )
    }.union(in_scripts)
    declared = {name for layer in file.every_layer() for name in layer.environment}
    named = declared and {name for name in declared if _is_in(name, code)}
    # A password that is changed between two attempts makes no other batch.
    counted = {name for name in used if name in declared or not looks_secret(name)} | named
    by_target = [file.for_task(task.id, target) for target in file.values.deploy_targets]
    perhaps = {name for one in by_target for name in one.environment if not looks_secret(name)}
    perhaps = perhaps - counted if perhaps and _READS_ENVIRONMENT.search(code) else set()
    values = {
        name: task.environment.get(name, "") for name in (*counted, *perhaps, *settings.batch.by)
    }
    unsure = [n for n in values if n in perhaps or values[n] != settings.environment.get(n, "")]
    for key in {
        key for one in by_target for key in one.spark.conf if not key.startswith("spark.sql.")
    }:
        if _is_in(key, code + repr(task.blocks("inputs"))):
            values[key] = settings.spark.conf.get(key, "")
    digests = {
        # Each runner has the checkout elsewhere.
        name: _slow_digest(name, without_credentials(value).replace(root, "."))
        for name, value in sorted(values.items())
        if name not in settings.batch.not_by
    }
    return BatchEnvironment(digests, sorted(digests.keys() & unsure))


def _is_in(name: str, code: str) -> bool:
    """In quotes, or as `$NAME` or `${NAME}`."""
    return bool(re.search(rf"""(["'$]|\$\{{){re.escape(name)}\b(?!\.\w)""", code))


@cache
def _slow_digest(name: str, value: str) -> str:
    content = value.encode(errors="surrogateescape")
    return value and hashlib.pbkdf2_hmac("sha256", content, name.encode(), _ROUNDS, 6).hex()
