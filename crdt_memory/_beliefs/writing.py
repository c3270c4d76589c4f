"""Writing claims: checking them, and filling in their fields."""

from collections.abc import Iterable, Mapping, Sequence
from math import inf
from typing import Any, TypedDict

from crdt_memory._errors import Denied, Invalid, LimitExceeded
from crdt_memory._model.definitions import Definition
from crdt_memory._model.op import (
    DEFAULT_CONFIDENCE,
    DEFAULT_LAYERS,
    STATEMENT_KINDS,
    Op,
    scope_of,
)
from crdt_memory._model.replacement.naming import replacement_fields
from crdt_memory._model.replacement.statuses import LIVE, PROPOSED
from crdt_memory._model.scopes import scopes_read
from crdt_memory._store import arguments
from crdt_memory._store.arguments import Duration, Time
from crdt_memory_integrity import limits
from crdt_memory_integrity.ops import LAYERS, STATED_MARKERS, Body

from .lens import Lens, id_digits
from .records import Belief, Claim, Named
from .templates import Templates, options_key
from .viewpoint import Viewpoint, Writer

WORKING_TTL_SECONDS = 3600
_REPEATED_MAX = 32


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


CLAIM_OPTIONS = ClaimOptions.__optional_keys__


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
    _check_procedure(writer, body)
    return body


def claim_body(
    writer: Writer,
    subject: str,
    predicate: str,
    value: Any,
    flag: str | None,
    options: ClaimOptions,
) -> Body:
    """A checked claim for `write_statement`. `flag` is None, "revision", "denial" or "relation"."""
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
    if definition.restricts_writes:
        _check_definition(writer, body, definition)
    return body


def believe(viewpoint: Viewpoint, subject: str, predicate: str, value: Any, options: Any) -> Claim:
    """Write one claim now, from a template if one serves."""
    key, templates = options_key(options) if options else (), viewpoint.replica.service(Templates)
    with viewpoint.replica.db.write():
        template = templates.get((viewpoint.terms, key))
        if template and (claim := template.write(subject, predicate, value)):
            return claim
        with viewpoint.write() as writer:
            op = add_claim(writer, subject, predicate, value, options)
            templates.keep(writer, key, op)
            return _written(writer, op)


def add_claim(writer: Writer, subject: str, predicate: str, value: Any, options: Any) -> Op:
    """Add what `believe` was given, by the full path."""
    return add_statement(writer, claim_body(writer, subject, predicate, value, None, options))


def write_statement(writer: Writer, body: Body) -> Claim:
    """Add a claim or note, naming what it replaces."""
    return _written(writer, add_statement(writer, body))


def add_statement(writer: Writer, body: Body) -> Op:
    """As `write_statement`, for a caller that needs no record of it."""
    rest_on_repeated(writer, body)
    new = writer.preview(body)
    if _needs_quorum(writer, new) or not writer.is_first(new):
        lens = writer.lens if new.scope == writer.lens.scope else writer.lens_for(new.scope)
        body.update(replacement_fields(lens, lens.slots, new))
    return writer.add(body)


def _written(writer: Writer, op: Op) -> Claim:
    dated = op.valid_from is not None or op.valid_to is not None
    if dated or op.scope != writer.lens.scope or _needs_quorum(writer, op):
        return writer.lens_for(op.scope).claim(op)
    return written_alone(writer, op)


def written_alone(writer: Writer, op: Op) -> Claim:
    """A new op on which no other bears. It is live, unless a quarantine hides it."""
    lens = writer.lens
    return lens.claim(op, None if lens.rules.orders and not lens.counts(op) else LIVE)


def _needs_quorum(writer: Writer, op: Op) -> bool:
    return bool(op.predicate) and writer.lens.rules.definition(op.predicate).quorum > 1


def rest_on_repeated(writer: Writer, body: Body) -> None:
    """A model's claim or note rests on the unverified text that it repeats, cited or not."""
    if not (repeated := writer.repeated(body)):
        return
    if premises := [op.id for op in repeated if op.kind in STATEMENT_KINDS][:_REPEATED_MAX]:
        cited = body.get("because", [])[: limits.PREMISES_MAX - len(premises)]
        body["because"] = list(dict.fromkeys([*cited, *premises]))
    else:  # A board's text cannot be a premise.
        writer.attribute(body)
    _check_procedure(writer, body)
    if writer.lens.visibility(writer.preview(body)).quarantined:
        raise Denied(
            f"This repeats {repeated[0].id.hex()[:12]}, which has been quarantined.\n"
            "hint: leave out what came from there."
        )


def check_override(lens: Lens, new: Op, olds: Iterable[Op], verb: str) -> None:
    """Refuse a write that readers would ignore."""
    for old in olds:
        if lens.may_override(new, old):
            continue
        if lens.trusted(new):
            raise Denied(
                f"A model cannot {verb} what {lens.rules.origin(old)!r:.80} wrote.\n"
                "hint: `believe` what you hold instead, which disputes it."
            )
        raise Denied(
            f"An unverified origin cannot {verb} what a trusted one wrote.\n"
            "hint: `believe` or `deny` records the disagreement."
        )


def write_mark(
    writer: Writer,
    kind: str,
    targets: Sequence[Op],
    also: Sequence[Op] = (),
    origin: str | None = None,
) -> None:
    """Retract, archive or restore ops. A restore `also` names the archives that it undoes."""
    body: Body = {"kind": kind, **writer.provenance(origin)}
    lens, mark = writer.lens, writer.preview(body)
    check_override(lens, mark, (*targets, *also), kind)
    for op in targets if kind == "retract" else ():
        if op.predicate:
            definition = lens.rules.definition(op.predicate)
            if not definition.owned_by(lens.rules.fleet, mark):
                raise _not_owner(op.predicate)
            if definition.quorum > 1 and not op.denial and lens.status(op) != PROPOSED:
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
        _narrow_to(writer, body, ids[-1])
    if ids:
        body["because"] = list(dict.fromkeys(ids))


def _narrow_to(writer: Writer, body: Body, premise_id: bytes) -> None:
    """An agent's claim takes its premise's tenant and user. Other views cite what they read."""
    view, premise = writer.viewpoint, writer.lens.unjudged.by_id(premise_id)
    if view.tenant and not view.user:
        # If it came later and were a user's, erasing it would show this claim to the whole tenant.
        writer.lens.find(premise_id.hex())
    if premise is None:
        return
    scope = scope_of(writer.replica.fleet, body)
    if premise.scope in scopes_read(scope):
        return
    if view.scope or scope not in scopes_read(premise.scope):
        raise Denied(
            "A claim cannot rest on another user's records, or another tenant's.\n"
            "hint: an admin can share one with `guard.publish`."
        )
    named = {"tenant": premise.tenant, "user": premise.user}
    body.update({field: name for field, name in named.items() if name})


def _check_procedure(writer: Writer, body: Body) -> None:
    if (
        body.get("layer") == "procedural"
        and body.keys().isdisjoint(("user", "tenant"))
        and not writer.lens.trusted(writer.preview(body))
    ):
        raise Denied(
            "An unverified origin or premise cannot write a shared procedure.\n"
            "hint: use another layer, or have an admin trust the origin."
        )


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
