"""`learn` and `lessons`."""

from collections.abc import Mapping
from typing import Any

from crdt_memory._beliefs.records import Claim
from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._beliefs.writing import written_alone
from crdt_memory._errors import Denied, Invalid
from crdt_memory._recall.records import Hit, Recall
from crdt_memory._store import arguments
from crdt_memory_integrity import origins

from .calls import call_text
from .lesson_cache import reading_lessons
from .lesson_index import Match


def learn(viewpoint: Viewpoint, request: object, response: object, success: object) -> Claim:
    body: dict[str, Any] = {"kind": "experience"}
    if isinstance(response, Mapping):
        response = call_text(response)
    for field, value in (("request", request), ("response", response)):
        body[field] = arguments.text(field, value)
        if not body[field].strip():
            raise Invalid(f"The {field} is blank.\nhint: pass what was asked, and what was done.")
    if not isinstance(success, bool):
        raise Invalid(f"`success` cannot be {success!r:.60}.\nhint: pass True or False.")
    if not success:
        body["failed"] = True
    if viewpoint.vouched:
        body["vouched"] = True
    with viewpoint.write() as writer:
        body |= writer.provenance()
        writer.attribute(body)
        if not viewpoint.scope and origins.is_model(viewpoint.origin):
            raise Denied(
                "A model's word cannot teach every user.\n"
                "hint: learn through `view(user=...)`, or `remember` it in the procedural layer."
            )
        if not viewpoint.scope and not writer.lens.rules.trusts(body.get("origin")):
            raise Denied(
                "An unverified origin cannot teach every user.\n"
                "hint: learn through `view(user=...)`, or have an admin trust the origin."
            )
        return written_alone(writer, writer.add(body))


def lessons(viewpoint: Viewpoint, request: object, k: object) -> Recall:
    hits = matching_lessons(viewpoint, request, k)
    viewpoint.showed(bytes.fromhex(hit.id) for hit in hits)
    return Recall(hits)


def matching_lessons(viewpoint: Viewpoint, request: object, k: object) -> list[Hit]:
    """The caller records those that it shows."""
    query, most = arguments.text("request", request), arguments.whole("number `k`", k)
    with reading_lessons(viewpoint.replica, viewpoint.space) as held:
        matches = held.index.search(query, viewpoint.scope, most)
    return [_hit(match, viewpoint.user) for match in matches]


def _hit(match: Match, user: str | None) -> Hit:
    return Hit(
        id=match.id.hex(),
        text=match.text,
        score=match.score,
        relevance=min(match.score, 1.0),
        markers=("unverified",) if match.unverified else (),
        # Who else taught it is no more the reader's business than what they asked.
        origin=origins.of_user(user) if user and match.basis == "own" else f"lesson:{match.basis}",
        kind="lesson",
        layer="procedural",
    )
