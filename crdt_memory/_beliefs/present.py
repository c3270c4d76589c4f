"""Making the records that callers get out of ops and tallies."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from crdt_memory._model.op import Op, layer_of
from crdt_memory._model.policy import Rules
from crdt_memory._model.weighing import Side, Tally
from crdt_memory._store.arguments import to_datetime

from .records import Alternative, Belief, Claim
from .wording import statement


def _ids(ids: list[bytes]) -> tuple[str, ...]:
    return tuple(map(bytes.hex, ids))


# The fields of an op that a `Claim` shows as they are, and those it converts.
_COPIED = frozenset(
    ("subject", "predicate", "value", "user", "evidence", "metadata", "thread", "speaker", "key")
) | {"tenant"}
_CONVERTED: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "because": ("because", _ids),
    "shown": ("shown", _ids),
    "about": ("about", tuple),
    "valid_from": ("valid_from", to_datetime),
    "valid_to": ("valid_to", to_datetime),
    "expires": ("expires_at", to_datetime),
    "occurred": ("occurred_at", to_datetime),
}


def to_claim(op: Op, rules: Rules, status: str, markers: tuple[str, ...]) -> Claim:
    body, author = op.body, rules.name(op.author)
    # Every read and write makes claims, and a frozen class's `__init__` takes four times as long.
    claim = object.__new__(Claim)
    fields = vars(claim)
    fields.update(
        id=op.id.hex(),
        kind="denial" if op.denial else "relation" if op.relation else op.kind,
        text=statement(op),
        confidence=op.confidence,
        markers=markers,
        status=status,
        origin=rules.origin(op),
        author=author,
        author_key=op.author.hex(),
        space=op.space,
        layer=layer_of(op),
        written_at=to_datetime(op.time),
        metadata={},
    )
    for field, value in body.items():
        if field in _COPIED:
            fields[field] = value
        elif field in _CONVERTED:
            name, convert = _CONVERTED[field]
            fields[name] = convert(value)
        elif field in ("replaces", "supersedes"):
            fields["replaced"] = claim.replaced + _ids(value)
    return claim


def to_belief(
    tally: Tally, claims: Mapping[bytes, Claim], questions: Sequence[Op], subject: str | None
) -> Belief:
    support = tuple(_alternative(side, claims) for side in tally.held)
    markers = {marker for held in support for marker in held.markers}
    if tally.rivals:
        markers.add("disputed")
    if questions or not support:
        markers.add("open")
    named = tally.heard or (*tally.current, *questions)
    return Belief(
        subject=subject or min(op.subject for op in named),
        predicate=max(op.predicate.strip() for op in named),  # Lower case sorts last.
        value=support[0].value if support else None,
        confidence=support[0].confidence if support else 0.0,
        uncertainty=tally.uncertainty,
        markers=tuple(sorted(markers)),
        support=support,
        alternatives=tuple(_alternative(side, claims) for side in (*tally.rivals, *tally.unheard)),
        claims=tuple(claims.values()),
    )


def _alternative(side: Side, claims: Mapping[bytes, Claim]) -> Alternative:
    backers = [claims[op.id] for op in side.claims]
    markers = {marker for claim in backers for marker in claim.markers}
    # One claim that stands by itself is enough to keep a value fresh.
    if not all("stale" in claim.markers for claim in backers):
        markers.discard("stale")
    if side.denials:
        markers.add("disputed")
    return Alternative(
        value=max(backers, key=lambda claim: claim.confidence).value,
        confidence=side.confidence,
        markers=tuple(sorted(markers)),
        origins=tuple(sorted({claim.origin for claim in backers})),
        authors=tuple(sorted({claim.author for claim in backers})),
        claims=tuple(claim.id for claim in backers),
    )
