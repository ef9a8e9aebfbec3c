"""The base of the JSON files that we publish."""

from __future__ import annotations

from pydantic import BaseModel, ConfigDict, ValidationError

from ubunye_ci.core.secrets import shortened


class Document(BaseModel):
    """A part of a file that we publish. Fields added by a later version are passed over."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True, defer_build=True)


def first_fault(error: ValidationError) -> str:
    fault = error.errors(include_input=False)[0]
    return ": ".join(filter(None, [shortened(".".join(map(str, fault["loc"])), 200), fault["msg"]]))
