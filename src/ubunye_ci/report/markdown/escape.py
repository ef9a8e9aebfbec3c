"""Users' text in Markdown that GitHub, GitLab and Azure all leave as text.

Their mentions, references and links are found after Markdown's own escapes are undone, but never
inside code. So doubtful text is written as code. Where even the raw characters matter (a table's
pipe, a quick action, a logging command, a comment's marker), they become character references.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import groupby
from urllib.parse import quote

from ubunye_ci.report import text

_ACTIVE = re.compile(r"""[^\w .,=+'"()\n-]|_""")
_PATH = re.compile(r"[^\W_]+(?:[_/.-][^\W_]+)*")
_FITS_BACKTICKS = re.compile(r"""(?! )(?:[\w ./,=+'"()%-]|:(?!:))+(?<! )""")
_ORDINARY_WORD = re.compile(
    r"""[("']*(?:[^\W\d_]+(?:['-][^\W\d_]+)*|[+-]?\d{1,6}(?:[,.:-]\d{1,4})*%?|->|-)?[)"'.,;:?]*"""
)
_UNFIT_FOR_FENCE = re.compile(r"```|##|<!--|>>>|@[\w<]|#\d|^\s*(?:/|::)", re.MULTILINE)


def _references(plain: str) -> str:
    # Hexadecimal, since a decimal reference holds what looks like an issue number.
    return _ACTIVE.sub(lambda found: f"&#x{ord(found[0]):X};", plain)


def tag_code(value: str, limit: int = 200) -> str:
    """Code for use inside an HTML element, where backticks mean nothing."""
    shown = text.line(value, limit)
    return f"<code>{shown if _PATH.fullmatch(shown) else _references(shown)}</code>"


def code(value: str, limit: int = 200) -> str:
    shown = text.line(value, limit)
    return f"`{shown}`" if _FITS_BACKTICKS.fullmatch(shown) else tag_code(value, limit)


def prose(sentence: str, limit: int = 500) -> str:
    """A sentence, not for the start of a line, with all but its ordinary words as code."""
    words = text.line(sentence, limit).split(" ")
    parts = []
    for ordinary, run in groupby(words, key=lambda word: bool(_ORDINARY_WORD.fullmatch(word))):
        joined = " ".join(run)
        if ordinary:
            parts.append(joined.replace(">", "&gt;"))
        else:
            body = joined.rstrip(".,;:")
            parts.append(code(body, len(body)) + joined[len(body) :])
    return " ".join(parts)


def block(content: str, language: str = "text", limit: int = 4000) -> str:
    shown = text.lines(content, limit)
    if _UNFIT_FOR_FENCE.search(shown):
        one_line = _references(shown).replace("\n", "&#xA;")
        return f"<pre><code>{one_line}</code></pre>"
    return f"```{language}\n{shown}\n```"


def link_to(label: str, url: str | None) -> str:
    if not url or not text.is_web_address(url):
        return ""
    address = quote(url, safe="/:?&=%#+,;", errors="replace").replace("##", "#%23")
    return f"[{label}]({address})"


def mermaid_label(value: str) -> str:
    return re.sub(r"[^\w /.-]", lambda found: f"#{ord(found[0])};", text.line(value, 80))


def row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |\n"


def header(titles: list[str], numeric: Iterable[str] = ()) -> str:
    return row(titles) + row("--:" if title in numeric else "---" for title in titles)
