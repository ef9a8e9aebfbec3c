"""Cron and Quartz schedules: checking them, and saying each in the other's words."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from itertools import groupby, islice
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from ubunye_ci.core.errors import did_you_mean

PRESETS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@quarterly": "0 0 1 1,4,7,10 *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_DAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")


@dataclass(frozen=True)
class _Field:
    name: str
    low: int
    high: int
    words: tuple[str, ...] = ()

    def number(self, text: str) -> int:
        if text in self.words:
            return self.low + self.words.index(text)
        if not re.fullmatch("[0-9]{1,4}", text) or not self.low <= int(text) <= self.high:
            raise ValueError(f"its {self.name} '{text}' is not from {self.low} to {self.high}")
        return int(text)

    def values(self, text: str) -> frozenset[int]:
        return frozenset(value for term in text.split(",") for value in self._term(term))

    def _term(self, term: str) -> list[int]:
        span, slash, step = term.partition("/")
        first, dash, last = span.partition("-")
        if span == "*":
            start, stop = self.low, self.high
        else:
            start = self.number(first)
            stop = self.number(last) if dash else self.high if slash else start
        every = _Field(f"{self.name} step", 1, self.high + 1).number(step) if slash else 1
        # A range may pass the end, as FRI-MON does; cron's 7 is the Sunday that 0 is.
        top = 6 if self is _CRON_WEEKDAY else self.high
        wrapped = [*range(start, top + 1), *range(self.low, stop + 1)]
        return (list(range(start, stop + 1)) if start <= stop else wrapped)[::every]

    def spell(self, values: frozenset[int]) -> str:
        """In the few forms that every scheduler reads alike."""
        ordered = sorted(values)
        if len(ordered) > self.high - self.low:
            return "*"
        if len(ordered) > 2 and self.low == 0 and not self.words:
            step = ordered[1] - ordered[0]
            if ordered == list(range(0, self.high + 1, step)):
                return f"*/{step}"
        runs = [
            [v for _, v in run] for _, run in groupby(enumerate(ordered), lambda p: p[1] - p[0])
        ]
        return ",".join(f"{r[0]}-{r[-1]}" if len(r) > 2 else ",".join(map(str, r)) for r in runs)


_SECOND, _MINUTE, _HOUR = _Field("second", 0, 59), _Field("minute", 0, 59), _Field("hour", 0, 23)
_DAY, _MONTH = _Field("day of the month", 1, 31), _Field("month", 1, 12, _MONTHS)
_CRON_WEEKDAY = _Field("day of the week", 0, 7, _DAYS)
_QUARTZ_WEEKDAY = _Field("day of the week", 1, 7, _DAYS)
_WEEKDAY, _YEAR = _Field("day of the week", 0, 6, _DAYS), _Field("year", 1970, 2099)


@dataclass(frozen=True)
class Schedule:
    """Fields are in cron's spelling and numbering. Schedules that mean the same are equal."""

    second: str
    minute: str
    hour: str
    day: str
    month: str
    weekday: str
    year: str = "*"

    def cron(self) -> str:
        """For Airflow, Prefect and Dagster."""
        lacking = {
            "seconds": self.second != "0",
            "years": self.year != "*",
            f"the day '{self.day}'": "W" in self.day or "L-" in self.day,
        }
        for what in filter(lacking.get, lacking):
            raise ValueError(f"cron has no way to say {what}. Write five-field cron")
        weekday = re.sub(r"(\d)L", r"L\1", self.weekday)
        return " ".join([self.minute, self.hour, self.day, self.month, weekday])

    def quartz(self) -> str:
        if "*" not in (self.day, self.weekday):
            raise ValueError(
                "Quartz cannot fire on both days of the month and days of the week. "
                "Make one of the two *"
            )
        # Quartz counts weekdays from 1; only its L form needs the number.
        weekday = re.sub(
            r"(?<!#)(\d)(L?)",
            lambda d: f"{int(d[1]) + 1}L" if d[2] else _DAYS[int(d[1])],
            self.weekday,
        )
        # Quartz ignores whatever follows a named range.
        weekday = re.sub(
            r"(\w+)-(\w+)",
            lambda r: (
                ",".join(_DAYS[_DAYS.index(r[1]) : _DAYS.index(r[2]) + 1])
                if "," in weekday
                else r[0]
            ),
            weekday,
        )
        day, weekday = (self.day, "?") if weekday == "*" else ("?", weekday)
        fields = [self.second, self.minute, self.hour, day, self.month, weekday, self.year]
        return " ".join(fields[:-1] if self.year == "*" else fields)

    def words(self) -> str:
        """A daily time such as 02:00, or else the line itself."""
        try:
            line = self.cron()
        except ValueError:
            return f"'{self.quartz()}'"
        daily = re.fullmatch(r"(\d+) (\d+) \* \* \*", line)
        return f"{daily[2]:0>2}:{daily[1]:0>2}" if daily else f"'{line}'"

    def upcoming(self, after: datetime, count: int) -> list[datetime]:
        """The next fire times; none where only Quartz can work them out."""
        if self.year != "*" or re.search(r"\dW|L-", self.day):
            return []
        line = " ".join([self.second, self.minute, self.hour, self.day, self.month, self.weekday])
        return list(islice(CronSim(line.removeprefix("0 "), after), count))

    def meets_clock_change(self, zone: str) -> bool:
        """Whether it names an hour that daylight saving skips or repeats."""
        return self.hour != "*" and bool(_HOUR.values(self.hour) & _changing_hours(zone))


@functools.lru_cache(maxsize=1024)
def parse(text: str) -> Schedule:
    """Raises ValueError, whose text completes "... is not a schedule: "."""
    fields = PRESETS.get(text.strip().lower(), text).upper().split()
    if len(fields) == 5:
        schedule = _from_cron(*fields)
    elif len(fields) in (6, 7):
        schedule = _from_quartz(*fields)
    else:
        raise ValueError(
            "write five cron fields such as '0 2 * * *', six or seven Quartz fields, or a preset "
            f"such as @daily.{did_you_mean(text, [*PRESETS, '@upstream'])}"
        )
    try:
        CronSim(
            f"0 0 {re.sub('.*[LW].*', '1', schedule.day)} {schedule.month} {schedule.weekday}",
            datetime.min,
        )
    except CronSimError:
        raise ValueError("none of its months has that day") from None
    return schedule


def _from_cron(minute: str, hour: str, day: str, month: str, weekday: str) -> Schedule:
    day, weekday = (field.replace("?", "*") for field in (day, weekday))
    days = day if day == "L" else _DAY.spell(_DAY.values(day))
    weekdays = _weekdays(weekday, _CRON_WEEKDAY)
    if "*" not in (day, weekday):
        if "*" in day + weekday or re.search("[#L]", weekdays):
            raise ValueError(
                "schedulers disagree on whether both of these day fields must match, or either. "
                "Make one of them *"
            )
        if "*" in (days, weekdays):
            days = weekdays = "*"
    return Schedule(
        "0", _plain(minute, _MINUTE), _plain(hour, _HOUR), days, _plain(month, _MONTH), weekdays
    )


def _from_quartz(
    second: str, minute: str, hour: str, day: str, month: str, weekday: str, year: str = "*"
) -> Schedule:
    if (day == "?") == (weekday == "?"):
        raise ValueError(
            "Quartz, which starts with the second, needs ? in exactly one of its two day fields. "
            "For cron, write five fields"
        )
    if special := re.fullmatch(r"L(?:-(\d+))?W?|(\d+)W", day):
        _DAY.number(special[1] or special[2] or "1")
    else:
        day = _plain(day.replace("?", "*"), _DAY)
    weekday = _weekdays({"?": "*", "L": "7"}.get(weekday, weekday), _QUARTZ_WEEKDAY)
    times = (_plain(second, _SECOND), _plain(minute, _MINUTE), _plain(hour, _HOUR))
    return Schedule(*times, day, _plain(month, _MONTH), weekday, _plain(year, _YEAR))


def _plain(text: str, field: _Field) -> str:
    return field.spell(field.values(text))


def _weekdays(text: str, field: _Field) -> str:
    if special := re.fullmatch(r"(\w+)(#[1-5]|L)", text):
        return f"{(field.number(special[1]) - field.low) % 7}{special[2]}"
    if field is _CRON_WEEKDAY and re.search(r"(^|,)\w+/", text):
        raise ValueError("schedulers disagree on where its weekday step ends. List the days")
    return _WEEKDAY.spell(frozenset((value - field.low) % 7 for value in field.values(text)))


@functools.cache
def zone_name(text: str) -> str:
    """The time zone as its database spells it."""
    if text.upper() == "UTC":
        return "UTC"
    known = {name.lower(): name for name in available_timezones() - {"localtime", "Factory"}}
    if text.lower() not in known:
        hint = did_you_mean(text, known.values()) or " Write it like Europe/Berlin."
        raise ValueError(f"'{text}' is not a time zone.{hint}")
    return known[text.lower()]


@functools.cache
def _changing_hours(zone: str) -> frozenset[int]:
    local, now = ZoneInfo(zone), datetime.now(timezone.utc).replace(minute=30)
    days = [(now + timedelta(days)).replace(tzinfo=local) for days in range(367)]
    return frozenset(
        moment.hour
        for day in days
        if day.utcoffset() != (day + timedelta(1)).utcoffset()
        for moment in (day + timedelta(hours=hours) for hours in range(25))
        if moment.replace(fold=0).utcoffset() != moment.replace(fold=1).utcoffset()
    )
