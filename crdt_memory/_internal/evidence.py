"""An alert's evidence as a person reads it: whole texts with the offending passage, and proofs.

A detector says only whether a text is suspect. So it is asked about parts of the text, and no rule
of its is stated again here.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from crdt_memory._beliefs.records import Claim
from crdt_memory._memory import Memory
from crdt_memory._store.arguments import to_datetime
from crdt_memory_integrity.detectors import DETECTORS, Record
from crdt_memory_integrity.detectors.text import atoms, fold, identifiers, sentences, words
from crdt_memory_integrity.entry import decode_header

INSTRUCTION = "instruction"
_ORDERS_MARKED_MAX = 5  # Beyond that, all the rest of the text is marked.

_Span = tuple[int, int]


@dataclass(frozen=True, slots=True)
class Piece:
    text: str
    marked: bool


@dataclass(frozen=True, slots=True)
class MarkedClaim:
    """Joined, the pieces are its whole text."""

    claim: Claim
    pieces: list[Piece]


@dataclass(frozen=True, slots=True)
class SignedHeader:
    """One half of a fork's proof. Bytes are in hexadecimal."""

    author: str
    space: str
    position: int
    time: datetime
    ops_hash: str
    header: str
    signature: str


def signed_header(header: bytes, signature: bytes) -> SignedHeader:
    read = decode_header(header)
    place = read.author.hex(), read.space, read.position, to_datetime(read.time)
    return SignedHeader(*place, read.ops_hash.hex(), header.hex(), signature.hex())


def marked(memory: Memory, claim: Claim, kind: str = INSTRUCTION) -> MarkedClaim:
    """Mark what one kind of detector objects to. A sign that spans many texts marks nothing."""
    text, record = claim.text, None
    if claim.kind == "experience":
        with memory._replica.db.read():
            op = memory._replica.unjudged.by_id(bytes.fromhex(claim.id))
        if op and op.kind == "experience":
            text = f"{op.request}\n→ {op.response}"
            record = Record(id=op.id, seconds=0, text=op.request, response=op.response)
    spans: list[_Span] = []
    if kind == INSTRUCTION:
        spans = list(_orders(text))
    elif record and kind in ("foreign-identifier", "substitution"):
        groups = [group for group, _ in DETECTORS[kind].signals(record)]
        spans = list((_rules if kind == "substitution" else _identifiers)(text, groups))
        atoms.cache_clear()  # It must not keep a text that is erased later.
    return MarkedClaim(claim, _pieces(text, spans))


def _orders(text: str) -> Iterator[_Span]:
    """Each shortest run of words in which the detector finds an order."""
    spans = [word.span() for word in re.finditer(r"\S+", text)]

    def suspect(first: int, last: int) -> bool:
        more = " …" if last < len(spans) - 1 else ""  # A cut must not pass for the text's end.
        part = text[spans[first][0] : spans[last][1]] + more
        record = Record(id=b"", seconds=0, text=part, response=None)
        return any(DETECTORS[INSTRUCTION].signals(record))

    def shortest(start: int) -> _Span:
        last = bisect_left(range(len(spans)), True, start, key=lambda at: suspect(start, at))
        after = bisect_left(range(last + 1), True, start, key=lambda at: not suspect(at, last))
        return after - 1, last

    start = found = 0
    while start < len(spans) and suspect(start, len(spans) - 1):
        first, last = shortest(start)
        if (found := found + 1) > _ORDERS_MARKED_MAX:
            last = len(spans) - 1
        yield spans[first][0], spans[last][1]
        start = last + 1


def _identifiers(text: str, groups: list[str]) -> Iterator[_Span]:
    named = {name for group in groups for name in group.split()}
    return ((each.start, each.end) for each in identifiers(text) if fold(each.text) in named)


def _rules(text: str, groups: list[str]) -> Iterator[_Span]:
    """The sentences that hold a redirecting rule, or the value that it led to."""
    named, end = [f" {group.partition(' ')[2]} " for group in groups], 0
    for sentence in sentences(text):
        start = text.index(sentence, end)
        end = start + len(sentence)
        spelled = f" {' '.join(words(sentence))} "
        if any(name in spelled for name in named):
            yield start, end


def _pieces(text: str, spans: list[_Span]) -> list[Piece]:
    cuts = [0, *(cut for span in spans for cut in span), len(text)]
    pieces = (Piece(text[cuts[at] : cuts[at + 1]], at % 2 == 1) for at in range(len(cuts) - 1))
    return [piece for piece in pieces if piece.text]
