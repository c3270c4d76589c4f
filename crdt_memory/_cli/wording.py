"""Beliefs and claims as they appear on a terminal."""

from collections.abc import Iterable, Iterator

from crdt_memory import Belief, Claim, Refusal
from crdt_memory._internal.text import value_text

from .output import Line, Part, Printable, line, moment, some, table

ID_DIGITS = 12

_MARKER_STYLES = {
    "disputed": "bold red",
    "unverified": "yellow",
    "proposed": "yellow",
    "stale": "yellow",
    "open": "magenta",
}


def short(id: str) -> tuple[str, str]:
    """Enough of an id or key to name it in another command."""
    return id[:ID_DIGITS], "dim"


def markers(names: Iterable[str]) -> Line:
    styled = [(name, _MARKER_STYLES.get(name, "cyan")) for name in names]
    return line(*styled[:1], *(line(", ", each) for each in styled[1:]))


def confidence(value: float) -> tuple[str, str]:
    return f"{value:.2f}", "green" if value >= 0.75 else "yellow" if value >= 0.5 else "red"


def belief_line(belief: Belief, *, brief: bool = False) -> Line:
    """`str(belief)`, with the statement in bold and the markers in colour. If `brief`, without
    who said what."""
    text = line(str(belief).partition(": ")[0] if brief else str(belief)).plain
    values = ", ".join(f"{value_text(s.value)} ({s.confidence:.2f})" for s in belief.support)
    end = len(line(f"{belief.subject} {belief.predicate} = {values or '?'}").plain)
    parts: list[Part] = [(text[:end], "bold")]
    for marker in belief.markers:
        start, end = end + 2, end + 2 + len(marker)
        parts += [text[start - 2 : start], (text[start:end], _MARKER_STYLES.get(marker, "cyan"))]
    return line(*parts, text[end:])


def claim_line(claim: Claim) -> Line:
    """For example: 3f9c01d27ab4 acme plan = pro (0.80, tool:crm)."""
    facts = [f"{claim.confidence:.2f}", claim.origin, *claim.markers]
    if claim.status not in ("live", *claim.markers):
        facts.append(claim.status)
    return line(short(claim.id), " ", (claim.text, "bold"), f" ({', '.join(facts)})")


def claims_table(claims: Iterable[Claim]) -> Iterator[Line]:
    return table(
        ["id", "written", "status", "confidence", "origin", "statement"],
        (
            [
                short(claim.id),
                moment(claim.written_at),
                (claim.status, "green" if claim.status == "live" else "dim"),
                confidence(claim.confidence),
                claim.origin,
                claim.text,
            ]
            for claim in claims
        ),
    )


def refusals(label: str, found: tuple[Refusal, ...]) -> Printable:
    return some([line((f"{label}: ", "red"), str(refusal)) for refusal in found])
