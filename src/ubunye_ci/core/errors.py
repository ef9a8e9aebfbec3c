"""Errors that are shown to the user as one message, with no traceback."""

from __future__ import annotations

from collections.abc import Iterable

CANCELLED = "The call was cancelled before it finished."


class Failure(Exception):
    """The work could not be done. The message gives the cause and the remedy."""

    exit_code = 1

    def __init__(self, message: str, *, file: str | None = None, line: int | None = None) -> None:
        super().__init__(message)
        self.file = file
        self.line = line


class UsageError(Failure):
    """The call itself was wrong: a flag, a CI input or ubunye-ci.yaml."""

    exit_code = 2


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence, led by a space, that names the nearest choice; empty when none is near."""
    import difflib

    spelling = {choice.lower(): choice for choice in choices}
    near = difflib.get_close_matches(word.lower(), spelling, n=1)
    return f" Did you mean '{spelling[near[0]]}'?" if near else ""
