"""Updating and erasing a view's own records."""

from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

from crdt_memory._beliefs.lens import Lens, only, unjudged_matches
from crdt_memory._beliefs.records import Claim, EraseReport, Named
from crdt_memory._beliefs.viewpoint import Viewpoint, Writer
from crdt_memory._beliefs.writing import (
    check_override,
    claim_body,
    rest_on_repeated,
    write_mark,
    write_statement,
)
from crdt_memory._erasure import erase_report, erasing
from crdt_memory._errors import Denied, Invalid
from crdt_memory._model.in_force import in_force
from crdt_memory._model.op import ITEM_KEY_PREFIX, Op, Status, is_update, layer_of, voice_of
from crdt_memory._model.replacement.changes import ADD, REPLACE
from crdt_memory._model.replacement.links import TOMBSTONE_MARKS, may_replace
from crdt_memory._model.replacement.tombstones import is_extracted
from crdt_memory._model.scopes import user_in
from crdt_memory._model.walk import walk_ops
from crdt_memory._recall.notes import Claims, claims_in, note_body
from crdt_memory._store.arguments import UNSET
from crdt_memory._store.queries.conversation import pass_on_waiting
from crdt_memory_integrity.ops import Body

# What any new version keeps.
_KEPT = (
    *("expires", "valid_from", "valid_to", "action", "beside"),
    *("about", "thread", "speaker", "occurred", "key"),
    *("credit", "credit_tenant"),  # By these, erasing or quarantining a user reaches a copy.
)
# These are about the old words, so they stay only with those.
_KEPT_WITH_THE_WORDS = ("confidence", "markers", "evidence", "because")


def update(viewpoint: Viewpoint, id: Named, text: Any, value: Any, options: Any) -> Claim:
    db, stores = viewpoint.replica.db, viewpoint.batch is None
    with db.write() if stores else nullcontext():
        with viewpoint.write() as writer:
            old = _own(writer.lens, id, "update")
            new = _new_version(writer, old, text, value, options)
        if stores and old.thread:
            pass_on_waiting(db, old, bytes.fromhex(new.id))
    return new


def _new_version(writer: Writer, old: Op, text: Any, value: Any, options: Any) -> Claim:
    lens = writer.lens
    _check_change(lens, old, text, value, options)
    fields = [field for field in _KEPT if field != "expires" or "ttl" not in options]
    markers = [marker for marker in old.markers if marker == "constraint"]
    defaults = {"layer": layer_of(old), "metadata": old.metadata, "markers": markers}
    if text is value is UNSET:
        fields += [field for field in _KEPT_WITH_THE_WORDS if field not in options]
        defaults["origin"] = _origin_of_same_words(writer, old)
    options = defaults | options
    if old.kind == "note":
        body = note_body(writer, old.text if text is UNSET else text, options)
    else:
        flag = "denial" if old.denial else "relation" if old.relation else None
        value = old.value if value is UNSET else value
        if old.relation and not (isinstance(value, str) and value.strip()):
            raise Invalid("A relation's value is a subject.\nhint: pass its name.")
        body = claim_body(writer, old.subject, old.predicate, value, flag, options)
    body |= {field: old.body[field] for field in fields if field in old.body}
    return _write_in_place(writer, body, old)


def _origin_of_same_words(writer: Writer, old: Op) -> str | None:
    """A new `ttl` must not make a page's, a model's or a tool's words this view's own."""
    lens, pinned = writer.lens, writer.viewpoint.origin
    check_override(lens, writer.preview({"kind": old.kind, **writer.provenance()}), [old], "update")
    if pinned is None:
        return old.origin
    if old.origin not in (None, pinned):
        raise Denied(
            f"This view writes only as {pinned!r:.80}, and these are the words of"
            f" {old.origin!r:.80}.\nhint: give the text or value too, to make it this view's word."
        )
    return pinned


def _check_change(lens: Lens, old: Op, text: Any, value: Any, options: Any) -> None:
    if old.kind not in ("claim", "note"):
        raise Invalid("Only a claim or a note can be updated.\nhint: erase it, and write another.")
    takes, wrong = ("text", value) if old.kind == "note" else ("value", text)
    if wrong is not UNSET or (text is value is UNSET and not options):
        raise Invalid(f"{old.id.hex()[:12]} is a {old.kind}.\nhint: give its new `{takes}`.")
    if old.key.startswith(ITEM_KEY_PREFIX) and (text is not UNSET or "metadata" in options):
        raise Invalid(
            f"{old.id.hex()[:12]} is a LangGraph item, whose text must agree with its value.\n"
            "hint: `put` the new value in the store, or erase it."
        )
    if not in_force(lens, old):
        raise Invalid(
            f"The {old.kind} {old.id.hex()[:12]} is {lens.status(old)}.\n"
            "hint: list the memories again, and update the one that stands."
        )


def _write_in_place(writer: Writer, body: Body, old: Op) -> Claim:
    """Only the old record goes. The new one names it, so that an erasure finds both."""
    lens = writer.lens
    if old.predicate and lens.rules.definition(old.predicate).quorum > 1:
        return write_statement(writer, body if old.denial else body | {"revision": True})
    rest_on_repeated(writer, body)
    new = writer.preview(body)
    check_override(lens, new, [old], "update")
    if old.key and voice_of(lens.rules.fleet, old) == voice_of(lens.rules.fleet, new):
        return write_statement(writer, body)
    # `believe` would replace all that this voice says in the slot, which may hold several values.
    single = not (old.relation or old.action or old.denial) and old.kind == "claim"
    if single and may_replace(new, old) and not lens.rules.definition(old.predicate).many:
        op = writer.add(body | {"replaces": [old.id]})
    else:
        op = writer.add(body | {"supersedes": [old.id]})
        write_mark(writer, "retract", [old])
    return writer.lens_for(op.scope).claim(op)


def erase(viewpoint: Viewpoint, claims: Claims, *, derived: bool, dry_run: bool) -> EraseReport:
    replica = viewpoint.replica
    erasing.check_unbatched(viewpoint, dry_run)
    with replica.db.read() if dry_run else replica.db.write(), viewpoint.read() as lens:
        chosen = _with_earlier_versions(lens, [_own(lens, c, "erase") for c in claims_in(claims)])
        targets = erasing.targets_of(replica, chosen, derived=derived)
        _check_trust(viewpoint, lens, targets)
        mentions = tuple(erase_report.mentions(replica, targets, None, lens.counts))
        spaces = erasing.carry_out(replica, chosen, targets, dry_run=dry_run)
        unconfirmed = erase_report.ever_sent(replica, spaces)
    viewpoint.showed_claims(mentions)
    return EraseReport(
        erased=tuple(op.id.hex() for op in targets),
        mentions=mentions,
        unconfirmed=unconfirmed,
        scrubbed=dry_run or replica.scrub(),
        dry_run=dry_run,
    )


def _own(lens: Lens, claim: Named, verb: str) -> Op:
    matches = unjudged_matches(lens.unjudged, claim)
    seen = [op for op in matches if lens.shows(op) or (op.kind == "text" and lens.counts(op))]
    op = only(seen, claim)
    if op.scope != lens.scope:
        whose = "its tenant" if op.scope else "everybody"
        raise Denied(
            f"This view cannot {verb} {op.id.hex()[:12]}, which is kept for {whose}.\n"
            f"hint: {verb} it in a view like the one that wrote it."
        )
    return op


def _with_earlier_versions(lens: Lens, named: list[Op]) -> list[Op]:
    """But for another value that a note gave. Erasing that would hide nothing while the note
    stays, and it is all that shows the note to be outdated."""
    assertion = lens.slots.assertion
    said = {assertion(op) for op in named if op.kind == "claim"}
    return [
        op
        for op in walk_ops(named, lambda op: _earlier_versions(lens, op))
        if not any(is_extracted(op, note) for note in lens.premises(op)) or assertion(op) in said
    ]


def _earlier_versions(lens: Lens, op: Op) -> Iterator[Op]:
    """What it replaced, which `memories` does not list.

    Outside a user's scope, another voice's record is a version of it only if `update` made it one.
    """
    fleet = lens.rules.fleet
    for old in _replaced_by(lens, op):
        alike = old.kind == op.kind and (old.space, old.scope) == (op.space, op.scope)
        own = user_in(op.scope) or voice_of(fleet, old) == voice_of(fleet, op)
        is_version = own or any(is_update(op, mark) for mark in lens.unjudged.marks_on(old))
        if alike and is_version and not in_force(lens, old):  # It is, until a dated change is due.
            yield old


def _replaced_by(lens: Lens, op: Op) -> Iterator[Op]:
    """Where a checkpoint has dropped some of those, also what it keeps dead in their place."""
    named = list(map(lens.unjudged.by_id, op.replaced))
    held = [old for old in named if old and old.status != Status.DROPPED]
    yield from held
    if len(held) < len(named) and (name := lens.slots.name_of(op)):
        slot = lens.slot(name, history=True)
        many = op.action == ADD or slot.definition.holds_many(relation=op.relation)
        spares_others = many and not (op.revision or op.action == REPLACE)
        for old in slot.ops:
            is_other = slot.definition.key(old.value) != slot.definition.key(op.value)
            if old.marked & sum(TOMBSTONE_MARKS.values()) and not (spares_others and is_other):
                yield old


def _check_trust(viewpoint: Viewpoint, lens: Lens, targets: list[Op]) -> None:
    """Users and tenants may erase whatever is kept for them. The fleet's takes trust.

    An erasure names no origin, so only its writer can keep a model from a source's records.
    """
    if viewpoint.by_model or lens.rules.is_model(viewpoint.origin):
        for op in filter(lens.is_source, targets):
            if op.origin != viewpoint.origin:
                raise Denied(
                    f"A model cannot erase what {op.origin!r:.80} wrote.\n"
                    "hint: `believe` what you hold instead, which disputes it."
                )
    unverified = not viewpoint.scope and not lens.rules.trusts(viewpoint.origin)
    if unverified and any(map(lens.trusted, targets)):
        raise Denied(
            "An unverified origin cannot erase what a trusted one wrote.\n"
            "hint: `deny` records the disagreement."
        )
