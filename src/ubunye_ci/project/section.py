"""What every section of ubunye-ci.yaml has in common."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, model_validator
from pydantic_core import PydanticCustomError

from ubunye_ci.core.errors import did_you_mean


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _lower(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _without_nulls(value: object) -> object:
    return {k: v for k, v in value.items() if v is not None} if isinstance(value, dict) else value


def _fit_for_a_process(variables: dict[str, str]) -> dict[str, str]:
    for name, value in variables.items():
        if not name or "=" in name or "\0" in name + value:
            # Only the name's start is repeated, since the rest may be a secret.
            raise ValueError(
                f"'{name.partition('=')[0]}' cannot be an environment variable. "
                "Write NAME: VALUE, with no = in the name and no NUL in either"
            )
    return variables


#: A list that may be written as one value.
Names = Annotated[list[str], BeforeValidator(_listed, json_schema_input_type=list[str] | str)]
#: Names with text values, which YAML users also write as numbers and booleans.
Values = Annotated[
    dict[str, str],
    BeforeValidator(_without_nulls, json_schema_input_type=dict[str, str | float | bool | None]),
]
Environment = Annotated[Values, AfterValidator(_fit_for_a_process)]
#: Marks a fixed word that may be typed in any letter case.
AnyCase = BeforeValidator(_lower)


class Section(BaseModel):
    """Keys may be in any letter case, with `-` for `_`. A key with no value is unset."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _tidy_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return {} if given is None else given
        tidy = {}
        for written, value in given.items():
            key = str(written).strip().lower().replace("-", "_")
            if key not in cls.model_fields:
                hint = did_you_mean(key, cls.model_fields)
                hint = hint or f" Use one of: {', '.join(cls.model_fields)}."
                context = {"key": str(written), "hint": hint}
                raise PydanticCustomError("unknown_key", "'{key}' is not a setting.{hint}", context)
            if value is not None:
                tidy[key] = value
        return tidy
