"""Choosing which hits to return: the share of unverified ones, and the fit to a budget."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from crdt_memory._store.text import estimate_tokens, fold, split

from . import render
from .query import keywords
from .records import Hit

HEADING_TOKENS = estimate_tokens(render.HEADING + "\n")
_EXCERPT_CHARS_MIN = 24
_BRIEF_MAX = 6  # Beliefs on one line. A longer line would be all or nothing.

IsUnverified = Callable[[Hit], bool]
"""Whether a hit is unverified, and not the reader's own words."""


def ration(hits: Iterable[Hit], k: int, is_unverified: IsUnverified) -> list[Hit]:
    """The first `k` hits, with unverified ones only in every third place while others remain.

    So any leading part of the result, which is what a budget keeps, is at most a third unverified.
    When the others run out, such hits follow up to a third of `k`; with no others, up to `k`.
    """
    taken: list[Hit] = []
    waiting: deque[Hit] = deque()
    count = 0
    for hit in hits:
        (waiting if is_unverified(hit) else taken).append(hit)
        while waiting and 3 * (count + 1) <= len(taken) + 1:
            taken.append(waiting.popleft())
            count += 1
        if len(taken) >= k:
            return taken[:k]
    room = max(k // 3, 1) - count if taken else k
    return [*taken, *list(waiting)[: max(room, 0)]][:k]


def pack(
    hits: Sequence[Hit],
    budget: int,
    is_unverified: IsUnverified,
    *,
    summaries: Iterable[Hit] = (),
    query: str = "",
) -> list[Hit]:
    """What fits in `budget` tokens once rendered, in the order given.

    If not all fit, a subject's beliefs merge into its brief and summaries stand in for their
    parts, the lowest ranked first. A best hit too long for the budget gives an excerpt.
    """
    room = budget - HEADING_TOKENS
    chosen = list(hits)
    displaced: list[Hit] = []
    if _cost(chosen) > room:
        loose = [hit for hit in chosen if not binds(hit, is_unverified)]
        for stand_in in _last_first([*_briefs(loose), *summaries], loose):
            parts = [hit for hit in loose if hit.id in stand_in.covers and hit in chosen]
            if _cost(chosen) > room and _stands_for(stand_in, parts, room, is_unverified):
                chosen = _substitute(chosen, stand_in, parts)
                displaced += parts if stand_in.kind == "summary" else []
    displaced.sort(key=lambda hit: -hit.score)
    return list(_fill([*chosen, *displaced], room, is_unverified, query))


def binds(hit: Hit, is_unverified: IsUnverified) -> bool:
    """Whether a hit is a constraint that goes first. Anyone could mark an unverified one so."""
    return "constraint" in hit.markers and not is_unverified(hit)


def _cost(hits: Iterable[Hit]) -> int:
    return sum(map(render.cost, hits))


def _last_first(stand_ins: list[Hit], hits: list[Hit]) -> list[Hit]:
    """Briefs, which lose nothing, then summaries by the rank of their best part, lowest first."""
    rank = {hit.id: place for place, hit in reversed(list(enumerate(hits)))}
    return sorted(
        stand_ins,
        key=lambda hit: (hit.kind != "brief", -min(rank.get(id, len(hits)) for id in hit.covers)),
    )


def _stands_for(stand_in: Hit, parts: list[Hit], room: int, is_unverified: IsUnverified) -> bool:
    if stand_in.kind == "brief" and len(parts) < len(stand_in.covers):
        return False
    if "stale" in stand_in.markers or (
        is_unverified(stand_in) and not all(map(is_unverified, parts))
    ):
        return False
    return render.cost(stand_in) < min(_cost(parts), room + 1)


def _substitute(hits: list[Hit], stand_in: Hit, parts: list[Hit]) -> list[Hit]:
    """Put the stand-in where its best part was, or where it was itself if that is earlier."""
    gone = [hit for hit in hits if hit in parts or hit.ref == stand_in.ref]
    covers = tuple(dict.fromkeys(part.id for part in parts))
    stand_in = replace(
        stand_in, score=gone[0].score, relevance=gone[0].relevance, why=gone[0].why, covers=covers
    )
    return [stand_in if hit is gone[0] else hit for hit in hits if hit not in gone[1:]]


def _briefs(hits: Sequence[Hit]) -> Iterator[Hit]:
    """One line for a subject's beliefs, where the same origin and markers are true of them all."""
    groups: dict[object, list[Hit]] = {}
    for hit in hits:
        if hit.kind == "belief" and "disputed" not in hit.markers:
            groups.setdefault((hit.subject, hit.origin, hit.markers), []).append(hit)
    runs = (g[at : at + _BRIEF_MAX] for g in groups.values() for at in range(0, len(g), _BRIEF_MAX))
    for beliefs in runs:
        first = beliefs[0]
        if len(beliefs) > 1:
            facts = "; ".join(hit.text.removeprefix(f"{first.subject} ") for hit in beliefs)
            yield replace(
                first,
                kind="brief",
                text=f"{first.subject}: {facts}",
                predicate=None,
                metadata={},
                confidence=min(hit.confidence or 0.0 for hit in beliefs),
                covers=tuple(hit.id for hit in beliefs),
            )


def _fill(hits: list[Hit], room: int, is_unverified: IsUnverified, query: str) -> Iterator[Hit]:
    unverified_room = room if all(map(is_unverified, hits)) else room // 3
    is_best = True
    for hit in hits:
        limit = min(room, unverified_room) if is_unverified(hit) else room
        fitting: Hit | None = hit if render.cost(hit) <= limit else None
        # Half a constraint could say the opposite of the whole.
        if "constraint" not in hit.markers:
            if fitting is None and is_best and hit.kind == "note":
                fitting = _excerpt(hit, limit, query)
            is_best = False
        if fitting is not None:
            room -= render.cost(fitting)
            unverified_room -= render.cost(fitting) if is_unverified(hit) else 0
            yield fitting


def _excerpt(hit: Hit, room: int, query: str) -> Hit | None:
    """The stretch of a note that has most of the query's words and fits, if any does."""
    # The first five letters stand in for a stem.
    wanted = {word[:5] for word in re.findall(r"\w+", keywords(query).words)}
    chars = 4 * (room - render.cost(replace(hit, text="……")))
    while chars >= _EXCERPT_CHARS_MIN:
        pieces = split(hit.text, chars)
        overlaps = [sum(word in fold(piece).lower() for word in wanted) for piece in pieces]
        at = overlaps.index(max(overlaps))
        text = "…" * (at > 0) + pieces[at].strip() + "…" * (at < len(pieces) - 1)
        if render.cost(excerpt := replace(hit, text=text)) <= room:
            return excerpt
        chars = chars * 3 // 4
    return None
