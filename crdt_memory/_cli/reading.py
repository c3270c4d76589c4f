"""Commands that read beliefs and their evidence."""

from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime

from cyclopts import App

from crdt_memory import Belief, Claim, NotFound
from crdt_memory._internal.text import value_text

from . import wording
from .commands import READ, add
from .options import READING, Reading
from .output import Line, fields, lines, moment, table


def register(app: App) -> None:
    add(app, READ, get, beliefs, claim, explain, history)


def get(
    subject: str,
    predicate: str,
    /,
    *,
    at: str | None = None,
    known_at: str | None = None,
    settled: bool = False,
    scope: Reading = READING,
) -> None:
    """Print one belief. Exits with 1 if there is none.

    Args:
        subject: What the belief is about.
        predicate: Which of its properties.
        at: Ask what was true at this time, in ISO 8601.
        known_at: Use only what its authors dated by this time, under today's policy. For what this
            replica held then, use --as-of.
        settled: Refuse a belief that is disputed, unverified, proposed, stale or open.

    Examples:
        crdt-memory get acme plan
        crdt-memory get acme plan --at 2026-03-01 --json
    """
    with scope.view() as view:
        belief = view.get(subject, predicate, at=at, known_at=known_at)
    if belief is None:
        raise NotFound(
            f"Nothing is believed about {predicate!r} of {subject!r}.\n"
            "hint: `crdt-memory beliefs` lists what is, and `history` what was."
        )
    if settled and not belief.settled:
        raise NotFound(f"Not settled: {belief}.\nhint: `crdt-memory explain` shows the evidence.")
    scope.show(belief, wording.belief_line(belief))


def beliefs(
    subject: str | None = None,
    *,
    predicate: str | None = None,
    marker: str | None = None,
    scope: Reading = READING,
) -> None:
    """List beliefs.

    Args:
        subject: Only those about this subject.
        predicate: Only those with this predicate.
        marker: Only those with this marker, such as disputed, stale or open.

    Examples:
        crdt-memory beliefs acme
        crdt-memory beliefs --marker disputed
    """
    with scope.view() as view:
        found = view.beliefs(subject=subject, predicate=predicate, marker=marker)
    scope.show(found, _beliefs_table(found) if found else "No beliefs match.")


def claim(id: str, /, *, scope: Reading = READING) -> None:
    """Print one claim or note in full.

    Args:
        id: Its id, or the first 8 digits or more.

    Examples:
        crdt-memory claim 3f9c01d27ab4
    """
    with scope.view() as view:
        found = view.claim(id)
    scope.show(found, _claim_fields(found))


def explain(subject: str, predicate: str | None = None, /, *, scope: Reading = READING) -> None:
    """Show who said what, with what weight, on which premises, and having been shown what.

    Args:
        subject: What the belief is about. Without a predicate, the id of a claim.
        predicate: Which of its properties.

    Examples:
        crdt-memory explain acme plan
        crdt-memory explain 3f9c01d27ab4
    """
    with scope.view() as view:
        explanation = view.explain(subject, predicate)
    tree = lines(explanation.render())
    belief = explanation.belief
    scope.show(explanation, [wording.belief_line(belief), *tree[1:]] if belief else tree)


def history(subject: str, predicate: str, /, *, scope: Reading = READING) -> None:
    """List every claim on a subject and predicate, oldest first.

    Args:
        subject: What the claims are about.
        predicate: Which of its properties.

    Examples:
        crdt-memory history acme plan
    """
    with scope.view() as view:
        claims = view.history(subject, predicate)
    scope.show(claims, wording.claims_table(claims) if claims else "Nothing was claimed.")


def _beliefs_table(found: list[Belief]) -> Iterator[Line]:
    return table(
        ["subject", "predicate", "value", "confidence", "markers"],
        (
            [
                belief.subject,
                belief.predicate,
                (", ".join(map(value_text, belief.values)) or "?", "bold"),
                wording.confidence(belief.confidence),
                wording.markers(belief.markers),
            ]
            for belief in found
        ),
    )


def _claim_fields(found: Claim) -> Iterator[Line]:
    def words(value: object) -> str:
        if isinstance(value, datetime):
            return moment(value)
        return ", ".join(value) if isinstance(value, tuple) else value_text(value)

    stated = asdict(found).items()
    return fields((name, words(value)) for name, value in stated if value not in (None, ()))
