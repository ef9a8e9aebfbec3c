"""Turning CI inputs, as people type them, into a command line."""

from __future__ import annotations

import glob
import json
import re
from collections.abc import Mapping
from contextlib import suppress

import click

from ubunye_ci.core.errors import UsageError, did_you_mean
from ubunye_ci.platforms.inputs import COMMANDS, INPUTS, Input, boolean, is_artifact_name

_BY_NAME = {entry.name: entry for entry in INPUTS}


def command_name(given: Mapping[str, str]) -> str:
    """The command that the inputs choose, once every input's name is known to be right."""
    for name in sorted(given.keys() - _BY_NAME.keys()):
        hint = did_you_mean(name, _BY_NAME) or " docs/inputs.md lists them."
        raise UsageError(f"There is no input '{name}'.{hint}")
    name = given.get("command", "check").strip().lower()
    if name not in COMMANDS:
        raise UsageError(
            f"The input 'command' is '{name}'.{did_you_mean(name, COMMANDS)} "
            f"It must be one of {', '.join(COMMANDS)}."
        )
    return name


def command_line(name: str, command: click.Command, given: Mapping[str, str]) -> list[str]:
    options = {flag: option for option in command.params for flag in option.opts}
    flags, arguments = [], []
    for key, typed in given.items():
        entry = _BY_NAME[key]
        if entry.kind == "boolean" and not boolean(key, typed):
            flags += ["--all"] if (name, key) == ("check", "changed") else []
        elif entry.flag is None:
            continue
        elif name in entry.commands:
            arguments += _values(entry, typed)
        elif option := options.get(entry.flag):
            long = max(option.opts, key=len)
            values = [None] if entry.kind == "boolean" else _values(entry, typed)
            flags += [long if value is None else f"{long}={value}" for value in values]
        else:
            raise UsageError(
                f"The input '{key}' does not apply to the command '{name}'. "
                "Leave it out, or set the input 'command'."
            )
    if not re.fullmatch(r"\s*\d+\s*", given.get("retention-days", "1")):
        raise UsageError("The input 'retention-days' must be a whole number of days.")
    if not is_artifact_name(given.get("artifact-name", "").strip()):
        raise UsageError(
            "The input 'artifact-name' cannot hold a line break or any of \\ / \" : < > | * ?. "
            "Write it like shop-orders."
        )
    line = [*flags, "--", *arguments]
    try:
        command.make_context(name, list(line))
    except click.BadParameter as error:
        spellings = error.param.opts if error.param else []
        by_flag = [entry.name for entry in INPUTS if entry.flag in spellings]
        positional = [entry.name for entry in INPUTS if name in entry.commands]
        culprit = (*by_flag, *positional, "command")[0]
        raise UsageError(f"The input '{culprit}' is wrong. {error.format_message()}") from None
    except click.UsageError as error:
        raise UsageError(f"The inputs do not fit '{name}'. {error.format_message()}") from None
    return line


def _values(entry: Input, typed: str) -> list[str]:
    if entry.kind == "text":
        return [typed.strip()]
    if entry.kind == "pairs":
        return _pairs(typed)
    items = _items(typed)
    if not items:
        # Leaving the flag out would turn an empty selection into every task.
        raise UsageError(
            f"The input '{entry.name}' is an empty list. Skip this step when there is nothing "
            "to do, or leave the input out to take everything."
        )
    if entry.kind == "paths":
        return [path for item in items for path in sorted(glob.glob(item)) or [item]]
    return items


def _items(typed: str) -> list[str]:
    """Split at commas and lines. A JSON array, such as the `tasks` output, is taken as it is."""
    with suppress(ValueError, RecursionError):
        if isinstance(array := json.loads(typed), list):
            return [str(item) for item in array if str(item).strip()]
    lines = (re.sub(r"^\s*- ", "", line) for line in typed.splitlines())
    return [item.strip() for line in lines for item in line.split(",") if item.strip()]


def _pairs(typed: str) -> list[str]:
    if typed.lstrip().startswith("{"):
        try:
            values = json.loads(typed)
        except (ValueError, RecursionError):
            raise UsageError("The input 'vars' begins with '{' but is not a JSON object.") from None
        return [f"{k}={v if isinstance(v, str) else json.dumps(v)}" for k, v in values.items()]
    # Only on a lone line does a comma separate, and only before NAME=, so values can hold commas.
    items = re.split(r"\r?\n" if "\n" in typed else r",(?=\s*[A-Za-z_]\w*\s*=)", typed)
    spaced = (re.sub(r"^(?:- )?(\w+)(?:\s+=\s*|=)", r"\1=", item.strip()) for item in items)
    return [item for item in spaced if item and not item.startswith("#")]
