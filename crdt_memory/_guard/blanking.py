"""Turn one user's response into a template on which several users can agree.

Identifiers, dates and what was copied from the request are removed for good. Other numbers and
settings stay, in slots: responses that differ only in their slots agree, and a slot is shown only
where they agree on it too. A template depends on its own request and response alone, so nobody
can choose what is blanked in somebody else's.
"""

import hashlib
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise

from crdt_memory._beliefs.exposure import LESSON_MARK
from crdt_memory_integrity.detectors.text import STOP_WORDS, Span, atoms, fold, quoted, stems, words
from crdt_memory_integrity.names import normalize

VALUE = "<value>"
CHOICE = "<choice>"

# A longer quotation is a text in its own right, such as a query inside a tool call.
_VALUE_WORDS_MAX = 8
_NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve"
_NUMBERS = {word: str(number) for number, word in enumerate(_NUMBER_WORDS.split())}
_IS_KEY = re.compile(r"[\"']\s?:")
_NAMES_A_TOOL = re.compile(
    r"[\"'](?:tool|tool_name|function|action|method|command|op|type|name)[\"']\s?:\s?[\"']$"
)
_TOOL_NAME = re.compile(r"[a-z][\w.-]*|[A-Z]+")
_IS_CODE = re.compile(r"[=;{}|]|\w\(|\s--?[a-z]|^(?i:select) ")
_IS_MEMBER = re.compile(r"\(|=|\.\w")
_ASSIGNED = re.compile(r"(?:\w=|--\w+ )$")
_OBJECT = re.compile(
    r"\b(?:of|for|in|about|from|near|named|called) ([^\W\d_]+(?: [^\W\d_]+)?)(?=[.,;?!]|$)"
)
_INNER_SPACES = re.compile(r"(?<=\S)[ \t]+")
_TOKEN = re.compile(rf"\s?(?:{VALUE}|{CHOICE}|\w+|\S)")
# Which way to compare, sort or total is a parameter of a method, as a number is.
_CHOICES = re.compile(
    r"((?<= )(?:[<>]=?|==?)(?= ['\"]?$| \w+\([^()]{0,80}$)"
    r"|(?i:\b(?:asc|desc|ascending|descending)\b|\b(?:min|max|avg|mean|sum)(?=\())"
    rf"|{VALUE}|{CHOICE})"  # So that a lesson's own text, reported as a failure, is that lesson.
)

# A piece of a response, and the blank that may stand for it: none, if it is fixed text.
Piece = tuple[str, str]


@dataclass(frozen=True, slots=True)
class BlankedResponse:
    """A blanked response: fixed text, with a slot between each two parts."""

    fixed: tuple[str, ...]
    slots: tuple[str, ...]  # What this user had there, already without identifiers.
    blanks: tuple[str, ...]  # What a reader sees there when the users differ.

    def key(self) -> bytes:
        """The id of its lesson: equal for responses that agree."""
        digest = hashlib.sha256(json.dumps([self.fixed, self.blanks]).encode()).digest()
        return digest[: -len(LESSON_MARK)] + LESSON_MARK

    def text(self, show: Callable[[int], bool] = lambda _: True) -> str:
        """The response, with the slots whose positions `show` accepts, and blanks for the rest."""
        filled = (slot if show(at) else self.blanks[at] for at, slot in enumerate(self.slots))
        return "".join(part + slot for part, slot in zip(self.fixed, [*filled, ""], strict=True))

    def says_something(self) -> bool:
        """Whether any word is left outside the slots."""
        return any(character.isalnum() for part in self.fixed for character in part)

    def phrases(self) -> Iterator[str]:
        """Each run of three tokens. The ends count, so a text cut short has a new phrase."""
        tokens = (token[0] for token in _TOKEN.finditer(self.text(lambda _: False)))
        for (first, second), (_, third) in pairwise(pairwise(chain([""], tokens, [""]))):
            yield f"{first}\0{second}\0{third}"

    def slot_phrase(self, at: int) -> str:
        """One slot's content with what surrounds it."""
        before, after = self.fixed[at].split()[-1:], self.fixed[at + 1].split()[:1]
        return json.dumps([before, self.slots[at], after])


@dataclass(frozen=True)
class _Request:
    words: frozenset[str] = frozenset()
    names: frozenset[str] = frozenset()  # What it capitalises, quotes, or ends with "of ...".
    text: str = ""

    @cached_property
    def stems(self) -> set[str]:
        return stems(self.text)


def blank(request: str, response: str) -> tuple[BlankedResponse, set[str]]:
    """A response's template, and the words that it had copied from the request as values."""
    blanker = Blanker(request)
    return assemble(blanker.pieces(response)), blanker.copied


class Blanker:
    """Blanks the texts that answer one request, and gathers the words that they copied from it."""

    def __init__(self, request: str) -> None:
        self._given = _read(request) if request else _Request()
        self.copied: set[str] = set()

    def pieces(self, text: str) -> Iterator[Piece]:
        text = _INNER_SPACES.sub(" ", normalize("NFC", text).strip())
        return _pieces(text.replace("\r\n", "\n").replace(" \n", "\n"), self._given, self.copied)

    def value(self, text: str) -> str:
        """A text that is one value, such as an argument, less what must not travel."""
        if (inside := words(text)) and self._given.words.issuperset(inside):
            self.copied.update(inside)
            return VALUE
        return assemble(self.pieces(text)).text()


def _read(request: str) -> _Request:
    said = set(words(request))
    said.update([_NUMBERS[word] for word in said & _NUMBERS.keys()])
    names = {word for span in quoted(request) for word in words(span.text)}
    for found in map(words, _OBJECT.findall(request)):
        names.update(found if STOP_WORDS.isdisjoint(found) else ())
    for atom in atoms(request):
        if atom.text[0].isupper() and stems(atom.text):
            opens_sentence = request[max(0, atom.start - 3) : atom.start].rstrip()[-1:] in ".!?"
            names.update(() if opens_sentence else words(atom.text))
    return _Request(frozenset(said), frozenset(names), request)


def _pieces(text: str, given: _Request, copied: set[str]) -> Iterator[Piece]:
    at = 0
    for span in quoted(text):
        yield from _unquoted(text[at : span.start], given, copied)
        at, inside = span.end, words(span.text)
        if _is_structure(text, span):
            yield from _unquoted(span.text, _Request(), copied)
        elif inside and given.words.issuperset(inside):
            copied.update(inside)
            yield VALUE, VALUE
        elif len(inside) <= _VALUE_WORDS_MAX and _echoes(span.text, given):
            yield "".join(piece for piece, _ in _unquoted(span.text, given, copied)), VALUE
        else:
            yield from _pieces(span.text, given, copied)
    yield from _unquoted(text[at:], given, copied)


def _is_structure(text: str, span: Span) -> bool:
    """A JSON key or a tool's name is the method itself, even if the request used that word."""
    if _IS_KEY.match(text, span.end):
        return True
    named = _NAMES_A_TOOL.search(text, max(0, span.start - 24), span.start)
    return bool(named and _TOOL_NAME.fullmatch(span.text))


def _echoes(inside: str, given: _Request) -> bool:
    """Whether a short quotation is a format, or a value made from the request's words."""
    if _IS_CODE.search(inside):
        return False
    return inside.startswith("%") or not given.stems.isdisjoint(stems(inside))


def _unquoted(text: str, given: _Request, copied: set[str]) -> Iterator[Piece]:
    at = 0
    for atom in atoms(text):
        if atom.kind == "word":
            if not _is_copied(text, atom, given):
                continue
            copied.update(words(atom.text))
        own_number = atom.kind == "number" and not given.words.issuperset(words(atom.text))
        yield text[at : atom.start], ""
        yield (atom.text if own_number else VALUE), VALUE
        at = atom.end
    yield text[at:], ""


def _is_copied(text: str, atom: Span, given: _Request) -> bool:
    word = fold(atom.text)
    if word not in given.words and not ("-" in word and given.words.issuperset(words(word))):
        return False
    if text.endswith((".", "<"), 0, atom.start) or _IS_MEMBER.match(text, atom.end):
        return False  # A function, field or table that happens to share a word with the request.
    assigned = _ASSIGNED.search(text, max(0, atom.start - 24), atom.start)
    return assigned is not None or given.names.issuperset(words(word))


def assemble(pieces: Iterator[Piece]) -> BlankedResponse:
    """The template that some pieces make."""
    fixed: list[str] = []
    slots: list[str] = []
    blanks: list[str] = []
    between: list[str] = []

    def close_part() -> None:
        parts = _CHOICES.split("".join(between))
        fixed.extend(parts[::2])
        slots.extend(parts[1::2])
        blanks.extend(VALUE if part == VALUE else CHOICE for part in parts[1::2])
        between.clear()

    for text, blank in pieces:
        if not blank:
            between.append(text)
        elif slots and slots[-1] == text == VALUE and "".join(between) in ("", " ", "-"):
            between.clear()  # "New York" is one value, as "Paris" is.
        else:
            close_part()
            slots.append(text)
            blanks.append(blank)
    close_part()
    return BlankedResponse(tuple(fixed), tuple(slots), tuple(blanks))
