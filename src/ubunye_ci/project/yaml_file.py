"""Reading YAML within limits, with the line of each key."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, ClassVar

import yaml

from ubunye_ci.core.errors import Failure
from ubunye_ci.core.findings import Finding

MAX_BYTES = 1_000_000
MAX_DEPTH = 64
MAX_VALUES = 100_000


class TextLoader(yaml.CSafeLoader):
    """Keeps scalars as typed, so that `NO`, `007` and `1.10` reach a task unchanged."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [rule for rule in rules if rule[0].endswith((":null", ":merge"))]
        for first, rules in yaml.CSafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                problem = f"'{key.value}' is given twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


@dataclass
class YamlFile:
    #: The file's path as reports give it.
    name: str
    content: bytes
    data: dict[str, Any]

    def line(self, *keys: object) -> int:
        """The line of the deepest of these nested keys that the file has."""
        node, line = self._tree, 1
        for key in keys:
            if isinstance(node, yaml.MappingNode):
                found = [pair for pair in node.value if _same_key(pair[0].value, key)]
                if not found:
                    break
                line, node = found[-1][0].start_mark.line + 1, found[-1][1]
            elif isinstance(node, yaml.SequenceNode) and isinstance(key, int):
                if key >= len(node.value):
                    break
                node = node.value[key]
                line = node.start_mark.line + 1
        return line

    def finding(self, rule: str, message: str, *keys: object) -> Finding:
        return Finding.of(rule, message, file=self.name, line=self.line(*keys))

    @cached_property
    def _tree(self) -> Any:
        return yaml.compose(self.content, yaml.CSafeLoader)


def read(path: Path, name: str) -> bytes:
    """The file's bytes, or as many as show that it is too large."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise Failure(f"{name} cannot be read: {error.strerror}.", file=name) from error


@lru_cache(maxsize=4096)  # `check` and backfills load the same configs several times
def parse(content: bytes, name: str, loader: type[yaml.CSafeLoader] = yaml.CSafeLoader) -> YamlFile:
    if len(content) > MAX_BYTES:
        raise Failure(
            f"{name} is over {MAX_BYTES:,} bytes. Move data to a file of its own.", file=name
        )
    try:
        _check_size(content, name)
        data = yaml.load(content, loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        text = b"".join(content.splitlines()[line - 1 : line])
        remedy = "Check the indentation, quotes and brackets there."
        if b"\t" in text:
            remedy = "Indent with spaces: YAML does not allow tabs."
        elif b": {{" in text:
            remedy = "Put quotes around a value that starts with {{."
        message = f"{name} is not valid YAML at line {line}: {error.problem}. {remedy}"
        raise Failure(message, file=name, line=line) from error
    except yaml.YAMLError as error:
        raise Failure(f"{name} is not UTF-8 text. Save it as UTF-8.", file=name) from error
    except ValueError as error:
        message = f"{name} has a date or number that cannot be: {error}. Put quotes around it."
        raise Failure(message, file=name) from error
    if not isinstance(data, dict | None):
        raise Failure(f"{name} must hold `key: value` lines at its top level.", file=name, line=1)
    return YamlFile(name, content, data or {})


def _same_key(written: object, key: object) -> bool:
    return str(written).lower().replace("-", "_") == str(key).lower().replace("-", "_")


def _check_size(content: bytes, name: str) -> None:
    """Measure the document as its aliases would expand it, without building it."""
    anchors: dict[str, tuple[int, int]] = {}
    open_nodes: list[tuple[str | None, int, int]] = []
    size = deepest = 0
    for event in yaml.parse(content, yaml.CSafeLoader):
        if isinstance(event, yaml.ScalarEvent):
            weight = 1 + len(event.value) // 100
            size += weight
            if event.anchor:
                anchors[event.anchor] = (weight, 0)
        elif isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append((event.anchor, size, deepest))
            size, deepest = size + 1, len(open_nodes)
            if event.anchor:
                anchors[event.anchor] = (0, MAX_DEPTH + 1)  # within itself, it never ends
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before, outer = open_nodes.pop()
            if anchor:
                anchors[anchor] = (size - before, deepest - len(open_nodes))
            deepest = max(deepest, outer)
        elif isinstance(event, yaml.AliasEvent):
            weight, height = anchors.get(event.anchor or "", (0, 0))
            size, deepest = size + weight, max(deepest, len(open_nodes) + height)
        if deepest > MAX_DEPTH or size > MAX_VALUES:
            limit = f"{MAX_DEPTH} levels deep" if deepest > MAX_DEPTH else f"{MAX_VALUES:,} values"
            raise Failure(
                f"{name} is more than {limit} once its aliases are expanded. Make it simpler.",
                file=name,
                line=event.start_mark.line + 1 if event.start_mark else None,
            )
