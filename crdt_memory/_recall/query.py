"""What a query asks for: words, exact phrases, a speaker and a date.

A query is plain text. No character in it is an operator, so none can be an error.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from crdt_memory._store.text import UNSPACED, fold

# English only. In other languages the common words just weigh little, by being common.
_STOP_WORDS = re.compile(
    r"\b(?<![\w-])(?:a|about|after|also|am|an|and|any|are|as|at|be|been|before|being|both|but|by"
    r"|can|could|did|do|does|doing|during|for|from|had|has|have|having|he|her|hers|him|his|how|i"
    r"|if|in|into|is|it|its|me|my|of|on|or|our|she|should|so|some|than|that|the|their|them|then"
    r"|there|these|they|this|those|to|us|was|we|were|what|when|where|which|while|who|whom|whose"
    r"|why|will|with|would|you|your)\b(?![-'’]t\b|-)|(?<=\w)['’](?:s|d|m|ll|re|ve)\b"
)
# A question has "did she buy" where its answer has "bought", and no stemmer joins the two.
_PAST_FORMS = dict(
    pair.split(":")
    for pair in re.findall(
        r"\S+",
        "become:became begin:began break:broke bring:brought build:built buy:bought catch:caught"
        " choose:chose come:came draw:drew drink:drank drive:drove eat:ate fall:fell feel:felt"
        " fight:fought find:found fly:flew forget:forgot freeze:froze get:got give:gave go:went"
        " grow:grew hear:heard hide:hid hold:held keep:kept know:knew lead:led leave:left lend:lent"
        " lose:lost make:made meet:met pay:paid ride:rode run:ran see:saw seek:sought sell:sold"
        " send:sent shoot:shot sing:sang sit:sat sleep:slept speak:spoke spend:spent stand:stood"
        " steal:stole swim:swam take:took teach:taught think:thought throw:threw wake:woke"
        " wear:wore win:won write:wrote",
    )
)
_COMPOUND = re.compile(r"(?<![^\W_])[^\W_]++(?:[-_./:@'’][^\W_]+)+")
_CAMEL_CASE = re.compile(r"\b[A-Za-z][a-z0-9]+(?:[A-Z][a-z0-9]+)+\b")
_OUTER_PUNCTUATION = re.compile(r"^\W+|(?<=\w)(?:['’]s)?\W*$")
_HUMP = re.compile(r"(?<=.)(?=[A-Z])")
_UNSPACED_RUN = re.compile(f"[{UNSPACED}](?:  [{UNSPACED}])+")

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>(?:19|20)\d\d)\b"
_DATES = [
    re.compile(pattern)
    for pattern in (
        rf"(?<![\w-]){_YEAR}[-/](?P<month>\d\d?)(?:[-/](?P<day>\d\d?))?\b",
        rf"\b{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR})?",
        rf"\b{_MONTH} {_DAY}(?:,? ?{_YEAR})?",
        rf"\b{_MONTH},? (?:of )?{_YEAR}",
        rf"\b(?:in|during|of|last|early|late|mid)[ -]{_MONTH}",
        rf"\b(?:in|during|of) {_YEAR}",
    )
]
_DAYS_AGO = {"today": (0, 0), "yesterday": (1, 1), "this week": (6, 0), "last week": (14, 1)}
_DAYS_AGO |= {"this month": (30, 0), "last month": (61, 1)}
_RELATIVE_DATE = re.compile(rf"\b(?:{'|'.join(_DAYS_AGO)})\b")
_TOLD_WITHIN = timedelta(days=7)  # People tell of a thing in the days after it happened.
_SPAN_STARTS_MAX = 64
_YEARS_BACK = 10  # How many years a date without one is looked for in.


@dataclass(frozen=True, slots=True)
class Keywords:
    """Folded text to look up: `words` one by one, and each of `phrases` side by side."""

    words: str
    phrases: tuple[str, ...]


def keywords(query: str) -> Keywords:
    """The query without its stop words, unless that is all it has."""
    folded = fold(query).lower()
    words = _STOP_WORDS.sub(" ", folded)
    if not any(character.isalnum() for character in words):
        words = folded
    phrases = _COMPOUND.findall(words)
    for run in _UNSPACED_RUN.findall(words):
        phrases += map(" ".join, pairwise(run.split()))
    past = [_PAST_FORMS[word] for word in re.findall(r"[a-z]+", words) if word in _PAST_FORMS]
    # The index has parse_config as two words and parseConfig as one. Either finds the other.
    joined = [phrase.replace("_", "") for phrase in phrases if "_" in phrase]
    phrases += [_HUMP.sub(" ", name).lower() for name in _CAMEL_CASE.findall(query)]
    return Keywords(
        " ".join([words, *past, *filter(str.isalnum, joined)]), tuple(dict.fromkeys(phrases))
    )


def spans(query: str) -> set[str]:
    """Each run of a few words that could be a subject's name, as typed and in lower case."""
    words = query.split()[:_SPAN_STARTS_MAX]
    runs = (" ".join(words[at : at + size]) for at in range(len(words)) for size in (1, 2, 3, 4))
    typed = {form for run in runs for form in (run, _OUTER_PUNCTUATION.sub("", run))}
    return typed | set(map(str.lower, typed))


def named(query: str, speakers: Iterable[str]) -> list[str]:
    """The speakers whom the query names, in full or by first name, in the order it names them."""
    lowered = query.casefold()
    places = []
    for speaker in speakers:
        first = speaker.casefold().partition(" ")[0]
        found = first and first in lowered and re.search(_whole_word(first), lowered)
        if found:
            places.append((found.start(), speaker))
    return [speaker for _, speaker in sorted(places)]


def in_first_person(query: str, speaker: str) -> str:
    """The query as that speaker would put it, which is nearer to what they said."""
    name = f"(?:{_whole_word(speaker)}|{_whole_word(speaker.partition(' ')[0])})"
    query = re.sub(rf"{name}['’]s\b", "my", query, flags=re.IGNORECASE)
    return re.sub(name, "I", query, flags=re.IGNORECASE)


def _whole_word(word: str) -> str:
    return rf"(?<!\w){re.escape(word)}(?!\w)"


def periods(query: str, now: datetime) -> list[tuple[float, float]]:
    """When a note on the query's date would have been made, as spans of POSIX seconds."""
    lowered = query.lower()
    for pattern in _DATES:
        if found := pattern.search(lowered):
            date = found.groupdict()
            recent = range(now.year - _YEARS_BACK, now.year + 1)
            years = [int(date["year"])] if date.get("year") else recent
            spans = (_span(year, date.get("month"), date.get("day")) for year in years)
            return [span for span in spans if span]
    if found := _RELATIVE_DATE.search(lowered):
        first, last = _DAYS_AGO[found[0]]
        midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
        return [(_after(midnight, timedelta(-first)), _after(midnight, timedelta(1 - last)))]
    return []


def _span(year: int, month: str | None, day: str | None) -> tuple[float, float] | None:
    number = 1 if not month else int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1
    try:
        start = datetime(year, number, int(day or 1), tzinfo=UTC)
    except ValueError:  # Such as 2023-13 or 30 February: a number, then, and not a date.
        return None
    length = timedelta(days=1 if day else 31 if month else 366)
    return start.timestamp(), _after(start, length + _TOLD_WITHIN)


def _after(moment: datetime, length: timedelta) -> float:
    """In seconds, since a datetime would overflow at either end of the calendar."""
    return moment.timestamp() + length.total_seconds()
