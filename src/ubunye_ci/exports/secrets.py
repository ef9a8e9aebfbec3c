"""Keeping secrets out of exports."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ubunye_ci.core import secrets
from ubunye_ci.exports.orchestration import DATABRICKS_SECRET, NAME
from ubunye_ci.exports.source import each_text
from ubunye_ci.exports.spec import Refused, Step

_REMEDY = "Keep it in a secret store, and name it in the config as secret://PROVIDER/NAME."
# pip and Databricks fill these in themselves.
_PLACEHOLDER = re.compile(rf"\$\{{[\w.]+\}}|{DATABRICKS_SECRET.pattern}")

# Credentials that their own form gives away, under any name.
_TOKEN = re.compile(
    r"(?<![A-Za-z0-9])(?:gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|glpat-[\w-]{20,}"
    r"|xox[abeprs]-\d[\w-]{10,}|dapi[0-9a-f]{32}|A[KS]IA[A-Z0-9]{16}\b|AIza[\w-]{35}"
    r"|[sr]k_live_\w{16,}|pypi-AgE[\w-]{30,}|eyJ[\w-]{8,}\.eyJ[\w-]{8,}\."
    r"|(?i:bearer|basic) +(?=[\w.~+/-]{0,200}[\d=])[\w.~+/=-]{16,})"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY"
)


class Guard:
    def __init__(self, environment: Mapping[str, str]) -> None:
        """`environment` is this machine's, whose secrets may be passed under any other name."""
        self._known = secrets.secrets_in(dict(environment))

    def job(self, step: Step) -> None:
        """Refuse a secret among the values that a job's definition holds."""
        task = step.task
        for name, value in task.variables.items():
            named = value and secrets.looks_secret(name) and not secrets.is_reference(value)
            if named or self.holds({name: value}):
                message = f"The variable '{name}' looks like a secret, and exports are plain text."
                raise Refused(task.finding("secret-in-export", f"{message} {_REMEDY}"))
        for what, value in {**step.flags, "A requirement or `install`": step.requirements}.items():
            if self.holds(value, known=False):
                message = (
                    f"{what} holds a password or token, and exports are plain text. "
                    "Give it to the workers through their environment."
                )
                raise Refused(task.finding("secret-in-export", message))

    def section(self, step: Step) -> None:
        # That field names Kubernetes secrets, and does not hold them.
        names = {"kubernetes": {"image_pull_secrets"}}
        section = step.section.model_dump(mode="json", exclude_unset=True, exclude=names)
        for keys in self.places(section, known=False):
            message = (
                f"{'.'.join([NAME, *keys])} looks like a secret, and exports are plain text. "
                "Name it in CONFIG as secret://PROVIDER/NAME, or for a Databricks cluster as "
                "{{secrets/SCOPE/KEY}}."
            )
            raise step.refusal("secret-in-export", message, *keys)

    def rendered_config(self, step: Step) -> None:
        """Refuse a config that could not be written out whole."""
        task = step.task
        for keys, _ in secrets.references(task.config):
            where = ".".join(map(str, keys))
            message = (
                f"{where} is a secret:// reference, which only the engine can fetch. "
                "Export the task to an orchestrator instead."
            )
            raise Refused(task.finding("secret-in-export", message, *keys))
        given = [
            uses[0]
            for name, uses in task.rendered.environment.items()
            if secrets.looks_secret(name) and task.environment.get(name)
        ]
        for keys in (*given, *self.places(task.config)):
            message = (
                f"{'.'.join(map(str, keys))} holds a secret, which a Spark pipeline would keep in "
                "plain text. Use secret:// and export the task to an orchestrator instead."
            )
            raise Refused(task.finding("secret-in-export", message, *keys))

    def holds(self, node: Any, *, known: bool = True) -> bool:
        plain = each_text(node, lambda text: _PLACEHOLDER.sub("", text))
        if secrets.secrets_in(plain) or _TOKEN.search(str(plain)):
            return True
        values = (
            node.values() if isinstance(node, dict) else node if isinstance(node, list) else [node]
        )
        # A short password may well be a word of some path, so only a long one counts as a part.
        return known and any(
            secret == value or (len(secret) >= 12 and secret in str(value))
            for value in values
            for secret in self._known
        )

    def places(self, node: dict[Any, Any], *, known: bool = True) -> Iterator[tuple[str, ...]]:
        """The nested keys of each secret."""
        for key, value in node.items():
            if isinstance(value, dict):
                yield from ((str(key), *inner) for inner in self.places(value, known=known))
            elif self.holds(
                {"type": node.get("type") if key == "key" else None, key: value}, known=known
            ):
                yield (str(key),)
