"""Dates as people spell them. One that could be two days is refused, never guessed."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime, tzinfo
from typing import Any, Literal

from dateutil import parser, tz

from crdt_memory_integrity.names import normalize

from .rows import Unreadable

DateOrder = Literal["day-first", "month-first"]

_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d),?(.*)", re.DOTALL)
_YEAR_FIRST = re.compile(
    r"(\d{4})[-/.年년] ?(\d\d?)[-/.月월] ?(\d\d?)(?!\d)[.日일]?(.*)", re.DOTALL
)
_NUMBER = re.compile(r"\d+(\.\d+)?")
_ISO_HINT = "write it like 2026-01-31"


class Dates:
    """Reads one file's dates.

    Whether 01/02/2026 is in January or February is settled by `order`, or else by the
    file's other dates, which `survey` lists the first time that it matters. Dots
    suggest day-first, unless a dotted date in the file shows month-first.
    """

    def __init__(
        self, order: DateOrder | None = None, survey: Callable[[], Iterable[Any]] = tuple
    ) -> None:
        self._given = order
        self._survey = survey
        self._seen: set[tuple[DateOrder | None, bool]] | None = None

    def read(self, name: str, value: Any) -> datetime:
        """The moment that `value` names; UTC unless it has a zone."""
        text = _plain(value)
        try:
            if isinstance(value, date) or not _NUMBER.fullmatch(text):
                moment = self._from_text(text)
            else:
                moment = _from_number(text)
            return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        except Unreadable as error:
            raise Unreadable(f"{name} {text[:60]!r} {error}") from None
        except (ValueError, ArithmeticError):
            raise Unreadable(f"{name} {text[:60]!r} is not a date; {_ISO_HINT}") from None

    def _from_text(self, text: str) -> datetime:
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            pass
        if match := _YEAR_FIRST.fullmatch(text):
            year, month, day, clock = match.groups()
            return _spelled(f"{date(int(year), int(month), int(day))} {clock.lstrip('T')}")
        if match := _YEAR_LAST.fullmatch(text):
            return _spelled(f"{self._year_last(match)} {match[5]}")
        if _YEAR_LAST.search(text) or not re.search(r"[^\W\d]{3}", text):
            raise ValueError(text)  # Only a month's name makes the order of the rest certain.
        if not re.search(r"\d{4}|^\d\d?-[^\W\d]{3}-\d\d\b", text):
            raise Unreadable(f"has no four-digit year; {_ISO_HINT}")
        return _spelled(text)

    def _year_last(self, match: re.Match[str]) -> date:
        first, second, year = int(match[1]), int(match[3]), int(match[4])
        if len(match[4]) == 2:
            # Padded, 26/01/31 might as well begin with its year.
            if not self._given and len(match[1]) == len(match[3]) == 2 and second <= 12:
                raise _ambiguous()
            year = datetime.strptime(match[4], "%y").year
        order = self._given or _order_shown(match)
        if order is None and first != second:
            order = self._order_of_file(is_dotted=match[2] == ".")
        return date(year, second, first) if order == "day-first" else date(year, first, second)

    def _order_of_file(self, *, is_dotted: bool) -> DateOrder:
        if self._seen is None:
            matches = (_YEAR_LAST.fullmatch(_plain(value)) for value in self._survey())
            self._seen = {(_order_shown(match), match[2] == ".") for match in matches if match}
        orders = {order for order, _ in self._seen if order}
        # Beside 12/25/2025, a dotted date may be another writer's, so only dots overrule dots.
        if ("month-first", True) not in self._seen:
            if is_dotted:
                return "day-first"
            if (None, True) in self._seen:
                orders.add("day-first")
        if len(orders) != 1:
            raise _ambiguous()
        return orders.pop()


def _plain(value: Any) -> str:
    return normalize("NFKC", str(value)).strip()


def _ambiguous() -> Unreadable:
    return Unreadable(
        f"can be read in two ways; give --dates day-first or --dates month-first, or {_ISO_HINT}"
    )


def _order_shown(match: re.Match[str]) -> DateOrder | None:
    first, second = int(match[1]), int(match[3])
    if first <= 12 < second <= 31:
        return "month-first"
    return "day-first" if second <= 12 < first <= 31 else None


def _from_number(text: str) -> datetime:
    digits = len(text.partition(".")[0])
    if digits == len(text) == 8:
        return datetime.fromisoformat(text)
    if digits in (10, 13):  # Unix time since 2001, in seconds or milliseconds.
        return datetime.fromtimestamp(float(text) / 10 ** (digits - 10), UTC)
    if digits == 5:
        raise Unreadable(
            "looks like a spreadsheet's day number, which may count from 1900 or 1904; "
            "format the column as dates and save it again"
        )
    raise ValueError(text)


def _spelled(text: str) -> datetime:
    # dateutil reads GMT+2 as POSIX does, two hours behind; people mean ahead.
    text = re.sub(r"(?:GMT|UTC) ?(?=[-+]\d)", " ", text)
    # It also fills what is missing from a default. Two defaults show whether it had to.
    one, other = (
        parser.parse(text, default=default, tzinfos=_zone)
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
    )
    if one != other:
        raise Unreadable(f"lacks a day, a month or a year; {_ISO_HINT}")
    return one


def _zone(name: str | None, offset: int | None) -> tzinfo | None:
    if offset is not None:
        return tz.tzoffset(None, offset)
    if name:  # CST is in China, Cuba and Chicago.
        raise Unreadable(f"names its zone as {name}, which is not unique; give it like +01:00")
    return None
