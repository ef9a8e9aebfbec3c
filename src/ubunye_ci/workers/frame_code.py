"""Telling code that only builds frames, and so can leave nothing behind, from all other code.

Such a task is spared the copy of its worker. Whatever is not listed here counts against it, so a
gap in these lists costs time and never a wrong result.
"""

from __future__ import annotations

import ast
import builtins
import re

_ANY = r"[A-Za-z]\w*"
#: What may be imported, or reached from an import.
_LIBRARY_NAMES = re.compile(
    rf"""__future__\.annotations | ubunye\.core\.interfaces\.Task | (typing|math)\.{_ANY}
    | datetime\.(date|datetime|timedelta|timezone)(\.{_ANY})?
    | narwhals\.(?!dependencies){_ANY}(\.{_ANY})?
    | pyspark\.sql\.(DataFrame|Row|Column|(window\.)?Window(\.{_ANY})?)
    | pyspark\.sql\.(functions|types)\.[A-Za-z]\w*
    | pandas\.(DataFrame|Series|Index|Categorical|Timestamp|Timedelta|DateOffset|Grouper|NamedAgg
        |NA|NaT|to_(datetime|numeric|timedelta)|concat|merge|merge_asof|melt|pivot_table|crosstab
        |q?cut|date_range|get_dummies|(is|not)(na|null))
    | numpy\.(where|select|nan|inf|pi|u?int\d+|float\d+|abs|ceil|clip|exp|floor|is(nan|finite)
        |log\w*|m(ax|in)imum|round|sign|sqrt|arange|array|zeros|ones)""",
    re.VERBOSE,
)
_BUILTINS = re.compile(
    r"abs|all|any|bool|dict|enumerate|filter|float|int|isinstance|len|list|map|max|min|print|range"
    r"|reversed|round|set|sorted|str|sum|tuple|zip|[A-Z]\w*(Error|Exception)"
)
# The ways from a frame to its library, its session or an evaluator.
_WAYS_OUT = re.compile(
    r"_.*|.*namespace.*|implementation|spark(Session|Context)|sql_ctx|rdd|write.*|plot|hist|boxplot"
    r"|style|eval|query|pandas_api|to_(?!dict|list|native|frame|numpy|datetime|date|period).*"
    r"|(f|gi|cr|ag|tb)_\w+|mro"
)


def only_builds_frames(source: bytes) -> bool:
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError):
        return False
    imported: dict[str, str] = {}
    for node in nodes:
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            name, full = alias.asname or alias.name.partition(".")[0], alias.name
            if isinstance(node, ast.ImportFrom):
                full = f"{'.' * node.level}{node.module}.{alias.name}"
            # Importing runs a module, whether or not the task goes on to use it.
            if not any(
                _LIBRARY_NAMES.fullmatch(full + end) for end in ("", ".NA", ".nan", ".date")
            ):
                return False
            full = name if isinstance(node, ast.Import) and not alias.asname else full
            if imported.setdefault(name, full) != full:
                return False
    inner = {node.value for node in nodes if isinstance(node, ast.Attribute)}
    return all(_is_harmless(node, imported, node in inner) for node in nodes)


def _is_harmless(node: ast.AST, imported: dict[str, str], has_attribute: bool) -> bool:
    if isinstance(node, ast.Attribute) and not isinstance(node.ctx, ast.Load):
        return False
    if not isinstance(node, ast.Attribute | ast.Name):
        return True
    parts = ast.unparse(node).split(".")
    if parts[0] in imported and all(map(str.isidentifier, parts)):
        full = ".".join([imported[parts[0]], *parts[1:]])
        return has_attribute or bool(_LIBRARY_NAMES.fullmatch(full) and "namespace" not in full)
    if isinstance(node, ast.Attribute):
        return not _WAYS_OUT.fullmatch(node.attr)
    is_builtin = node.id.startswith("__") or hasattr(builtins, node.id)
    return not is_builtin or bool(_BUILTINS.fullmatch(node.id))
