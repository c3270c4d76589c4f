"""Beliefs and claims as they appear on a terminal."""

from collections.abc import Iterable, Iterator

from rich.text import Text

from crdt_memory import Belief, Claim, Refusal
from crdt_memory._internal.text import value_text

from .output import Printable, line, moment, some, table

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


def markers(names: Iterable[str]) -> Text:
    return Text(", ").join(line((name, _MARKER_STYLES.get(name, "cyan"))) for name in names)


def confidence(value: float) -> tuple[str, str]:
    return f"{value:.2f}", "green" if value >= 0.75 else "yellow" if value >= 0.5 else "red"


def belief_line(belief: Belief) -> Text:
    """`str(belief)`, with the statement in bold and the markers in colour."""
    text = line(str(belief))
    values = ", ".join(f"{value_text(s.value)} ({s.confidence:.2f})" for s in belief.support)
    end = len(line(f"{belief.subject} {belief.predicate} = {values or '?'}"))
    text.stylize("bold", 0, end)
    for marker in belief.markers:
        start, end = end + 2, end + 2 + len(marker)
        text.stylize(_MARKER_STYLES.get(marker, "cyan"), start, end)
    return text


def claim_line(claim: Claim) -> Text:
    """For example: 3f9c01d27ab4 acme plan = pro (0.80, tool:crm)."""
    facts = [f"{claim.confidence:.2f}", claim.origin, *claim.markers]
    if claim.status not in ("live", *claim.markers):
        facts.append(claim.status)
    return line(short(claim.id), " ", (claim.text, "bold"), f" ({', '.join(facts)})")


def claims_table(claims: Iterable[Claim]) -> Iterator[Text]:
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
