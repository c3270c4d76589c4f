"""Commands that write claims."""

from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import App, Parameter

from crdt_memory import Claim

from .commands import WRITE, add
from .options import SCOPE, Scope, pairs, typed_value
from .wording import ID_DIGITS, claim_line

AsText = Annotated[bool, Parameter(help="Keep the value as text, though it reads as JSON.")]


def register(app: App) -> None:
    add(app, WRITE, believe, revise, deny, relate, retract, mark_open)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Statement:
    """What a claim can say about itself.

    Args:
        confidence: How sure the origin is, from 0 to 1.
        origin: Where it came from, such as tool:crm or web:example.org.
        marker: inferred, assumed, ambiguous, confirmed or constraint. Repeat for more.
        because: The id of a claim that this one rests on. Repeat for more.
        evidence: A quote or a link.
        valid_from: When it became true, in ISO 8601.
        valid_to: When it stops being true, in ISO 8601.
        ttl: Expire after this long, such as 30m or 7d.
        layer: working, episodic, semantic or procedural.
        metadata: KEY=VALUE. Repeat for more.
    """

    confidence: float = 0.8
    origin: str | None = None
    marker: list[str] | None = None
    because: list[str] | None = None
    evidence: str | None = None
    valid_from: str | None = None
    valid_to: str | None = None
    ttl: str | None = None
    layer: str = "semantic"
    metadata: list[str] | None = None

    def keywords(self) -> dict[str, Any]:
        return {
            "confidence": self.confidence,
            "origin": self.origin,
            "markers": self.marker or (),
            "because": self.because or (),
            "evidence": self.evidence,
            "valid_from": self.valid_from,
            "valid_to": self.valid_to,
            "ttl": self.ttl,
            "layer": self.layer,
            "metadata": pairs("--metadata", self.metadata) or None,
        }


PLAIN = Statement()


def believe(
    subject: str,
    predicate: str,
    value: str,
    /,
    *,
    text: AsText = False,
    how: Statement = PLAIN,
    scope: Scope = SCOPE,
) -> None:
    """Add evidence for a value.

    It replaces the same origin's earlier value, and competes with other origins'.

    Args:
        subject: What the claim is about.
        predicate: Which of its properties.
        value: Text, or JSON such as 40, true or ["a", "b"].

    Examples:
        crdt-memory believe acme plan pro
        crdt-memory believe acme seats 40 --confidence 0.95 --origin tool:stripe
        crdt-memory believe dana contact e-mail --user dana
    """
    _state("believe", subject, predicate, value if text else typed_value(value), how, scope)


def revise(
    subject: str,
    predicate: str,
    value: str,
    /,
    *,
    text: AsText = False,
    how: Statement = PLAIN,
    scope: Scope = SCOPE,
) -> None:
    """Say that the world changed.

    It supersedes the claims that this replica has seen, unless they are trusted more.

    Args:
        subject: What the claim is about.
        predicate: Which of its properties.
        value: The new value: text, or JSON.

    Examples:
        crdt-memory revise acme plan enterprise --evidence "signed on 3 March"
    """
    _state("revise", subject, predicate, value if text else typed_value(value), how, scope)


def deny(
    subject: str,
    predicate: str,
    value: str,
    /,
    *,
    text: AsText = False,
    how: Statement = PLAIN,
    scope: Scope = SCOPE,
) -> None:
    """Add evidence against a value.

    Args:
        subject: What the claim is about.
        predicate: Which of its properties.
        value: The value that is wrong: text, or JSON.

    Examples:
        crdt-memory deny acme plan free --origin tool:stripe
    """
    _state("deny", subject, predicate, value if text else typed_value(value), how, scope)


def relate(
    subject: str, predicate: str, other: str, /, *, how: Statement = PLAIN, scope: Scope = SCOPE
) -> None:
    """Link two subjects.

    Args:
        subject: Where the link starts.
        predicate: The kind of link. It holds many values, unless it is defined otherwise.
        other: Where the link ends.

    Examples:
        crdt-memory relate dana works_at acme
    """
    _state("relate", subject, predicate, other, how, scope)


def retract(claim: str, /, *, scope: Scope = SCOPE) -> None:
    """Withdraw a claim or note. It stays in the history.

    Args:
        claim: Its id, or the first 8 digits or more.

    Examples:
        crdt-memory retract 3f9c01d27ab4
    """
    with scope.view() as view:
        view.retract(claim)
        retracted = view.claim(claim)
    scope.show(retracted, claim_line(retracted))


def mark_open(subject: str, predicate: str, /, *, scope: Scope = SCOPE) -> None:
    """Record a question. The belief is open until a new claim answers it.

    Args:
        subject: What the question is about.
        predicate: Which of its properties.

    Examples:
        crdt-memory mark-open acme renewal_date
    """
    with scope.view(create=True) as view:
        view.mark_open(subject, predicate)
        belief = view.get(subject, predicate)
    scope.show(belief, str(belief))


def _state(
    verb: str, subject: str, predicate: str, value: Any, how: Statement, scope: Scope
) -> None:
    keywords = how.keywords()
    with scope.view(create=True) as view:
        claim: Claim = getattr(view, verb)(subject, predicate, value, **keywords)
    replaced = ", ".join(id[:ID_DIGITS] for id in claim.replaced)
    scope.show(claim, [claim_line(claim), *([f"replaces {replaced}"] if replaced else [])])
