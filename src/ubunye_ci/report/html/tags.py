"""Building HTML in which every string is text unless it came from `tag`.

Importing a template engine and compiling a page would take longer than all the reports together.
"""

from __future__ import annotations

from collections.abc import Iterable
from html import escape
from typing import TypeAlias

from ubunye_ci.report import text


class Html(str):
    """Markup that is already escaped."""


Content: TypeAlias = "str | Iterable[Content] | None"


def _markup(content: Content) -> str:
    if isinstance(content, Html):
        return content
    if isinstance(content, str):
        return escape(text.line(content, 1000), quote=False)
    return "".join(map(_markup, content)) if content else ""


def tag(selector: str, /, *content: Content, **attributes: object) -> Html:
    """`tag("td.number", "5", title="rows")`. An attribute that is None is left out."""
    name, _, classes = selector.partition(".")
    opening = f'{name} class="{classes.replace(".", " ")}"' if classes else name
    for key, value in attributes.items():
        if value is not None:
            opening += f' {key.replace("_", "-")}="{escape(text.line(str(value), 2000))}"'
    return Html(f"<{opening}>{_markup(content)}</{name}>")


def pre(content: str, limit: int = 20_000) -> Html:
    return tag("pre", Html(escape(text.lines(content, limit), quote=False)))


def table(titles: Iterable[Content], rows: Iterable[Html]) -> Html:
    head = tag("thead", tag("tr", (tag("th", title) for title in titles)))
    return tag("div.scroll", tag("table", head, tag("tbody", rows)))
