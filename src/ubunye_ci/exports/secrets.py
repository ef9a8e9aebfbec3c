"""Keeping secrets out of exports."""

from __future__ import annotations

from collections.abc import Mapping

from ubunye_ci.core import secrets
from ubunye_ci.exports.orchestration import NAME
from ubunye_ci.exports.spec import JobStep, Refused

_REMEDY = "Keep it in a secret store, and name it in the config as secret://PROVIDER/NAME."


class SecretCheck:
    def __init__(self, environment: Mapping[str, str]) -> None:
        """`environment` is this machine's, whose secrets may be passed under any other name."""
        self._known = secrets.secrets_in(dict(environment))

    def job(self, step: JobStep) -> None:
        """Refuse a secret among the values that a job's definition holds."""
        task = step.task
        for name, value in task.variables.items():
            named = value and secrets.looks_secret(name) and not secrets.is_reference(value)
            if named or self._holders({name: value}):
                message = f"The variable '{name}' looks like a secret, and exports are plain text."
                raise Refused(task.finding("secret-in-export", f"{message} {_REMEDY}"))
        for what, value in {**step.flags, "A requirement or `install`": step.requirements}.items():
            if secrets.in_plain_text(value):
                message = (
                    f"{what} holds a password or token, and exports are plain text. "
                    "Give it to the workers through their environment."
                )
                raise Refused(task.finding("secret-in-export", message))

    def section(self, step: JobStep) -> None:
        section = step.section.model_dump(mode="json", exclude_unset=True)
        for keys in secrets.in_plain_text(section):
            message = (
                f"{'.'.join(map(str, [NAME, *keys]))} looks like a secret, and exports are plain text. "
                "Name it in CONFIG as secret://PROVIDER/NAME, or for a Databricks cluster as "
                "{{secrets/SCOPE/KEY}}."
            )
            raise step.refusal("secret-in-export", message, *keys)

    def rendered_config(self, step: JobStep) -> None:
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
        for keys in (*given, *self._holders(task.config)):
            message = (
                f"{'.'.join(map(str, keys))} holds a secret, which a Spark pipeline would keep in "
                "plain text. Use secret:// and export the task to an orchestrator instead."
            )
            raise Refused(task.finding("secret-in-export", message, *keys))

    def _holders(self, node: object) -> list[secrets.Keys]:
        """The keys of each value that is a secret, or holds one of this machine's."""
        return [*secrets.in_plain_text(node), *secrets.holding(node, self._known)]
