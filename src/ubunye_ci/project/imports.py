"""What a Python file imports and which paths it names, read without running it."""

from __future__ import annotations

import ast
import os
import re
import sys
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

_UNCHANGED = {"str", "fspath", "resolve", "absolute", "abspath", "realpath", "normpath", "as_posix"}
_LISTS = {"iterdir", "glob", "rglob", "listdir", "scandir", "walk"}
_JOINS = {"join", "joinpath", "Path", "PurePath"}


@dataclass
class Source:
    #: Absolute module names, with `from a import b` giving both `a` and `a.b`.
    modules: set[str] = field(default_factory=set)
    #: Relative imports, as paths without their ending.
    siblings: set[str] = field(default_factory=set)
    #: Folders it adds to sys.path.
    roots: list[str] = field(default_factory=list)
    #: It edits sys.path in a way that cannot be followed.
    unknown_root: bool = False
    #: It imports modules whose names it computes, which start like these.
    prefixes: set[str] = field(default_factory=set)
    #: Text and path expressions that may name a file.
    mentions: set[str] = field(default_factory=set)
    #: Paths with `*` for what is computed, such as a folder that it lists.
    globs: set[str] = field(default_factory=set)
    #: It finds files relative to itself, other than for sys.path.
    opens_neighbours: bool = False


class Tree(Protocol):
    """Where modules are looked for: a repository's list of files, or a worker's disk."""

    @property
    def source(self) -> Callable[[str], Source]: ...

    def module_at(self, stem: str) -> list[str]:
        """The files that an absolute path without its ending would import."""

    def files_in(self, folder: str) -> Iterable[str]: ...

    def guess(self, module: list[str], found: Collection[str]) -> list[str]:
        """Folders that may hold a module, for when sys.path is edited past following."""


def follow(
    start: Iterable[str],
    roots: Sequence[str],
    beside: Sequence[str],
    tree: Tree,
    opened: Callable[[str], Iterable[str]] = lambda _: (),
) -> set[str]:
    """These files, all that they import through `roots` or `beside`, and what they have `opened`."""
    found = set(start)
    while True:
        sources = {file: tree.source(file) for file in found if file.endswith(".py")}
        added = [*beside, *(root for source in sources.values() for root in source.roots)]
        anywhere = any(source.unknown_root for source in sources.values())
        more: set[str] = set()
        for file, source in sources.items():
            more.update(opened(file), _imported(source, roots, added, tree, found, anywhere))
        if more <= found:
            return found
        found |= more


def _imported(
    source: Source,
    roots: Sequence[str],
    added: list[str],
    tree: Tree,
    found: set[str],
    anywhere: bool,
) -> Iterator[str]:
    for module in source.modules:
        parts = module.split(".")
        # The first folder that has the module hides the rest; sys.path edits may come before it.
        homes = [r for r in roots if tree.module_at(os.path.join(r, parts[0]))][:1] or roots
        unknown = anywhere and parts[0] not in sys.stdlib_module_names
        for home in (*homes, *added, *(tree.guess(parts, found) if unknown else ())):
            for length in range(1, len(parts) + 1):
                yield from tree.module_at(os.path.join(home, *parts[:length]))
    for sibling in source.siblings:
        yield from tree.module_at(os.path.normpath(sibling))
    for package in filter(None, (prefix.split(".")[:-1] for prefix in source.prefixes)):
        for root in (*roots, *added):
            yield from (n for n in tree.files_in(os.path.join(root, *package)) if n.endswith(".py"))


def read(file: str, workdir: str) -> Source:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(Path(file).read_bytes())
    except (OSError, SyntaxError, ValueError, RecursionError, MemoryError):
        return Source()
    return _Reader(file, workdir, tree).source


class _Reader:
    def __init__(self, file: str, workdir: str, tree: ast.Module) -> None:
        self.source, self._file, self._workdir = Source(), file, workdir
        self._assigned: dict[str, list[ast.expr]] = {}
        nodes = list(ast.walk(tree))
        for node in nodes:
            if isinstance(node, ast.Assign | ast.AnnAssign | ast.NamedExpr) and node.value:
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    if isinstance(target, ast.Name):
                        self._assigned.setdefault(target.id, []).append(node.value)
        for node in nodes:
            self._visit(node)

    def _visit(self, node: ast.AST) -> None:
        source = self.source
        if isinstance(node, ast.Import):
            source.modules.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = [node.module or "", *(f"{node.module or ''}.{a.name}" for a in node.names)]
            if node.level:
                package = _up(self._file, node.level)
                source.siblings.update(os.path.join(package, *n.split(".")) for n in names)
            else:
                source.modules.update(names)
        elif isinstance(node, ast.Assign | ast.AugAssign):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            source.unknown_root |= any(map(_is_sys_path, [target, getattr(target, "value", None)]))
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            if len(node.value) < 256 and "\n" not in node.value and "\0" not in node.value:
                source.mentions.add(node.value)
        elif isinstance(node, ast.BinOp | ast.JoinedStr):
            self._mention(self._values(node))
        elif isinstance(node, ast.Call):
            self._visit_call(node)

    def _visit_call(self, call: ast.Call) -> None:
        source, name = self.source, _called(call)
        receiver = getattr(call.func, "value", None)
        edits_path = _is_sys_path(receiver) and name in ("insert", "append", "extend")
        if (edits_path or name == "addsitedir") and call.args:
            roots = [root for root in self._values(call.args[-1]) if "*" not in root]
            source.roots += [os.path.normpath(os.path.join(self._workdir, root)) for root in roots]
            source.unknown_root |= not roots
        elif name in ("import_module", "__import__") and call.args:
            argument = call.args[0]
            known = [name for name in self._values(argument) if "*" not in name]
            source.modules.update(known)
            if not known:
                start = [n for n in ast.walk(argument) if isinstance(n, ast.Constant)][:1]
                source.prefixes.add(str(start[0].value) if start else "")
        elif name in _JOINS or name == "with_name":
            self._mention(self._values(call))
        elif name in _LISTS:
            given = call.args and name in ("listdir", "scandir", "walk")
            folder = call.args[0] if given else receiver or call.func
            patterns = self._values(call.args[0]) if call.args and name.endswith("glob") else ["*"]
            self._mention(
                os.path.join(a, b)
                for a in self._values(folder) or [""]
                for b in patterns
                if a or "/" in b
            )
            source.opens_neighbours = True
        elif name in ("open", "files", "get_data") or name.startswith("read_"):
            source.opens_neighbours = True

    def _mention(self, paths: Iterable[str]) -> None:
        for path in paths:
            if len(path) < 1024 and not re.search(r"[\0\n]", path):
                (self.source.globs if "*" in path else self.source.mentions).add(path)

    def _values(self, node: ast.expr, depth: int = 0) -> list[str]:
        """Every text that a path expression can have; none if that cannot be told."""

        def of(inner: ast.expr) -> list[str]:
            return self._values(inner, depth + 1)

        def joined(parts: list[ast.expr], separator: str | None) -> list[str]:
            texts = [""]
            for part in parts:
                glue = os.path.join if separator is None else str.__add__
                texts = [glue(a, b) for a in texts for b in of(part)][:16]
            return texts

        if depth > 12:
            return []
        match node:
            case ast.Constant(value=str(text)):
                return [text]
            case ast.Name(id="__file__"):
                return [self._file]
            case ast.Name(id=name) if len(self._assigned.get(name, ())) == 1:
                return of(self._assigned[name][0])
            case ast.FormattedValue(value=inner):
                return of(inner) or ["*"]
            case ast.JoinedStr(values=parts):
                return joined(parts, "")
            case ast.BinOp(left=left, op=ast.Div() | ast.Add() as operator, right=right):
                return joined([left, right], "" if isinstance(operator, ast.Add) else None)
            case ast.Attribute(value=inner, attr="parent"):
                return [_up(path, 1) for path in of(inner)]
            case ast.Subscript(ast.Attribute(inner, "parents"), ast.Constant(int(levels))):
                return [_up(path, levels + 1) for path in of(inner)]
            case ast.Call(func=function, args=arguments):
                name = _called(node)
                receiver = getattr(function, "value", None)
                is_method = not arguments or name in ("joinpath", "with_name")
                own = [receiver] if receiver and is_method else []
                if name in ("getcwd", "cwd"):
                    return [self._workdir]
                if name in _JOINS or (name in _UNCHANGED and (own or arguments)):
                    return joined([*own, *arguments], None)
                if name == "dirname" and arguments:
                    return [_up(path, 1) for path in of(arguments[0])]
                if name == "with_name" and own and arguments:
                    return joined([ast.Attribute(own[0], "parent"), *arguments], None)
        return []


def _up(path: str, levels: int) -> str:
    return os.path.normpath(os.path.join(path, *[".."] * min(levels, 64)))


def _called(call: ast.Call) -> str:
    return str(getattr(call.func, "attr", None) or getattr(call.func, "id", ""))


def _is_sys_path(node: ast.AST | None) -> bool:
    match node:
        case ast.Attribute(ast.Name(id=module), "path"):
            return module.strip("_") == "sys"
    return isinstance(node, ast.Name) and node.id == "path"
