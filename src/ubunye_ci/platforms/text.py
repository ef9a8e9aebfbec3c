"""Taking out of relayed text whatever a terminal or a log viewer would act on."""

from __future__ import annotations

import re

_SEQUENCE = re.compile(
    r"\x1b\[[0-?]{0,64}[ -/]{0,4}[@-~]"  # colours and cursor moves
    r"|\x1b\][^\x07\x1b\n]{0,2048}(?:\x07|\x1b\\)"  # titles, links and the clipboard
    r"|[\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\u202a-\u202e\u2066-\u2069]"
)
_BREAK = re.compile(r"\r\n?|[\x0b\x0c\x85\u2028\u2029]")


def plain(text: str) -> str:
    """The text with no control character but tab and line feed."""
    return _BREAK.sub("\n", _SEQUENCE.sub("", text))


def one_line(text: str) -> str:
    return plain(text).replace("\n", " ")
