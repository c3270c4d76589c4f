"""Beliefs and explanations in words. Users' text is escaped, so it cannot forge a line."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from crdt_memory._store.text import value_text
from crdt_memory_integrity import origins
from crdt_memory_integrity.ops import Body

from .records import Alternative, Belief, Evidence, Explanation

_VOICES_SHOWN = 3


def printable(text: str) -> str:
    """The text on one line, with control and direction characters spelled out."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def side_text(value: Any, belief: Belief) -> str:
    """Like `value_text`, but with quotes where "12" is set against 12."""
    others = (side.value for side in (*belief.support, *belief.alternatives))
    twin = type(value) is str and any(type(o) is not str and value_text(o) == value for o in others)
    return json.dumps(value, ensure_ascii=False) if twin else value_text(value)


def statement(body: Body) -> str:
    """An op's content as plain text, unescaped."""
    if "subject" in body:
        sign = "is not" if "denial" in body else "="
        return f"{body['subject']} {body['predicate']} {sign} {value_text(body.get('value'))}"
    if "request" in body:
        return f"{body['request']}\n{body['response']}"
    return str(body.get("text", ""))


def describe_belief(belief: Belief) -> str:
    """For example: acme plan = free (0.79), disputed: billing says free, intake says pro."""
    values = ", ".join(f"{side_text(s.value, belief)} ({s.confidence:.2f})" for s in belief.support)
    line = ", ".join([f"{belief.subject} {belief.predicate} = {values or '?'}", *belief.markers])
    if belief.alternatives or "disputed" in belief.markers:
        sides = [_says(side, belief) for side in (*belief.support, *belief.alternatives)]
        sides += [
            f"{_speaker(claim.origin)} denies {value_text(claim.value)}"
            for claim in belief.claims
            if claim.kind == "denial"
        ]
        line += ": " + ", ".join(sides)
    return printable(line)


def describe_explanation(explanation: Explanation) -> str:
    head = [describe_belief(explanation.belief)] if explanation.belief else []
    return "\n".join([*head, *_branches(explanation.evidence, (), "")])


def _speaker(origin: str) -> str:
    name = origins.agent_in(origin) or origin
    return origin if ":" in name else name


def _says(side: Alternative, belief: Belief) -> str:
    speakers = [_speaker(origin) for origin in side.origins[:_VOICES_SHOWN]]
    if more := len(side.origins) - len(speakers):
        speakers.append(f"{more} more")
    verb = "says" if len(speakers) == 1 else "say"
    aside = "".join(f" ({m})" for m in side.markers if m in ("unverified", "proposed"))
    return f"{' and '.join(speakers)} {verb} {side_text(side.value, belief)}{aside}"


def _branches(nodes: Sequence[Evidence], missing: Sequence[str], indent: str) -> Iterator[str]:
    last = len(nodes) + len(missing) - 1
    for index, node in enumerate(nodes):
        yield indent + ("└─ " if index == last else "├─ ") + printable(_line(node))
        below = indent + ("   " if index == last else "│  ")
        if node.claim.evidence:
            yield f"{below}   evidence: {printable(node.claim.evidence)}"
        yield from _branches(node.premises, node.missing, below)
    for index, premise in enumerate(missing, len(nodes)):
        yield f"{indent}{'└─' if index == last else '├─'} because {premise[:12]}, which is not here"


def _line(node: Evidence) -> str:
    claim = node.claim
    source = claim.author
    if origins.agent_in(claim.origin) is None:
        source = f"{claim.origin} via {claim.author}"
    facts = [f"stated {claim.confidence:.2f}"]
    if node.weight is not None:
        facts.append(f"weight {node.weight:.2f}")
    facts += [f"{claim.written_at:%Y-%m-%d %H:%M} UTC", *claim.markers]
    if claim.status not in ("live", *claim.markers):
        facts.append(claim.status)
    lead = "because " if node.weight is None else ""
    return f"{lead}{source}: {claim.text} ({', '.join(facts)}) {claim.id[:12]}"
