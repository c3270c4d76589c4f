"""The tools that only read. Their docstrings are written for the model."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import Literal

from pydantic import Field

from crdt_memory import Belief, Claim, Evidence, Invalid, NotFound, Span, View
from crdt_memory._internal.similar import similar_to

from .items import Held, Item
from .output_limits import TOKENS_MAX, WHOLE, OutputLimits
from .results import Beliefs, Boards, Explained, Memories, Resumed, Stretch
from .tool import Tool
from .tool_context import ToolContext

Layer = Literal["working", "episodic", "semantic", "procedural"]


class Context(Tool):
    """Call this first, for each new request. It gives what you should know before you answer: the
    user's standing instructions and preferences, rules to keep, open disputes, lessons from similar
    requests, and the relevant memories of all agents."""

    tool_name = "context"

    query: str
    """The request, in the user's words."""
    budget: int = Field(2000, ge=50, le=TOKENS_MAX)
    """Roughly the most tokens to return."""

    def run(self, context: ToolContext) -> Memories:
        hits = context.view.context(self.query, budget=self.budget)
        return Memories.fitted(partial(Memories.of, context.view, hits))


class Recall(Tool):
    """Search the memory that you share with other agents, best match first. Use it for anything
    that may have come up before. Each result has an id, an origin, a date, a relevance from 0 to
    1, and markers such as disputed or unverified."""

    tool_name = "recall"

    query: str = ""
    """Keywords or a question. Leave it out for the latest memories."""
    about: list[str] | None = None
    """Only memories about these subjects."""
    layer: Layer | None = None
    """Only the task at hand, events, facts, or how-tos."""
    at: str | None = None
    """What held at this time, in ISO 8601."""
    k: int = Field(10, ge=1, le=100)
    """The most results to return."""
    budget: int = Field(2000, ge=50, le=TOKENS_MAX)
    """Roughly the most tokens to return."""
    min_relevance: float = Field(0, ge=0, le=1)
    """Leave out results that are less relevant than this."""

    def run(self, context: ToolContext) -> Memories:
        hits = context.view.recall(
            self.query,
            k=self.k,
            budget=self.budget,
            layer=self.layer,
            about=self.about or None,
            at=self.at,
            min_relevance=self.min_relevance,
        )
        return Memories.fitted(partial(Memories.of, context.view, hits))


class Get(Tool):
    """Look up what is believed about a subject whose exact name you know: each value with its
    confidence and origins, and rival values if agents disagree. To search, use recall."""

    tool_name = "get"

    subject: str
    """Such as "acme". Case matters."""
    predicate: str | None = None
    """Such as "plan". Leave it out for all of the subject's."""
    at: str | None = None
    """What was true at this time, in ISO 8601. Needs a predicate."""

    def run(self, context: ToolContext) -> Beliefs:
        found = self._found(context.view)
        if not found.beliefs:
            found.near_subjects = similar_to(context.view, [self.subject]).subjects
        return found

    def _found(self, view: View) -> Beliefs:
        if self.predicate is not None:
            if belief := view.get(self.subject, self.predicate, at=self.at):
                return Beliefs.fitted(partial(_beliefs, [belief], []))
            others = [belief.predicate for belief in view.beliefs(subject=self.subject)]
            return Beliefs.fitted(partial(_beliefs, [], others))
        if self.at is not None:
            raise Invalid("`at` needs a predicate.\nhint: name one, or use recall with `about`.")
        return Beliefs.fitted(partial(_beliefs, view.beliefs(subject=self.subject), []))


class Explain(Tool):
    """Show why something is believed: who said what, when, on what evidence and premises, and
    what was claimed earlier. Use it before you rely on a disputed, unverified or stale memory.
    Give either an id, or a subject and a predicate."""

    tool_name = "explain"

    id: str | None = None
    """A memory's id. Its text comes back whole."""
    subject: str | None = None
    predicate: str | None = None

    def run(self, context: ToolContext) -> Explained:
        match self.id, self.subject, self.predicate:
            case str(claim), None, None:
                evidence = context.view.explain(context.view.claim(claim)).evidence
                return Explained.fitted(partial(_explained, None, evidence, [], whole=True))
            case None, str(subject), str(predicate):
                return _explain_belief(context.view, subject, predicate)
        raise Invalid(
            "That names neither one memory nor one belief.\n"
            "hint: give only `id`, or both `subject` and `predicate`."
        )


class ReadBoard(Tool):
    """Read a board: a text, such as a plan or a checklist, that agents edit together. It comes in
    stretches, each with its origin; joined, they are the exact text."""

    tool_name = "read_board"

    name: str | None = None
    """Leave it out to list the boards."""
    offset: int = Field(0, ge=0)
    """Where to start, to go on reading a long board or list."""

    def run(self, context: ToolContext) -> Boards:
        if self.name is None:
            return Boards.fitted(partial(_names, context.view.boards(), self.offset))
        return Boards.fitted(partial(_page, context.view.board(self.name).spans(), self.offset))


class Resume(Tool):
    """Take over work from another agent, given the token from its handoff. Waits up to 10 seconds
    for all that the sender knew to arrive, then returns its note and what is known."""

    tool_name = "resume"

    token: str
    """The whole token. It starts with "handoff1."."""

    def run(self, context: ToolContext) -> Resumed:
        handoff = context.view.resume(self.token)
        # The constraints include any that the budget left out of the context.
        hits = list({hit.ref: hit for hit in (*handoff.constraints, *handoff.context)}.values())
        return Resumed.fitted(partial(Resumed.of, context.view, hits, sender=handoff.sender))


def _beliefs(shown: list[Belief], others: list[str], limits: OutputLimits) -> Beliefs:
    others = [belief.predicate for belief in shown[limits.items :]] + others
    return Beliefs(
        beliefs=[Held.of(belief, limits) for belief in shown[: limits.items]],
        other_predicates=others[: limits.names],
        omitted=len(others[limits.names :]),
    )


def _names(boards: Sequence[str], start: int, limits: OutputLimits) -> Boards:
    end = start + limits.names
    return Boards(boards=list(boards[start:end]), next_offset=end if end < len(boards) else None)


def _page(spans: Sequence[Span], start: int, limits: OutputLimits) -> Boards:
    end, stretches = start + limits.page_characters, []
    for (origin, markers), run in groupby(spans, lambda s: (s.edit.origin, s.edit.markers)):
        parts = (s.text[max(start - s.start, 0) : max(end - s.start, 0)] for s in run)
        if text := "".join(parts):
            stretches.append(Stretch(text=text, origin=origin, markers=list(markers)))
    more = end < sum(len(span.text) for span in spans)
    return Boards(stretches=stretches, next_offset=end if more else None)


def _explain_belief(view: View, subject: str, predicate: str) -> Explained:
    belief, history = view.get(subject, predicate), view.history(subject, predicate)
    if belief is None and not history:
        raise NotFound(
            f"No claim is held about {subject!r:.80} and {predicate!r:.80}.\n"
            "hint: `get` with only the subject lists its predicates, and `recall` searches."
        )
    evidence = view.explain(belief).evidence if belief else ()
    current = {node.claim.id for node in evidence}
    earlier = [claim for claim in reversed(history) if claim.id not in current]
    return Explained.fitted(partial(_explained, belief, evidence, earlier))


def _explained(
    belief: Belief | None,
    evidence: Sequence[Evidence],
    earlier: list[Claim],
    limits: OutputLimits,
    *,
    whole: bool = False,
) -> Explained:
    premises = list({claim.id: claim for claim in _premises(evidence)}.values())
    return Explained(
        belief=Held.of(belief, limits) if belief else None,
        evidence=[
            Item.of_claim(node.claim, WHOLE if whole else limits, node.weight)
            for node in evidence[: limits.items]
        ],
        premises=[Item.of_claim(claim, limits) for claim in premises[: limits.items]],
        earlier=[Item.of_claim(claim, limits) for claim in earlier[: limits.items]],
        omitted=limits.beyond(evidence) + limits.beyond(premises) + limits.beyond(earlier),
    )


def _premises(nodes: Iterable[Evidence]) -> Iterator[Claim]:
    for node in nodes:
        yield from (premise.claim for premise in node.premises)
        yield from _premises(node.premises)
