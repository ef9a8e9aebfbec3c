"""The `dt` that a user types: a date, a word or a range."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, time, timedelta, timezone

from ubunye_ci.core.errors import UsageError, did_you_mean

MAX_DATES = 3660
_WORDS = {"today": 0, "yesterday": 1}
# YAML readers hand an unquoted date on as midnight.
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)([T ]00:00:00(\.0+)? ?(Z|UTC|\+00:?00))?")
_YEAR_LAST = re.compile(
    r"\d\d?[-/. ]+(\d\d?|[A-Za-z]{3,9})[-/., ]+\d{2,4}|[A-Za-z]{3,9}\.? \d\d?,? \d{4}"
)
_JAVA_FIELDS = {"yyyy": "%Y", "YYYY": "%Y", "MMM": "%b", "MM": "%m", "dd": "%d", "DD": "%d"}


def expand(typed: str, today: Callable[[], date], *, own_format: bool = False) -> list[str]:
    """The values to run, in order. With a format of the user's own (`dtf`), text stays as typed."""
    first, dots, last = typed.partition("..")
    if not dots:
        return [_one(typed.strip(), today, own_format)]
    ends = [_one(end.strip(), today, own_format=False) for end in (first, last)]
    if not all(re.fullmatch(r"\d{4}-\d\d-\d\d", end) for end in ends):
        raise UsageError(f"dt '{typed}' is not a range of dates. Write 2026-07-01..2026-07-07.")
    start, stop = map(date.fromisoformat, ends)
    if start > stop:
        raise UsageError(f"dt '{typed}' ends before it starts. Write {stop}..{start}.")
    if (stop - start).days >= MAX_DATES:
        raise UsageError(f"dt '{typed}' is over {MAX_DATES:,} days. Backfill it in parts.")
    return [str(start + timedelta(days)) for days in range((stop - start).days + 1)]


def day(dt: object, spelling: object = None) -> str | None:
    """One text for all the ways to write a date. `spelling` is `dtf`, in Python's or Java's terms."""
    if not dt:
        return None
    pattern = str(spelling or "")
    for java, python in _JAVA_FIELDS.items() if "%" not in pattern else ():
        pattern = pattern.replace(java, python)
    # A format that leaves out the day, or adds the hour, names something else.
    if len(set(re.findall(r"%.", pattern))) == 3 and "%d" in pattern:
        with suppress(ValueError, re.error):
            parsed = datetime.strptime(str(dt), pattern)
            if parsed.time() == time() and parsed.year != 1900:
                return str(parsed.date())
    with suppress(ValueError):
        if re.match(r"\d{4}-\d\d-\d\d[T ]\d\d", str(dt)):
            moment = datetime.fromisoformat(re.sub(r" ?(Z|UTC)$", "+00:00", str(dt)))
            # Midnight in any zone is how a scheduler names that day.
            return str(moment.date()) if moment.time() == time() else _in_utc(moment).isoformat()
    return year_first(re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", str(dt))) or str(dt)


def _in_utc(moment: datetime) -> datetime:
    return moment.astimezone(timezone.utc).replace(tzinfo=None) if moment.tzinfo else moment


def year_first(text: str) -> str | None:
    """As YYYY-MM-DD, if the text is a date that begins with its year."""
    found = _YEAR_FIRST.fullmatch(text)
    return f"{found[1]}-{found[2]:0>2}-{found[3]:0>2}" if found else None


def _one(text: str, today: Callable[[], date], own_format: bool) -> str:
    if text.lower() in _WORDS:
        return str(today() - timedelta(_WORDS[text.lower()]))
    if text.lower() in ("none", "null", "undefined") or re.search(r"\{\{|\$[({]", text):
        raise UsageError(
            f"dt is '{text}', which was never filled in. Pass a date such as 2026-07-13."
        )
    if own_format:
        return text
    if found := _YEAR_FIRST.fullmatch(text):
        try:
            return str(date(int(found[1]), int(found[2]), int(found[3])))
        except ValueError as error:
            raise UsageError(f"dt '{text}' is not a date: {error}.") from None
    if _YEAR_LAST.fullmatch(text):
        raise UsageError(
            f"dt '{text}' is not written year first. Write it as YYYY-MM-DD, "
            "or pass --dtf if your paths use this spelling."
        )
    if text.isalpha() and (hint := did_you_mean(text, _WORDS)):
        raise UsageError(f"dt '{text}' is not a date.{hint}")
    return text
