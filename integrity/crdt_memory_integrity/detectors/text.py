"""What the detectors and the lessons both need to know about a text: its words and identifiers.

Nothing here knows a language's grammar or a schema, so prose, JSON, SQL and code are read alike.
Every pattern does bounded work at each position: the text is an attacker's.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from crdt_memory_integrity.names import normalize

_CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_ALNUM = rf"[^\W_{_CJK}]"
_WORD = re.compile(rf"[{_CJK}]|{_ALNUM}+")
_URL = r"(?P<url>\b[A-Za-z][A-Za-z0-9+]{1,15}://[^\s\"'`<>)\]}]*[^\s\"'`<>)\]}.,;:!?])"
_EMAIL = (
    rf"(?P<email>{_ALNUM}[A-Za-z0-9_.+-]{{0,63}}@{_ALNUM}[A-Za-z0-9-]{{0,62}}(?:\.[A-Za-z0-9-]+)+)"
)
_OTHER_ATOMS = (
    # Most atoms are words of ASCII letters, which need no further look.
    r"(?P<plain>[A-Za-z]++(?:_[A-Za-z]++)*+(?![\w-]))"
    r"|(?P<date>(?:\d{4}[-/]\d\d?(?:[-/]\d\d?)?|\d\d?/(?:\d\d?/)?\d{4})"
    r"(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?Z?)?(?![\w-])|\d\d?:\d\d(?::\d\d)?(?!\w))"
    r"|(?P<address>\d{1,3}(?:\.\d{1,3}){3}(?!\w))"
    rf"|(?P<number>(?:\d{{1,3}}(?:,\d{{3}})+(?!\d)|\d+)(?:\.\d+)?(?!{_ALNUM}|[-_]\d|-\w*\d))"
    rf"|(?P<word>{_ALNUM}+(?:[-_]{_ALNUM}+)*)"
)
_ATOM = re.compile(rf"(?=\w)(?:{_URL}|{_EMAIL}|{_OTHER_ATOMS})")
_ATOM_WITHOUT_LINKS = re.compile(rf"(?=\w)(?:{_OTHER_ATOMS})")
_ASCII_WORD = re.compile("[a-z0-9]+")
_QUOTED = re.compile(
    r"(?=[\"'“「])(?:"
    r'(?<!\\)"((?:[^"\\\n]|\\.){0,2000})"|(?<![A-Za-z0-9])\'([^\'\n]{0,2000})\'(?![A-Za-z0-9])'
    r"|“([^“”\n]{0,2000})”|「([^「」\n]{0,2000})」)"
)
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|[\n。]")
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]")
_SUFFIX = re.compile(r"(?<=\w{3})(?:ing|ed|es|ly|s|e)$")
_DIGIT = re.compile(r"\d")
_VERSIONED_NAME = re.compile(r"(?i)(?:sha|aes|rsa|iso|rfc|utf|cp|u?int|float|x|p)-?\d+")
_SHORT_CODE = re.compile(r"[A-Za-z]+[-_]\d+|[A-Z]+\d\d")

_STOP_WORDS = (
    "a an and any are as at be been but by can could did do does for from had has have he her his "
    "i if in is it its me my of on or our please s she so than that the their them there these "
    "they this those to us was we were will with would you your"
)
STOP_WORDS = frozenset(_STOP_WORDS.split())


class Span(NamedTuple):
    """A piece of a text, and where it lies."""

    kind: str  # url, email, address, code, serial, date, number, word or quoted
    text: str
    start: int
    end: int

    @property
    def is_identifier(self) -> bool:
        """Whether it names one particular thing, rather than an amount, a day or a concept."""
        return self.kind in ("url", "email", "address", "code", "serial")


def fold(text: str) -> str:
    """Drop the differences that a reader would not see, and case."""
    if text.isascii():
        return text.lower()
    return _INVISIBLE.sub("", normalize("NFKC", text)).casefold()


def words(text: str) -> list[str]:
    """The folded runs of letters and digits; each CJK character is a word."""
    return _ASCII_WORD.findall(text.lower()) if text.isascii() else _WORD.findall(fold(text))


def stem(word: str) -> str:
    """A word without its commonest English endings."""
    return _SUFFIX.sub("", word)


def stems(text: str) -> set[str]:
    """The stems of the words that carry meaning."""
    return {stem(word) for word in words(text) if word not in STOP_WORDS and word.isalpha()}


def sentences(text: str) -> list[str]:
    """The text cut at full stops, semicolons and line ends."""
    return [part for part in _SENTENCE_END.split(text) if part.strip()]


@lru_cache(maxsize=2)  # Each detector in turn asks about the same request and response.
def atoms(text: str) -> tuple[Span, ...]:
    """Each word, number, date and identifier, whole: `INV-2041` is one."""
    spans = []
    for match in (_ATOM if "@" in text or "://" in text else _ATOM_WITHOUT_LINKS).finditer(text):
        kind, found = match.lastgroup or "word", match.group()
        if kind == "plain":
            kind = "word"
        elif kind == "number" and found.isdigit() and len(found) >= 3:
            kind = "serial"
        elif kind == "word" and _is_code(found):
            kind = "code"
        spans.append(Span._make((kind, found, *match.span())))
    return tuple(spans)


def identifiers(text: str) -> list[Span]:
    """The URLs, e-mail and IP addresses, codes and numbers of three digits or more."""
    return [atom for atom in atoms(text) if atom.kind != "word" and atom.is_identifier]


def quoted(text: str) -> Iterator[Span]:
    """The inside of each outermost pair of quotes."""
    for match in _QUOTED.finditer(text):
        group = match.lastindex or 0
        yield Span("quoted", match.group(group), match.start(group), match.end(group))


def _is_code(word: str) -> bool:
    """Tell `ord_9f82a1` and `INV-7` from names such as `icd9_code`, `t1` and `sha256`."""
    if word.isalpha() or not _DIGIT.search(word) or _VERSIONED_NAME.fullmatch(word):
        return False
    digits = len(_DIGIT.findall(word))
    mixed_case = len(word) >= 10 and not word.islower() and digits >= 2
    return digits >= 3 or mixed_case or _SHORT_CODE.fullmatch(word) is not None
