"""The routes for a view's everyday verbs."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request

from crdt_memory import Belief, Claim, Explanation, Hit, Invalid, ObserveReport, Traversal, View
from crdt_memory._internal.graph import Disputes, Graph, disputes_of, graph_around

from .access import Bearer, Learner, Reader, Writer
from .bodies import (
    HowMany,
    IdInPath,
    Layer,
    Name,
    NewClaim,
    NewExperience,
    NewMessages,
    NewNote,
    Predicate,
    Statement,
    Subject,
    Time,
)
from .tokens import Role

router = APIRouter(prefix="/v1", tags=["memory"])

Budget = Annotated[int | None, Query(ge=1, le=10**7)]


@dataclass(frozen=True, slots=True)
class Identity:
    """The agent that answers, and what the token is bound to."""

    agent: str
    role: Role
    space: str
    user: str | None
    tenant: str | None


@dataclass(frozen=True, slots=True)
class Recalled:
    """Hits, best first, and the same as text for a prompt."""

    hits: tuple[Hit, ...]
    rendered: str


@router.get("/whoami")
def whoami(caller: Bearer) -> Identity:
    """Say what this token is bound to."""
    token = caller.token
    return Identity(caller.memory.name, token.role, token.space, token.user, token.tenant)


@router.post("/claims", status_code=201)
def add_claim(caller: Writer, claim: NewClaim) -> Claim:
    """Believe, revise, deny or relate."""
    options = _options(caller.view, claim)
    written: Claim = getattr(caller.view, options.pop("verb"))(
        options.pop("subject"), options.pop("predicate"), options.pop("value"), **options
    )
    return written


@router.get("/claims/{id}")
def get_claim(caller: Reader, id: IdInPath) -> Claim:
    """One claim or note, as it stands now."""
    return caller.view.claim(id)


@router.delete("/claims/{id}", status_code=204)
def retract(caller: Writer, id: IdInPath) -> None:
    """Withdraw a claim or note. It stays in the history."""
    caller.view.retract(id)


@router.post("/notes", status_code=201)
def remember(caller: Writer, note: NewNote) -> Claim:
    """Keep a note."""
    options = _options(caller.view, note)
    return caller.view.remember(options.pop("text"), **options)


@router.post("/messages", status_code=201)
def observe(request: Request, caller: Writer, chat: NewMessages) -> ObserveReport:
    """Keep a conversation's turns and, if the server has an extractor, what it finds in them."""
    extractor = request.app.state.extractor
    return caller.view.observe(chat.messages, extractor=extractor, thread=chat.thread)


@router.get("/beliefs")
def beliefs(
    caller: Reader,
    subject: Subject,
    predicate: Name | None = None,
    at: Time | None = None,
    known_at: Time | None = None,
) -> list[Belief]:
    """A subject's beliefs, or with `predicate` that one.

    With a predicate, `at` asks what was true then, and `known_at` what had been written by then,
    by the authors' clocks and under today's policy.
    """
    if predicate is not None:
        belief = caller.view.get(subject, predicate, at=at, known_at=known_at)
        return [belief] if belief else []
    if at is not None or known_at is not None:
        raise Invalid("`at` and `known_at` ask about one belief.\nhint: give its `predicate`.")
    return caller.view.beliefs(subject=subject)


@router.get("/explain")
def explain(caller: Reader, subject: Subject, predicate: Predicate) -> Explanation:
    """A belief's evidence: who said what, with what weight and on which premises."""
    return caller.view.explain(subject, predicate)


@router.get("/history")
def history(
    caller: Reader, subject: Subject, predicate: Predicate, limit: HowMany = 100
) -> list[Claim]:
    """The last `limit` claims on a subject and predicate, oldest first."""
    return caller.view.history(subject, predicate)[-limit:]


@router.get("/recall")
def recall(
    caller: Reader,
    query: str = "",
    k: HowMany = 10,
    budget: Budget = None,
    layer: Layer | None = None,
    about: Name | None = None,
    thread: Name | None = None,
    at: Time | None = None,
    min_relevance: Annotated[float | None, Query(ge=0, le=1)] = None,
) -> Recalled:
    """The beliefs and notes that best match. `budget` limits the tokens of `rendered`."""
    found = caller.view.recall(
        query,
        k=k,
        budget=budget,
        layer=layer,
        about=about,
        thread=thread,
        at=at,
        min_relevance=min_relevance,
    )
    return Recalled(found.hits, found.render())


@router.get("/context")
def context(caller: Reader, query: str = "", budget: Budget = None) -> Recalled:
    """What to put in the prompt before answering, in `budget` tokens."""
    found = caller.view.context(query, budget=budget)
    return Recalled(found.hits, found.render())


@router.post("/experiences", status_code=201)
def learn(view: Learner, experience: NewExperience) -> Claim:
    """Record how a request was answered. It becomes a lesson once enough users agree."""
    return view.learn(experience.request, experience.response, success=experience.success)


@router.get("/lessons")
def lessons(
    caller: Reader, request: Annotated[str, Query(min_length=1)], k: HowMany = 4
) -> Recalled:
    """Responses that worked for requests like this one."""
    found = caller.view.lessons(request, k=k)
    return Recalled(found.hits, found.render())


@router.get("/graph")
def graph(
    caller: Reader,
    around: Name | None = None,
    depth: Annotated[int, Query(ge=0, le=4)] = 2,
    limit: Annotated[int, Query(ge=1, le=200)] = 30,
) -> Graph:
    """At most `limit` subjects near one subject, or else near those most recently written."""
    return graph_around(caller.view, around, depth=depth, limit=limit)


@router.get("/traverse")
def traverse(
    caller: Reader,
    subject: Subject,
    predicate: Annotated[list[Name] | None, Query(description="Repeat for more.")] = None,
    direction: Literal["out", "in", "both"] = "out",
    depth: Annotated[int, Query(ge=0, le=64)] = 3,
) -> Traversal:
    """Every path of believed relations from a subject, each with its confidence."""
    return caller.view.traverse(subject, predicate=predicate, direction=direction, depth=depth)


@router.get("/disputes")
def disputes(caller: Reader, limit: HowMany = 50) -> Disputes:
    """Disputed beliefs, the last written first."""
    return disputes_of(caller.view, limit)


def _options(view: View, statement: Statement) -> dict[str, Any]:
    # The library takes any whole id as a premise, and gives the claim that premise's user. Here
    # that would let a token learn of, and write for, a user that it cannot see.
    return dict(statement) | {"because": [view.claim(id) for id in statement.because]}
