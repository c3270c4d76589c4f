"""Which unverified text a model's write repeats.

A model that was misled by a page does not say so. So a model's view remembers *fingerprints* of
what it was shown: hashes of each identifier, and of each run of a few words. A write repeats a page
if it shares a fingerprint with it that no trusted text shown has too. Otherwise a page could taint
every note on a subject just by naming it.

This runs when writing, and its result is signed as premises. Readers need none of it.
"""

import re
import threading
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from crdt_memory._model.op import STATEMENT_KINDS, Op, Status
from crdt_memory._model.walk import walk_ops
from crdt_memory._store.replica import Replica
from crdt_memory_integrity import origins
from crdt_memory_integrity.detectors.places import places
from crdt_memory_integrity.detectors.text import STOP_WORDS, atoms, fold, identifiers, words
from crdt_memory_sync.lru import Lru

from .lens import Lens
from .wording import statement

_PASSAGE_WORDS = 7
_TELLING_WORDS_MIN = 3  # Of a passage, those that are not stop words.
_NUMBER_DIGITS_MIN = 5  # A shorter number is as likely a year, a port or a status code.
_UNVERIFIED_REMEMBERED = 2000
_OTHERS_REMEMBERED = 500
_READERS_REMEMBERED = 1000
_PUNCTUATION = re.compile(r"[\W_]+")


@dataclass(slots=True)
class _Fingerprints:
    """By op id. They are kept apart, so that no amount of trusted text pushes out a page."""

    unverified: Lru[bytes, Sequence[int]] = field(
        default_factory=lambda: Lru(_UNVERIFIED_REMEMBERED)
    )
    others: Lru[bytes, Sequence[int]] = field(default_factory=lambda: Lru(_OTHERS_REMEMBERED))


class _Readers:
    """Get it from `replica.service`."""

    def __init__(self, _: Replica) -> None:
        self.lock = threading.Lock()
        self.held: Lru[bytes, _Fingerprints] = Lru(_READERS_REMEMBERED)


class ShownText:
    """What the views of one reader have been shown in this process. `own` is its writes' origin."""

    def __init__(self, lens: Lens, reader: bytes, own: str | None) -> None:
        readers = lens.replica.service(_Readers)
        self._lens, self._own, self._lock = lens, own, readers.lock
        with self._lock:
            self._held = readers.held.get(reader) or _Fingerprints()
            readers.held.put(reader, self._held)

    def add(self, ids: Iterable[bytes]) -> None:
        with self._lock:
            known = self._held.unverified.get, self._held.others.get
            new = [op_id for op_id in ids if all(get(op_id) is None for get in known)]
        for op in filter(None, map(self._shown, new)):
            self._keep(op, self._held.unverified if self._pages(op) else self._held.others)

    def wrote(self, op: Op) -> None:
        """A model that stores a page has read it, though no read returned it."""
        if self._is_page(op):
            self._keep(op, self._held.unverified)

    def repeated_in(self, new: Op) -> list[Op]:
        """The pages that an op repeats, but for those of its own origin."""
        pages = self._sharing(_of_write(new))
        return [page for page in pages if page.origin != new.origin or not self._is_page(new)]

    def in_unverified(self, identifier: str) -> bool:
        return bool(self._sharing(set(_of_identifiers([identifier]))))

    def _sharing(self, prints: set[int]) -> list[Op]:
        """Trust is judged again here, since a policy may have changed it."""
        with self._lock:
            held = [*self._held.others.items(), *self._held.unverified.items()]
        matches = []
        explained: set[int] = set()
        for op_id, theirs in held:
            if (shared := prints.intersection(theirs)) and (op := self._shown(op_id)):
                if pages := self._pages(op):
                    matches.append((pages, shared))
                else:
                    explained |= shared
        found = {op.id: op for pages, shared in matches if shared - explained for op in pages}
        return list(found.values())

    def _shown(self, op_id: bytes) -> Op | None:
        op = self._lens.unjudged.by_id(op_id)
        readable = op and op.status == Status.VALID and op.kind in (*STATEMENT_KINDS, "text")
        return op if readable else None

    def _pages(self, op: Op) -> list[Op]:
        """What makes an op unverified: itself, or premises. The reader's own word does not."""
        lens = self._lens
        return [
            each
            for each in walk_ops([op], lambda op: () if lens.trusted(op) else lens.premises(op))
            if self._is_page(each) or len(lens.premises(each)) < len(each.because)
        ]

    def _is_page(self, op: Op) -> bool:
        own = op.origin == self._own or origins.is_users_own(op.origin, op.user)
        own = own or bool(op.tenant and op.origin == origins.of_tenant(op.tenant))
        return not (own or origins.is_model(op.origin) or self._lens.rules.trusts(op.origin))

    def _keep(self, op: Op, held: Lru[bytes, Sequence[int]]) -> None:
        prints = array("q", _fingerprints(op, [_PASSAGE_WORDS]))
        with self._lock:
            held.put(op.id, prints)


def _of_write(op: Op) -> set[int]:
    """A page shorter than a passage has one fingerprint, of its own length."""
    return _fingerprints(op, range(_TELLING_WORDS_MIN, _PASSAGE_WORDS + 1))


def _fingerprints(op: Op, lengths: Iterable[int]) -> set[int]:
    said = op.response if op.kind == "experience" else statement(op)
    found: set[int] = set()
    for text in (said, op.evidence or "", *op.about, *_strings(op.metadata)):
        text = fold(text) if not text.isascii() else text
        found.update(_of_identifiers([*(span.text for span in identifiers(text)), *places(text)]))
        run = words(text)
        for length in {min(length, len(run)) for length in lengths}:
            for passage in zip(*(run[at:] for at in range(length)), strict=False):
                if sum(word not in STOP_WORDS for word in passage) >= _TELLING_WORDS_MIN:
                    found.add(hash(passage))
    atoms.cache_clear()  # It must not keep a text that is erased later.
    return found


def _of_identifiers(texts: Iterable[str]) -> Iterator[int]:
    for text in texts:
        bare = _PUNCTUATION.sub("", fold(text))
        if not bare.isdigit() or len(bare) >= _NUMBER_DIGITS_MIN:
            yield hash(bare)


def _strings(value: Any) -> Iterator[str]:
    if type(value) is str:
        yield value
    elif type(value) in (dict, list):
        for item in value.values() if type(value) is dict else value:
            yield from _strings(item)
