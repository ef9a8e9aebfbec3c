"""Rendering a config as the engine does, but in Jinja's sandbox and noting what it looks up.

The command holds the CI's token while it renders configs from a pull request, so they must
not be able to run code here.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

Keys = tuple[Any, ...]
#: Stands in a rendered value for what could not be filled in, such as `{{ dt }}`.
UNKNOWN = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)
_PLAIN_NAME = re.compile(r"\{\{\s*([A-Za-z_]\w*)\s*\}\}")
_MAX_REPEAT = 100_000


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(["*", "**"])

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        if operator == "**" and abs(right) > 64:
            raise OverflowError("the power is too large")
        for text, times in ((left, right), (right, left)):
            if (
                isinstance(text, str | list)
                and isinstance(times, int)
                and len(text) * times > _MAX_REPEAT
            ):
                raise OverflowError("the repeated text is too long")
        return super().call_binop(context, operator, left, right)


def _never_none(value: object) -> object:
    if value is None:
        raise jinja2.UndefinedError("it would hold the text 'None'")
    return value


_JINJA = _Sandbox(undefined=jinja2.StrictUndefined, finalize=_never_none)


@functools.lru_cache(maxsize=4096)
def _template(text: str) -> jinja2.Template:
    return _JINJA.from_string(text)


@functools.lru_cache(maxsize=4096)
def _names(text: str) -> frozenset[str]:
    from jinja2 import meta

    return frozenset(meta.find_undeclared_variables(_JINJA.parse(text)))


class _TemplateEnv(Mapping[str, str]):
    """`env` in a template. An empty variable is unset, which is how CI passes a missing one."""

    def __init__(self, values: Mapping[str, str]) -> None:
        self._values = values
        self._asked: list[str] = []

    def __getitem__(self, name: str) -> str:
        self._asked.append(name)
        if value := self._values.get(name):
            return value
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        return (name for name, value in self._values.items() if value)

    def __len__(self) -> int:
        return sum(1 for _ in self)


@dataclass
class Rendered:
    value: Any = None
    #: The template variables that the config names.
    variables: set[str] = field(default_factory=set)
    #: The environment variables it looks up, each with the keys of the values that do.
    environment: dict[str, list[Keys]] = field(default_factory=dict)
    #: Values that lack a variable, and why. They keep `{{ ... }}` where it would stand.
    missing: dict[Keys, str] = field(default_factory=dict)
    #: Values that no variable could mend, and why.
    broken: dict[Keys, str] = field(default_factory=dict)


def render(raw: Any, variables: Mapping[str, Any], environment: Mapping[str, str]) -> Rendered:
    result = Rendered()
    given = {name: value for name, value in variables.items() if value not in (None, "")}

    def walk(node: Any, keys: Keys) -> Any:
        if isinstance(node, dict):
            return {key: walk(value, (*keys, key)) for key, value in node.items()}
        if isinstance(node, list):
            return [walk(item, (*keys, index)) for index, item in enumerate(node)]
        if isinstance(node, str) and "{{" in node:
            return _text(node, keys, given, environment, result)
        return node

    result.value = walk(raw, ())
    return result


def _text(
    text: str, keys: Keys, given: dict[str, Any], environment: Mapping[str, str], result: Rendered
) -> str:
    # Most values only name variables, and compiling a template takes a millisecond.
    named = set(_PLAIN_NAME.findall(text))
    if (
        named <= given.keys()
        and not re.search(r"\{[{%#]|[\r\n]", _PLAIN_NAME.sub("", text))
        and "{{{" not in text
    ):
        result.variables |= named
        return _PLAIN_NAME.sub(lambda found: str(given[found[1]]), text)
    env = _TemplateEnv(environment)
    try:
        result.variables |= _names(text) - {"env"}
        return _template(text).render(given, env=env)
    except jinja2.UndefinedError as error:
        unset = [name for name in env._asked if not environment.get(name)]
        lacking = sorted(_names(text) - given.keys() - {"env"})
        result.missing[keys] = _lacks(lacking, unset, str(error))
    except jinja2.TemplateSyntaxError as error:
        result.broken[keys] = f"has a template that is not valid: {error.message}"
    except Exception as error:
        result.broken[keys] = f"has a template that fails: {type(error).__name__}: {error}"
    finally:
        for name in env._asked:
            result.environment.setdefault(name, []).append(keys)
    return UNKNOWN.sub(lambda part: _part(part[0], keys, given, environment, result), text)


def _part(
    text: str, keys: Keys, given: dict[str, Any], environment: Mapping[str, str], result: Rendered
) -> str:
    """One expression of a value that failed: its text if it renders alone, else its own source."""
    env = _TemplateEnv(environment)
    try:
        return _template(text).render(given, env=env)
    except Exception:
        return "{{ " + "".join(text[2:-2].split()).replace("/", "|") + " }}"
    finally:
        for name in env._asked:
            result.environment.setdefault(name, []).append(keys)


def _lacks(variables: list[str], environment: list[str], said: str) -> str:
    for name in variables:
        if f"'{name}'" in said or not environment:
            flag = {"dt": "--dt 2026-07-13", "dtf": "--dtf FORMAT"}.get(name, f"--var {name}=VALUE")
            return f"needs '{name}', which was not given. Pass {flag}"
    if environment:
        name = environment[-1]
        return f"needs the environment variable {name}, which is unset or empty. Set it, or add | default('...')"
    return f"cannot be filled in: {said}"
