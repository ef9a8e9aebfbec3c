"""Three-part table names, as the two-part names under which the local catalog keeps them.

Spark's own catalog has one level of schemas, so `main.shop.orders` is `main__shop.orders` there.
"""

from __future__ import annotations

import re
from collections.abc import Container
from dataclasses import dataclass, field

from ubunye_ci.core.sql import identifier

_PART = r"`(?:[^`]|``)+`|\w+"
_NAME = rf"(?:{_PART})(?:\s*\.\s*(?:{_PART}))*"
_TOKEN = re.compile(
    rf"""--[^\n]*|/\*.*?\*/|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|{_NAME}|\S""", re.DOTALL
)
_BEFORE_TABLE = re.compile(
    r"(FROM|JOIN|USING|TABLE|VIEW|INTO|OVERWRITE|UPDATE|CLONE|LIKE|HISTORY|DETAIL|DESC(RIBE)?"
    r"|OPTIMIZE|VACUUM|RESTORE|REFRESH|TBLPROPERTIES|PARTITIONS|FUNCTION|IN)"
)
_BEFORE_SCHEMA = re.compile(
    r"(CREATE|DROP|ALTER|DESC(RIBE)?|USE|COMMENT ON) (SCHEMA|DATABASE|NAMESPACE)|USE"
    r"|SHOW (TABLES?|VIEWS) (IN|FROM)"
)
_PASSED_OVER = {"IF", "NOT", "EXISTS", "EXTENDED", "FORMATTED"}
_ENDS_FROM = re.compile(
    r"SELECT|WHERE|GROUP|ORDER|SORT|CLUSTER|DISTRIBUTE|HAVING|QUALIFY|LIMIT|WINDOW|LATERAL|SET"
)
_FILE_FORMATS = {
    "delta",
    "parquet",
    "csv",
    "json",
    "orc",
    "avro",
    "text",
    "binaryfile",
    "global_temp",
}


@dataclass
class TableNames:
    #: Catalogs that Spark was given, whose names stay as they are.
    real: Container[str]
    #: The catalog that USE CATALOG chose, if it is a local one.
    current: str | None = None
    #: The schemas of the names that were translated, each with its catalog.
    schemas: dict[str, str] = field(default_factory=dict)

    def is_local(self, catalog: str) -> bool:
        return catalog.lower() != "spark_catalog" and catalog not in self.real

    def table(self, name: str) -> str:
        parts = parts_of(name)
        if len(parts) == 2 and parts[0].lower() in _FILE_FORMATS:
            return name
        schema = self._schema(parts[:-1])
        return f"{schema}.{identifier(parts[-1])}" if schema else name

    def schema(self, name: str) -> str:
        return self._schema(parts_of(name)) or name

    def sql(self, statement: str) -> str:
        """A name is a table's by the word before it, since `a.b.c` may also be a struct's field."""
        tokens = [t for t in _TOKEN.finditer(statement) if not t[0].startswith(("--", "/*"))]
        words: list[str] = []
        new: dict[int, str] = {}
        # For each open bracket: the word before it, and whether a FROM clause is under way.
        levels = [("", False)]
        for number, token in enumerate(tokens):
            text, word, before = token[0], token[0].upper(), words[-1] if words else ""
            opener, in_from = levels[-1]
            if word in _PASSED_OVER:
                continue
            if before == "FROM" and (words[-2:-1] == ["DISTINCT"] or _takes_from(opener)):
                before, levels[-1] = "", (opener, False)
            if len(words) < 4 and _BEFORE_SCHEMA.fullmatch(" ".join(words)):
                if word not in ("SCHEMA", "DATABASE", "NAMESPACE", "CATALOG"):
                    new[number] = self.schema(text)
            elif _BEFORE_TABLE.fullmatch(before) or (before == "," and in_from):
                if before not in ("LIKE", "IN") or (
                    words[0] in ("CREATE", "SHOW") and "SELECT" not in words
                ):
                    new[number] = self.table(text)
            elif before == "(" and opener in ("IDENTIFIER", "TABLE_CHANGES") and text[0] in "'\"":
                new[number] = f"{text[0]}{self.table(text[1:-1])}{text[0]}"
            if word == "(":
                levels.append((words[-1] if words else "", before in ("FROM", "JOIN")))
            elif word == ")":
                levels = levels[:-1] or levels
            elif word == "FROM" or _ENDS_FROM.fullmatch(word):
                levels[-1] = (opener, word == "FROM")
            words.append(word)
        self._qualified_columns([token[0] for token in tokens], new)
        for number in sorted(new, reverse=True):
            start, end = tokens[number].span()
            statement = statement[:start] + new[number] + statement[end:]
        return statement

    def _qualified_columns(self, texts: list[str], new: dict[int, str]) -> None:
        """`main.shop.orders.id` and `main.shop.orders.*`, where that table is in the statement."""
        tables = {tuple(parts_of(texts[n].lower())): new[n] for n in new if new[n] != texts[n]}
        for number, text in enumerate(texts):
            parts = parts_of(text)
            if len(parts) > 2 and (table := tables.get(tuple(map(str.lower, parts[:3])))):
                new[number] = ".".join([table, *map(identifier, parts[3:])])

    def _schema(self, parts: list[str]) -> str | None:
        if len(parts) == 1 and self.current and "__" not in parts[0]:  # or it is translated already
            parts = [self.current, *parts]
        if len(parts) != 2 or not self.is_local(parts[0]):
            return None
        schema = "__".join(map(_plain, parts))
        self.schemas[schema] = parts[0]
        return schema


def parts_of(name: str) -> list[str]:
    """Empty for text that is no name."""
    if not re.fullmatch(_NAME, name.strip()):
        return []
    parts = re.findall(_PART, name)
    return [part[1:-1].replace("``", "`") if part[0] == "`" else part for part in parts]


def as_written(message: str) -> str:
    """Spark's message, with names as the user knows them."""
    return re.sub(r"(?:`spark_catalog`\.)?`(\w+?)__(\w+)`", r"`\1`.`\2`", message)


def _plain(part: str) -> str:
    """In the characters that Hive allows, with no `__`, so that distinct names stay distinct."""
    odd = r"[^a-z0-9_]|_(?=_|0x|$)|(?<=_)_|^_"
    return re.sub(odd, lambda found: f"_0x{ord(found[0]):x}x", part.lower())


def _takes_from(function: str) -> bool:
    return function in ("EXTRACT", "TRIM", "SUBSTRING", "SUBSTR", "OVERLAY")
