"""Making the records that callers get out of ops and tallies."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from crdt_memory._store.arguments import to_datetime
from crdt_memory._store.op import Op

from .records import Alternative, Belief, Claim
from .rules import Rules
from .voices import Side, Tally, confidence_of
from .wording import statement

DEFAULT_LAYERS = {"claim": "semantic", "note": "episodic", "experience": "procedural"}


def layer_of(op: Op) -> str:
    layer: str = op.body.get("layer") or DEFAULT_LAYERS.get(op.body["kind"], "working")
    return layer


def to_claim(op: Op, rules: Rules, status: str, markers: tuple[str, ...]) -> Claim:
    body, author = op.body, rules.name(op.author)
    get = body.get
    replaced = (*get("replaces", ()), *get("supersedes", ()))
    return Claim(
        id=op.id.hex(),
        kind="denial" if "denial" in body else "relation" if "relation" in body else body["kind"],
        subject=get("subject"),
        predicate=get("predicate"),
        value=get("value"),
        text=statement(body),
        confidence=confidence_of(op),
        markers=markers,
        status=status,
        origin=get("origin") or f"agent:{author}",
        author=author,
        author_key=op.author.hex(),
        user=get("user"),
        space=op.space,
        layer=layer_of(op),
        written_at=to_datetime(op.time),
        replaced=tuple(map(bytes.hex, replaced)),
        because=tuple(map(bytes.hex, get("because", ()))),
        evidence=get("evidence"),
        metadata=get("metadata"),
        valid_from=_optional(get("valid_from")),
        valid_to=_optional(get("valid_to")),
        expires_at=_optional(get("expires")),
        about=tuple(get("about", ())),
        thread=get("thread"),
        speaker=get("speaker"),
        occurred_at=_optional(get("occurred")),
        key=get("key"),
    )


def to_belief(
    tally: Tally, claims: Mapping[bytes, Claim], questions: Sequence[Op], subject: str | None
) -> Belief:
    support = tuple(_alternative(side, claims) for side in tally.held)
    markers = {marker for held in support for marker in held.markers}
    if tally.rivals:
        markers.add("disputed")
    if questions or not support:
        markers.add("open")
    named = [op.body for op in tally.heard or (*tally.current, *questions)]
    return Belief(
        subject=subject or min(body["subject"] for body in named),
        predicate=max(body["predicate"].strip() for body in named),  # Lower case sorts last.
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


def _optional(time: int | None) -> datetime | None:
    return None if time is None else to_datetime(time)
