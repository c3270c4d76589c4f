"""The tools that write. Their docstrings are written for the model."""

from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import Field

from crdt_memory import Belief, Claim, Invalid, NotFound, View
from crdt_memory._internal.similar import Similar, similar_to

from .items import Held, Item, short
from .output_limits import BRIEF
from .reading import Layer
from .results import Retracted, Stored, StoredStatement, Token
from .tool import JsonValue, Tool
from .tool_context import ToolContext

# `confirmed` is left out: a model may cast doubt on a statement, and not vouch for it.
Marker = Literal["inferred", "assumed", "ambiguous", "constraint"]
Origin = Annotated[
    str | None,
    Field(
        description="Set it if this comes from outside content: a URL, web:HOST, doc:NAME or "
        "email:SENDER. It is then marked unverified."
    ),
]


class _Statement(Tool):
    """What notes and claims can both say about themselves."""

    writes = True

    confidence: float = Field(0.8, ge=0, le=1)
    """How sure you are, from 0 to 1."""  # Codex hides a schema's bounds from its model.
    origin: Origin = None
    evidence: str | None = None
    """A quote or link that supports it."""
    because: list[str] = Field([])
    """Ids of the memories that you derived it from."""
    markers: list[Marker] = Field([])
    """Use constraint for a rule that must be kept, the others for doubt."""
    ttl: float | None = Field(None, ge=0)
    """Seconds until it expires. Leave it out to keep it."""

    def options(self, context: ToolContext, predicate: str | None = None) -> dict[str, Any]:
        return {
            "confidence": self.confidence,
            "origin": context.origin(self.origin, predicate),
            "evidence": self.evidence,
            "because": context.premises(self.because),
            "markers": self.markers,
            "ttl": self.ttl or None,
        }


class Remember(_Statement):
    """Keep a note in free text, for later conversations and for other agents: an event, a
    preference, a decision, a how-to. Make it understandable by itself. For one attribute of a
    named thing, believe is better, since it notices conflicts. Returns similar notes that exist:
    retract any that this one outdates."""

    tool_name = "remember"

    text: str
    about: list[str] = Field([])
    """The subjects that it concerns."""
    key: str | None = None
    """A name for the note. It replaces the last note with this key."""
    layer: Layer = "episodic"
    """The task at hand (expires in an hour), an event, a lasting fact, or a how-to."""

    def run(self, context: ToolContext) -> StoredStatement:
        near = similar_to(context.view, self.about, text=self.text)
        note = context.view.remember(
            self.text, about=self.about, key=self.key, layer=self.layer, **self.options(context)
        )
        return _stored(context.view, note, near)


class _Claim(_Statement):
    subject: str
    """The thing, such as "acme". Reuse the names in memory: case matters."""
    predicate: str
    """The attribute or relation, such as "plan"."""
    valid_from: str | None = None
    """When it became true, in ISO 8601."""
    valid_to: str | None = None
    """When it stops being true."""

    def store(
        self, context: ToolContext, verb: Callable[..., Claim], value: Any, *others: str
    ) -> StoredStatement:
        period = {"valid_from": self.valid_from, "valid_to": self.valid_to}
        options = self.options(context, self.predicate)
        near = similar_to(context.view, [self.subject, *others], predicates=[self.predicate])
        claim = verb(self.subject, self.predicate, value, **options, **period)
        return _stored(context.view, claim, near)


class Believe(_Claim):
    """Record that a subject's predicate has a value, such as acme, plan, "pro". It replaces your
    own earlier value. If others claim another, both are kept and the belief is disputed. Returns
    the belief as it now stands. If the fact itself has changed, use revise. Unless the host
    defined the predicate otherwise, case is ignored and it has one value: give several as a list.
    If the value is another subject, use relate."""

    tool_name = "believe"

    value: JsonValue

    def run(self, context: ToolContext) -> StoredStatement:
        return self.store(context, context.view.believe, self.value)


class Revise(_Claim):
    """Record that a fact has changed, such as a customer moving to another plan. The new value
    supersedes what all agents claimed so far, except origins more trusted than yours, which it
    disputes. The old values stay in the history. If you merely disagree, use believe."""

    tool_name = "revise"
    withdraws = True

    value: JsonValue

    def run(self, context: ToolContext) -> StoredStatement:
        return self.store(context, context.view.revise, self.value)


class Relate(_Claim):
    """Link two subjects, such as dana, works_on, "apollo". Links add up: unlike believe, a second
    one does not replace the first. Recall and traverse follow them."""

    tool_name = "relate"

    other: str
    """The subject that it links to."""

    def run(self, context: ToolContext) -> StoredStatement:
        return self.store(context, context.view.relate, self.other, self.other)


class Retract(Tool):
    """Withdraw a note or claim that was wrong. It leaves recall and stays in the history. A
    belief that other claims support still stands."""

    tool_name = "retract"
    writes = withdraws = True

    id: str
    """The memory's id."""

    def run(self, context: ToolContext) -> Retracted:
        claim = context.view.claim(self.id)
        context.view.retract(claim)
        belief = _belief_on(context.view, claim)
        return Retracted.fitted(
            lambda limits: Retracted(
                retracted=short(claim.id), belief=Held.of(belief, limits) if belief else None
            )
        )


class EditBoard(Tool):
    """Add lines to the end of a board, or replace a passage on it. A board is a text that agents
    edit together, and its first edit creates it. Edits made at the same time all survive."""

    tool_name = "edit_board"
    writes = withdraws = True

    name: str
    text: str
    """What to add, or to put in the place of `old`. Empty deletes `old`."""
    old: str | None = None
    """Exact text that occurs once on the board. Leave it out to add."""
    origin: Origin = None

    def run(self, context: ToolContext) -> Stored:
        board, origin = context.view.board(self.name), context.origin(self.origin)
        if self.old is not None:
            edit = board.replace(self.old, self.text, origin=origin)
        else:
            edit = board.append(_on_own_lines(self.text, after=board.text), origin=origin)
        return Stored(id=short(edit.id), markers=list(edit.markers))


class Handoff(Tool):
    """Pass work to another agent. Returns a token that only that agent can resume, with which it
    gets all that is known about the subjects, including what you wrote just now."""

    tool_name = "handoff"
    writes = True

    to: str
    """The agent's name: "billing" for the origin agent:billing."""
    about: list[str]
    """The subjects, or questions, that it needs."""
    note: str | None = None
    """What was done and what is left to do."""

    def run(self, context: ToolContext) -> Token:
        return Token(token=context.view.handoff(self.to, about=self.about, note=self.note))


def _stored(view: View, claim: Claim, near: Similar) -> StoredStatement:
    belief, similar = _belief_on(view, claim), []
    for hit in near.hits:
        with suppress(NotFound):  # It may have been erased just now.
            if (earlier := view.claim(hit.id)).id not in (claim.id, *claim.replaced):
                similar.append(Item.of_claim(earlier, BRIEF))
    return StoredStatement.fitted(
        lambda limits: StoredStatement(
            id=short(claim.id),
            markers=list(claim.markers),
            replaced=len(claim.replaced),
            belief=Held.of(belief, limits) if belief else None,
            similar=similar,
            near_subjects=near.subjects,
            near_predicates=near.predicates,
        )
    )


def _belief_on(view: View, claim: Claim) -> Belief | None:
    if claim.subject is None or claim.predicate is None:
        return None
    return view.get(claim.subject, claim.predicate)


def _on_own_lines(text: str, *, after: str) -> str:
    if not text:
        raise Invalid("There is no text to add.\nhint: to delete a passage, give it as `old`.")
    lead = "\n" if after and not after.endswith("\n") else ""
    return lead + text.removesuffix("\n") + "\n"
