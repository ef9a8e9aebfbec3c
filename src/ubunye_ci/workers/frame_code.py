"""Telling code that only builds frames, and so leaves nothing behind, from all other code.

Such a task is spared the copy of its worker. It may use only the library names that are listed
here, so one that is missing costs time and never a wrong result.
"""

from __future__ import annotations

import ast
import builtins
import importlib.util
import re
from collections.abc import Collection, Iterator
from functools import cache
from pathlib import Path

_ANY = r"[A-Za-z]\w*"
# A worker puts back the import path and the environment, and forgets the user's own modules.
_LIBRARY_NAMES = re.compile(
    rf"""__future__\.annotations | ubunye\.core\.interfaces\.Task | (typing|math|itertools)\.{_ANY}
    | datetime\.(date|datetime|timedelta|timezone)(\.{_ANY})? | dataclasses\.dataclass
    | functools\.reduce | json\.(load|dump)s? | re\.(compile|escape|sub|search|(full)?match|split)
    | pathlib\.Path | sys\.path(\.(insert|append))? | os\.(getenv|environ(\.get)?)
    | os\.path\.(join|(dir|base)name|(abs|real)path)
    | narwhals\.(?!dependencies|.*namespace){_ANY}(\.{_ANY})?
    | pyspark\.sql\.(DataFrame|Row|Column|(window\.)?Window(\.{_ANY})?|(functions|types)\.{_ANY})
    | pandas\.(DataFrame|Series|Index|Categorical|Timestamp|Timedelta|DateOffset|Grouper|NamedAgg
        |NA|NaT|to_(datetime|numeric|timedelta)|concat|merge|merge_asof|melt|pivot_table|crosstab
        |q?cut|date_range|get_dummies|(is|not)(na|null))
    | numpy\.(where|select|nan|inf|pi|u?int\d+|float\d+|abs|ceil|clip|exp|floor|is(nan|finite)
        |log(1p|2|10)?|m(ax|in)imum|round|sign|sqrt|arange|array|zeros|ones)""",
    re.VERBOSE,
)
_MODULES = re.compile(
    r"math|itertools|typing|datetime|dataclasses|functools|json|re|pathlib|sys|os(\.path)?|narwhals"
    r"|pandas|numpy|pyspark\.sql\.(functions|types)"
)
_BUILTINS = re.compile(
    r"abs|all|any|bool|dict|enumerate|filter|float|int|isinstance|len|list|map|max|min|print"
    r"|range|reversed|round|set|sorted|str|sum|tuple|zip|__(file|name)__|[A-Z]\w*(Error|Exception)"
)
# The ways from a frame to its library, its session or an evaluator.
_WAYS_OUT = re.compile(
    r"_.*|.*namespace.*|implementation|spark(Session|Context)|sql_ctx|rdd|write(To|Stream)?|plot"
    r"|open|hist|boxplot|style|eval|query|pandas_api|mro|(f|gi|cr|ag|tb)_\w+"
    r"|to_(?!dict|list|native|frame|numpy|datetime|date|period).*"
)


def only_builds_frames(files: Collection[str]) -> bool:
    """`files` are all of a task's Python code."""
    own = {part for file in files for part in Path(file).with_suffix("").parts}
    try:
        nodes = [node for file in files for node in ast.walk(ast.parse(Path(file).read_bytes()))]
    except (OSError, SyntaxError, ValueError, RecursionError):
        return False
    # One table for all files, since one may hand another the libraries that it imported.
    libraries: dict[str, str] = {}
    borrowed = set()
    for name, imported, bound in _imports(nodes):
        package = imported.partition(".")[0]
        if _LIBRARY_NAMES.fullmatch(imported) or _MODULES.fullmatch(imported):
            if libraries.setdefault(name, bound) != bound:
                return False
        elif name == "*" or package not in {"", *own} or _is_installed(package):
            return False
        elif name != (last := imported.rpartition(".")[2]):
            borrowed.add(last)
    inner = {node.value for node in nodes if isinstance(node, ast.Attribute)}
    return borrowed.isdisjoint(libraries) and all(
        _is_harmless(node, libraries, has_attribute=node in inner)
        for node in nodes
        if isinstance(node, ast.Attribute | ast.Name)
    )


@cache
def _is_installed(package: str) -> bool:
    return bool(package and importlib.util.find_spec(package))


def _imports(nodes: list[ast.AST]) -> Iterator[tuple[str, str, str]]:
    """Each name that an import binds, what is imported for it, and what the name stands for."""
    for node in nodes:
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            name = alias.asname or alias.name.partition(".")[0]
            if isinstance(node, ast.ImportFrom):
                full = f"{'.' * node.level}{node.module or ''}.{alias.name}"
                yield name, full, full
            else:
                yield name, alias.name, alias.name if alias.asname else name


def _is_harmless(
    node: ast.Attribute | ast.Name, libraries: dict[str, str], *, has_attribute: bool
) -> bool:
    parts, start = list[str](), node
    while isinstance(start, ast.Attribute):
        parts, start = [start.attr, *parts], start.value  # type: ignore[assignment]
    root = start.id if isinstance(start, ast.Name) else ""
    if parts and not isinstance(node.ctx, ast.Load):
        return root == "self" and len(parts) == 1
    if root in libraries:
        return has_attribute or bool(_LIBRARY_NAMES.fullmatch(".".join([libraries[root], *parts])))
    if parts:
        return not (
            _WAYS_OUT.fullmatch(parts[-1]) or _MODULES.fullmatch(libraries.get(parts[-1], ""))
        )
    return not (root.startswith("__") or hasattr(builtins, root)) or bool(_BUILTINS.fullmatch(root))
