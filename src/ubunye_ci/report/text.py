"""Making any text fit to be shown: visible, short, and with numbers that read well."""

from __future__ import annotations

import re
from collections.abc import Collection
from itertools import islice

from ubunye_ci.core.secrets import shortened

_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")
# Control characters, those that reorder or break lines unseen, and those that XML forbids.
_UNSEEN = r"\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff"
_UNSEEN_IN_LINES = re.compile(f"[{_UNSEEN}]")
_UNSEEN_IN_LINE = re.compile(rf"[\t\n{_UNSEEN}]")


def _spelled(found: re.Match[str]) -> str:
    return ascii(found[0])[1:-1]


def line(text: str, limit: int = 300) -> str:
    r"""The text on one line, with a newline spelled `\n`."""
    return _UNSEEN_IN_LINE.sub(_spelled, shortened(text, limit))


def lines(text: str, limit: int = 4000) -> str:
    """The text without colour codes. A long one keeps its end too, where a traceback's cause is."""
    if len(text) > limit:
        half = limit // 2
        text = f"{text[:half]}\n… {len(text) - 2 * half:,} characters left out …\n{text[-half:]}"
    plain = _COLOUR.sub("", text).replace("\r\n", "\n")
    return _UNSEEN_IN_LINES.sub(_spelled, plain).strip("\n")


def first_line(text: str, limit: int = 300) -> str:
    return line(text.strip().partition("\n")[0].rstrip(), limit)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: Collection[str], most: int) -> str:
    """The first few, and how many more."""
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(islice(items, most)) + more


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds < 59.95:
        return f"{seconds:.{2 if seconds < 1 else 1}f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def is_web_address(url: str | None) -> bool:
    return bool(url and url.lower().startswith(("https://", "http://")))
