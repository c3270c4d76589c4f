"""The date that a query names, in figures or in English. Days are those of UTC."""

from __future__ import annotations

import re
from bisect import bisect_right
from dataclasses import dataclass
from datetime import UTC, datetime

DAY_SECONDS = 86_400
_TOLD_WITHIN_DAYS = 7  # People tell of a thing in the days after it happened.
_YEARS_BACK = 10  # How many years a date without one is looked for in.

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>(?:19|20)\d\d)\b"
_DATES = [
    re.compile(pattern, re.IGNORECASE | re.ASCII)
    for pattern in (
        rf"(?<![\w-]){_YEAR}[-/](?P<month>\d\d?)(?:[-/](?P<day>\d\d?))?(?:\b|(?=T\d))",
        rf"\b(?P<day>\d\d?)\.(?P<month>\d\d?)\.{_YEAR}",
        rf"\b{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR})?",
        rf"\b{_MONTH} {_DAY}(?:,? ?{_YEAR})?",
        rf"\b{_MONTH},? (?:of )?{_YEAR}",
        rf"\b(?:in|during|of|last|early|late|mid)[ -]{_MONTH}",
        rf"\b(?:in|during|of) {_YEAR}",
    )
]

# The first and last day that each may mean, counted back from today.
_DAYS_AGO = {
    "day before yesterday": (2, 2),
    "yesterday": (1, 1),
    "last night": (1, 0),
    **dict.fromkeys(("today", "tonight", "this morning", "this afternoon", "this evening"), (0, 0)),
    "this week": (6, 0),
    "last week": (14, 1),
    "this month": (30, 0),
    "last month": (61, 1),
}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_NUMBERS = "one two three four five six seven eight nine ten eleven twelve"
_COUNTS = {"a": 1, "an": 1, "a couple of": 2, "a few": 3}
_COUNTS |= {word: count for count, word in enumerate(_NUMBERS.split(), 1)}
_UNIT_DAYS = {"hour": 1 / 24, "day": 1, "week": 7, "month": 30.44, "year": 365.25}
_LENGTH = rf"(?P<count>\d{{1,4}}|{'|'.join(_COUNTS)}) (?P<unit>{'|'.join(_UNIT_DAYS)})s?"
_AGO, _WITHIN, _NAMED, _WEEKDAY, _WHOLE_YEAR = (
    re.compile(rf"\b(?:{pattern})\b", re.IGNORECASE | re.ASCII)
    for pattern in (
        f"{_LENGTH} ago",
        f"(?:last|past) {_LENGTH}",
        "|".join(_DAYS_AGO),
        f"(?:last|this past) (?P<weekday>{'|'.join(_WEEKDAYS)})",
        "(?P<which>this|last) year",
    )
)


@dataclass(frozen=True, slots=True)
class Period:
    """When a note on the query's date would have been made: rising edges, in POSIX seconds."""

    words: str  # As the query has them.
    exact: tuple[float, ...]
    near: tuple[float, ...]  # Those, and the days around them.
    is_counted: bool = False  # Like "3 days ago", whose words no note of that day would hold.

    def holds(self, when: float) -> bool:
        return bisect_right(self.exact, when) % 2 == 1

    def is_near(self, when: float) -> bool:
        return bisect_right(self.near, when) % 2 == 1


def period(query: str, now: datetime) -> Period | None:
    return _absolute(query, now) or _relative(query, now)


def _absolute(query: str, now: datetime) -> Period | None:
    found = next(filter(None, (pattern.search(query) for pattern in _DATES)), None)
    if found is None:
        return None
    date = found.groupdict()
    recent = range(now.year - _YEARS_BACK, now.year + 1)
    years = [int(date["year"])] if date.get("year") else recent
    spans = [span for year in years if (span := _span(year, date.get("month"), date.get("day")))]
    later = _TOLD_WITHIN_DAYS * DAY_SECONDS
    near = tuple(edge for start, end in spans for edge in (start, end + later))
    return Period(found[0], sum(spans, ()), near) if spans else None


def _span(year: int, month: str | None, day: str | None) -> tuple[float, ...]:
    month = month and month.lower()
    number = 1 if not month else int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1
    try:
        start = datetime(year, number, int(day or 1), tzinfo=UTC).timestamp()
        if day:
            return start, start + DAY_SECONDS
        after = (year + number // 12, number % 12 + 1) if month else (year + 1, 1)
        return start, datetime(*after, 1, tzinfo=UTC).timestamp()
    except ValueError:  # Such as 2023-13 or 30 February: a number, then, and not a date.
        return ()


def _relative(query: str, now: datetime) -> Period | None:
    today = now.timestamp() // DAY_SECONDS

    def days(first: float, last: float) -> tuple[float, float]:
        return (today - first) * DAY_SECONDS, (today - last + 1) * DAY_SECONDS

    if found := _AGO.search(query) or _WITHIN.search(query):
        count, unit = found["count"].lower(), _UNIT_DAYS[found["unit"].lower()]
        length = unit * (int(count) if count.isdigit() else _COUNTS[count])
        back = today - (now.timestamp() - length * DAY_SECONDS) // DAY_SECONDS
        if found.re is _WITHIN:
            return Period(found[0], days(back, 0), days(back, 0), is_counted=True)
        # "Two weeks ago" is meant to the nearest week, and may be one out.
        exact, near = unit // 2, max(int(unit), 1)
        spans = days(back + exact, back - exact), days(back + near, back - near)
        return Period(found[0], *spans, is_counted=True)
    span: tuple[float, ...] = ()
    if found := _NAMED.search(query):
        span = days(*_DAYS_AGO[found[0].lower()])
    elif found := _WEEKDAY.search(query):
        back = (now.weekday() - _WEEKDAYS.index(found["weekday"].lower())) % 7 or 7
        span = days(back, back)
    elif found := _WHOLE_YEAR.search(query):
        span = _span(now.year - (found["which"].lower() == "last"), None, None)
    return Period(found[0], span, span, "before" in found[0].lower()) if found and span else None
