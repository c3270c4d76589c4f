"""Forgetting: archive what scores lowest on recency, relevance and frequency."""

import math
import re
from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass

from crdt_memory._beliefs.lens import Lens
from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._beliefs.wording import statement
from crdt_memory._errors import Invalid
from crdt_memory._model.op import Op, layer_of
from crdt_memory._store import arguments
from crdt_memory._store.queries.recall import unjudged_in_scope
from crdt_memory._store.text import fold
from crdt_memory._store.text_rows import RANKED_KINDS

from . import notes
from .records import PruneReport
from .signals import HALF_LIFE_DAYS
from .usage import Usage

RECENCY, RELEVANCE, FREQUENCY = 0.25, 0.4, 0.35
SEMANTIC_HALF_LIFE_DAYS = 365
_DAY_MICROSECONDS = 86_400_000_000
_WORD = re.compile(r"\w+")


@dataclass(frozen=True, slots=True)
class _Candidate:
    id: bytes
    when: int
    layer: str
    worth: float  # Confidence, lowered if it is stale.
    words: frozenset[str] | None  # None for a claim, which is all content however short.
    text: int  # A hash, to tell repeats.


def prune(viewpoint: Viewpoint, keep: float, dry_run: bool) -> PruneReport:
    if isinstance(keep, float) and not 0 <= keep <= 1:
        raise Invalid(
            f"`keep` is a count, or a share from 0.0 to 1.0, not {keep}.\nhint: 0.5 keeps half."
        )
    count = None if isinstance(keep, float) else arguments.whole("count to keep", keep, least=0)
    usage = viewpoint.replica.service(Usage).read()
    with viewpoint.read() as lens:
        candidates, protected, cited = _survey(lens, viewpoint)
        now = lens.when.now
    total = len(candidates) + protected
    surplus = max(total - (round(keep * total) if count is None else count), 0)
    lowest = _least_first(candidates, usage, cited, now)[:surplus]
    if lowest and not dry_run:
        with viewpoint.write() as writer:
            ops = filter(None, map(writer.lens.unjudged.by_id, lowest))
            notes.archive(writer, [op for op in ops if op.body])
    return PruneReport(
        archived=tuple(map(bytes.hex, lowest)),
        kept=total - len(lowest),
        protected=protected,
        dry_run=dry_run,
    )


def _survey(lens: Lens, viewpoint: Viewpoint) -> tuple[list[_Candidate], int, set[bytes]]:
    """In the view's own scope: what may be pruned, how many may not, and what claims rest on."""
    candidates, protected, cited = [], 0, set[bytes]()
    may_mark_trusted = lens.rules.trusts(viewpoint.default_origin)
    is_model = lens.rules.is_model(viewpoint.default_origin)
    ops = unjudged_in_scope(lens.replica.db, lens.space, lens.scope, buried=True)
    for index, op in enumerate(ops):
        if index % 1000 == 0:
            lens.clear_caches()
        if op.kind not in RANKED_KINDS or not lens.live(op) or lens.archives(op):
            continue
        binding = "constraint" in op.markers or layer_of(op) == "procedural"
        trusted = lens.trusted(op)
        outranks = (trusted and not may_mark_trusted) or (is_model and lens.is_source(op))
        if (binding and (trusted or op.scope)) or outranks:
            protected += 1
        else:
            candidates.append(_candidate(op, lens))
        if op.kind == "claim":  # A summary, by contrast, is there to stand in for its parts.
            cited.update(op.because)
    return candidates, protected, cited


def _candidate(op: Op, lens: Lens) -> _Candidate:
    text = statement(op)
    words = frozenset(_WORD.findall(fold(text).lower())) if op.kind == "note" else None
    worth = op.confidence * (0.5 if lens.stale(op) else 1)
    return _Candidate(op.id, op.happened, layer_of(op), worth, words, hash(text))


def _least_first(
    candidates: list[_Candidate], usage: dict[bytes, tuple[int, int]], cited: set[bytes], now: int
) -> list[bytes]:
    relevance = _relevance(candidates, cited)

    def value(candidate: _Candidate) -> tuple[float, int, bytes]:
        uses, last_use = usage.get(candidate.id, (0, candidate.when))
        days = max(now - max(candidate.when, last_use), 0) / _DAY_MICROSECONDS
        half_life = SEMANTIC_HALF_LIFE_DAYS if candidate.layer == "semantic" else HALF_LIFE_DAYS
        score = (
            RECENCY * 0.5 ** (days / half_life)
            + RELEVANCE * relevance[candidate.id]
            + FREQUENCY * (1 - 0.25**uses)
        )
        return score, candidate.when, candidate.id

    return [candidate.id for candidate in sorted(candidates, key=value)]


def _relevance(candidates: list[_Candidate], cited: set[bytes]) -> dict[bytes, float]:
    """From 0 to 1: how much each says that the others do not, times its confidence.

    With no query to go by, rare words are the best sign that something will be asked for.
    """
    holders = Counter(word for candidate in candidates for word in candidate.words or ())
    rarity = {word: math.log(len(candidates) / count) for word, count in holders.items()}
    content = {
        candidate.id: math.fsum(map(rarity.__getitem__, candidate.words))
        for candidate in candidates
        if candidate.words is not None
    }
    ladder = sorted(content.values())
    newest = {c.text: c.id for c in sorted(candidates, key=lambda c: (c.when, c.id))}
    relevance = {}
    for candidate in candidates:
        if candidate.words is None or candidate.id in cited:
            rank = 1.0
        elif newest[candidate.text] != candidate.id:
            rank = 0.0
        else:
            rank = (bisect_left(ladder, content[candidate.id]) + 1) / len(ladder)
        relevance[candidate.id] = rank * candidate.worth
    return relevance
