"""Validating a rendered config with the engine's schema."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError
from ubunye.config.schema import OrchestrationConfig, UbunyeConfig

from ubunye_ci.core.errors import did_you_mean
from ubunye_ci.engine import compat


@dataclass(frozen=True)
class ConfigProblem:
    message: str
    #: The nested keys of config.yaml that it is about.
    keys: tuple[Any, ...]
    #: It names a connector or secret provider that another environment may have.
    needs_plugin: bool = False


class InvalidConfig(Exception):
    def __init__(self, problems: list[ConfigProblem]) -> None:
        super().__init__("\n".join(problem.message for problem in problems))
        self.problems = problems


def validate(config: Mapping[str, Any], orchestration: object = None) -> Any:
    """The engine's model of a config that comes without its ORCHESTRATION section.

    What the engine knows of that section is put back, so that `config_hash` is the engine's own.
    """
    try:
        model = UbunyeConfig.model_validate(config)
    except ValidationError as invalid:
        problems = [_explain(error) for error in invalid.errors(include_input=False)]
        raise InvalidConfig(problems) from None
    if isinstance(orchestration, dict):
        known = {k: v for k, v in orchestration.items() if k in OrchestrationConfig.model_fields}
        try:
            model.ORCHESTRATION = OrchestrationConfig.model_validate(known)
        except ValidationError:
            return model  # the section only describes exports, which report its faults
    return model


def problems(config: Mapping[str, Any]) -> list[ConfigProblem]:
    try:
        validate(config)
    except InvalidConfig as invalid:
        return invalid.problems
    return []


def _explain(error: Any) -> ConfigProblem:
    keys, said = tuple(error["loc"]), error["msg"].removeprefix("Value error, ")
    where = ".".join(map(str, keys))
    if error["type"] == "extra_forbidden":
        known = compat.model_at(UbunyeConfig, keys[:-1]).model_fields
        return ConfigProblem(f"{where} is not a setting.{did_you_mean(str(keys[-1]), known)}", keys)
    if keys[-1:] == ("[key]",):
        said = "YAML reads a key here as a number, a date, or true or false (as it does on, off, yes and no)"
        return ConfigProblem(
            f"{'.'.join(map(str, keys[:-2]))}: {said}. Put quotes around it.", keys[:-1]
        )
    if error["type"] == "string_type":
        said += ". Put quotes around it"
    if keys == ("CONFIG",) and (block := said.partition(":")[0]).startswith(
        ("inputs.", "outputs.", "expectations.")
    ):
        keys, where = ("CONFIG", *block.split(".")), ""
    plugin = "Unknown format" in said or "no secret provider" in said
    message = f"{where}: {said}" if where else said
    return ConfigProblem(message if message.endswith((".", "?")) else f"{message}.", keys, plugin)
