"""Writing claims: checking them, and naming by id exactly what each one replaces."""

from collections.abc import Iterable, Mapping, Sequence
from math import inf
from typing import Any, TypedDict

from crdt_memory._errors import Denied, Invalid, LimitExceeded
from crdt_memory._store import arguments
from crdt_memory._store.arguments import Duration, Time
from crdt_memory._store.op import Op, replaced_ids, scope_of, value_tag, voice_of
from crdt_memory_integrity import limits
from crdt_memory_integrity.ops import LAYERS, STATED_MARKERS, Body, may_cover, sweeps

from .fates import ENDED, EXPIRED, FUTURE, LIVE, PROPOSED, RETRACTED
from .lens import Lens, id_digits
from .present import DEFAULT_LAYERS
from .records import Belief, Claim, Named
from .rules import Definition
from .slots import Slot, SlotName
from .values import value_key
from .viewpoint import Writer
from .voices import DEFAULT_CONFIDENCE

WORKING_TTL_SECONDS = 3600


class StatementOptions(TypedDict, total=False):
    """What any claim or note can say about itself."""

    confidence: float
    origin: str | None
    markers: Iterable[str]
    because: Named | Belief | Iterable[Named | Belief]
    evidence: str | None
    ttl: Duration | None
    layer: str
    metadata: Mapping[str, Any] | None


class ClaimOptions(StatementOptions, total=False):
    valid_from: Time | None
    valid_to: Time | None


def statement_body(writer: Writer, kind: str, options: StatementOptions) -> Body:
    """The fields that claims and notes share. Defaults are left out."""
    body: Body = {"kind": kind, **writer.provenance(options.get("origin"))}
    confidence = arguments.confidence(options.get("confidence", DEFAULT_CONFIDENCE))
    if confidence != DEFAULT_CONFIDENCE:
        body["confidence"] = confidence
    if markers := options.get("markers"):
        stated = arguments.several("markers", markers)
        body["markers"] = sorted({arguments.choice("marker", m, STATED_MARKERS) for m in stated})
    if (evidence := options.get("evidence")) is not None:
        body["evidence"] = arguments.text("evidence", evidence)
    if (metadata := options.get("metadata")) is not None:
        if not isinstance(metadata, Mapping):
            raise Invalid("The metadata must be a dict.\nhint: for example {'ticket': 4211}.")
        body["metadata"] = arguments.json_value("metadata", metadata)
    layer = options.get("layer", DEFAULT_LAYERS[kind])
    if layer != DEFAULT_LAYERS[kind]:
        body["layer"] = arguments.choice("layer", layer, LAYERS)
    ttl = options.get("ttl")
    if ttl is not None or layer == "working":
        lifetime = arguments.duration("ttl", WORKING_TTL_SECONDS if ttl is None else ttl)
        body["expires"] = writer.lens.when.now + lifetime
    if because := options.get("because"):
        _add_premises(writer, body, because)
    if (
        layer == "procedural"
        and "user" not in body
        and not writer.lens.trusted(writer.preview(body))
    ):
        raise Denied(
            "An unverified origin or premise cannot write a shared procedure.\n"
            "hint: use another layer, or have an admin trust the origin."
        )
    return body


def write_claim(
    writer: Writer,
    subject: str,
    predicate: str,
    value: Any,
    flag: str | None,
    options: ClaimOptions,
) -> Claim:
    """`flag` is None, "revision", "denial" or "relation"."""
    body = statement_body(writer, "claim", options)
    body["subject"] = arguments.name("subject", subject)
    body["predicate"] = arguments.name("predicate", predicate)
    body["value"] = arguments.json_value("value", value)
    if flag:
        body[flag] = True
    if (start := options.get("valid_from")) is not None:
        body["valid_from"] = arguments.instant("valid_from", start)
    if (end := options.get("valid_to")) is not None:
        body["valid_to"] = arguments.instant("valid_to", end)
        if body["valid_to"] <= body.get("valid_from", -inf):
            raise Invalid("`valid_to` is not after `valid_from`.\nhint: swap them, or drop one.")
    definition = writer.lens.rules.definition(body["predicate"])
    if definition.type or definition.choices is not None or definition.owners is not None:
        _check_definition(writer, body, definition)
    return write_statement(writer, body)


def write_statement(writer: Writer, body: Body) -> Claim:
    """Add a claim or note, naming what it replaces."""
    quorate = "predicate" in body and writer.lens.rules.definition(body["predicate"]).quorum > 1
    if quorate or not writer.is_first(body):
        _name_replaced(writer, body, quorate)
    op = writer.add(body)
    if quorate or "valid_from" in body or "valid_to" in body or op.scope != writer.lens.scope:
        return writer.lens_for(op.scope).claim(op)
    return writer.lens.claim(op, LIVE)


def _name_replaced(writer: Writer, body: Body, quorate: bool) -> None:
    new = writer.preview(body)
    lens = writer.lens if new.scope == writer.lens.scope else writer.lens_for(new.scope)
    name = lens.slots.name_of(new)
    assert name is not None
    if quorate:
        if base := _base_of_round(lens, name, new):
            body["supersedes"] = base
        return
    for old in _displaced_by(lens, name, new):
        # Many values are read one at a time, so such a read would not see the premise fall.
        many = "relation" in old.body or lens.slots.definition(name).many
        unsafe = many and "revision" in body and "because" in body
        buries = not unsafe and may_cover(body, new.author, old.body, old.author)
        body.setdefault("replaces" if buries else "supersedes", []).append(old.id)
        if "revision" in body and "relation" in old.body and type(body["value"]) is str:
            body["relation"] = True  # A revised relation is still one.


def write_mark(writer: Writer, kind: str, targets: Sequence[Op], also: Sequence[Op] = ()) -> None:
    """Retract, archive or restore ops. A restore `also` names the archives that it undoes."""
    body: Body = {"kind": kind, **writer.provenance()}
    lens, mark = writer.lens, writer.preview(body)
    if not lens.trusted(mark) and any(map(lens.trusted, (*targets, *also))):
        raise Denied(
            f"An unverified origin cannot {kind} what a trusted one wrote.\n"
            "hint: `deny` records the disagreement."
        )
    for op in targets if kind == "retract" else ():
        if "predicate" in op.body:
            definition = lens.rules.definition(op.body["predicate"])
            if not definition.owned_by(lens.rules.fleet, mark):
                raise _not_owner(op.body["predicate"])
            if definition.quorum > 1 and "denial" not in op.body and lens.status(op) != PROPOSED:
                raise Denied(
                    "A quorum has accepted this claim, so one agent cannot retract it.\n"
                    "hint: `revise` it, and have enough agents do the same."
                )
    step = limits.TARGETS_MAX // 4
    for at in range(0, len(targets), step):
        ids = [op.id for op in (*targets[at : at + step], *also)]
        writer.add({**body, "targets": ids})


def write_question(writer: Writer, subject: str, predicate: str) -> None:
    body: Body = {"kind": "open", **writer.provenance()}
    body["subject"] = arguments.name("subject", subject)
    body["predicate"] = arguments.name("predicate", predicate)
    slot = writer.lens.slot(writer.lens.slots.name(body["subject"], body["predicate"]))
    writer.add({**body, "seen": [op.id for op in slot.ops if slot.status[op.id] == LIVE]})


def _add_premises(writer: Writer, body: Body, because: Any) -> None:
    single = hasattr(because, "id") or isinstance(because, Belief)
    given: list[Any] = []
    for each in [because] if single else arguments.several("premises", because):
        held = each.support if isinstance(each, Belief) else None
        given += [each] if held is None else [claim for side in held for claim in side.claims]
    if len(given) > limits.PREMISES_MAX:
        raise LimitExceeded(
            f"A claim can rest on at most {limits.PREMISES_MAX} premises, not {len(given):,}.\n"
            "hint: summarise them in groups, and cite the summaries."
        )
    ids = []
    for premise in given:
        digits = id_digits(premise)
        # A whole id may name what has not arrived. It leaves the claim unverified until it does.
        ids.append(bytes.fromhex(digits) if len(digits) == 64 else writer.lens.find(digits).id)
        op = writer.lens.op(ids[-1])
        user = op.body.get("user") if op else None
        if user and body.setdefault("user", user) != user:
            raise Denied(
                "A claim cannot rest on another user's records.\n"
                "hint: an admin can share one with `guard.publish`."
            )
    if ids:
        body["because"] = list(dict.fromkeys(ids))


def _check_definition(writer: Writer, body: Body, definition: Definition) -> None:
    if not definition.owned_by(writer.replica.fleet, writer.preview(body)):
        raise _not_owner(body["predicate"])
    if not definition.fits(body["value"]):
        wanted = f"one of {definition.choices}" if definition.choices else f"{definition.type}"
        raise Invalid(
            f"The predicate {body['predicate']!r} cannot hold {body['value']!r:.60}.\n"
            f"hint: it is defined to hold {wanted:.300}."
        )


def _not_owner(predicate: str) -> Denied:
    return Denied(
        f"Only its owners may write the predicate {predicate!r}.\n"
        "hint: write it from an owner, or have an admin define it again."
    )


def _displaced_by(lens: Lens, name: SlotName, new: Op) -> list[Op]:
    body, fleet = new.body, lens.rules.fleet
    definition, voice = lens.slots.definition(name), voice_of(fleet, new.author, new.body)
    if sweeps(body):
        slot = lens.slots.read(name)
    else:
        many = "relation" in body if definition.many is None else definition.many
        # Another voice's hidden revision can have buried a claim of this one that is live.
        narrow = None if lens.rules.can_hide else voice
        slot = lens.slots.read(name, voice=narrow, value=value_tag(body["value"]) if many else None)
    # Naming what was retracted or has expired changes no answer, and lets reads skip it.
    open_to_it = [
        op
        for op in slot.ops
        if slot.status[op.id] in (LIVE, FUTURE, RETRACTED, EXPIRED) or _outdated(slot, op)
        if op.id not in slot.displaced
        and op.scope == scope_of(fleet, body)
        and lens.trusted(op) <= lens.trusted(new)
        and _begins_before(op, new)
    ]
    if sweeps(body):
        return open_to_it
    own = [op for op in open_to_it if voice_of(fleet, op.author, op.body) == voice]
    linked = any(
        "relation" in op.body for op in (new, *own) if slot.status.get(op.id, LIVE) == LIVE
    )
    many = linked if definition.many is None else definition.many
    exact = definition.exact or linked
    key = value_key(body["value"], exact=exact) if own else b""
    return [
        op
        for op in own
        if value_key(op.body["value"], exact=exact) == key
        or not (many or "denial" in body or "denial" in op.body)
        if not _other_period(op, new, many)
    ]


def _outdated(slot: Slot, op: Op) -> bool:
    """Ended by a date. A claim about the same period can still correct it."""
    return slot.status[op.id] == ENDED and "valid_from" in op.body


def _begins_before(old: Op, new: Op) -> bool:
    return bool(old.body.get("valid_from", -inf) <= new.body.get("valid_from", new.time))


def _other_period(old: Op, new: Op, many: bool) -> bool:
    """Dates order such claims by themselves, so that retracting the later restores the earlier."""
    starts = (old.body.get("valid_from"), new.body.get("valid_from"))
    same_polarity = ("denial" in old.body) == ("denial" in new.body)
    return None not in starts and starts[0] != starts[1] and same_polarity and not many


def _base_of_round(lens: Lens, name: SlotName, new: Op) -> list[bytes]:
    """What a vote replaces, which decides the round that it joins."""
    if "denial" in new.body:
        return []
    slot = lens.slots.read(name)
    key = value_key(new.body["value"], exact=slot.definition.exact)
    peers = [
        op
        for op in slot.current()
        if op.scope == new.scope and lens.trusted(op) <= lens.trusted(new)
    ]
    agreeing = [
        op
        for op in peers
        if value_key(op.body["value"], exact=slot.definition.exact) == key
        and "denial" not in op.body
    ]
    rivals = [op.id for op in peers if slot.status[op.id] == LIVE and op not in agreeing]
    if "revision" in new.body and rivals:
        return rivals
    agreeing.sort(key=lambda op: slot.status[op.id] != LIVE)
    named = agreeing[0].body if agreeing else {}
    return replaced_ids(named)
