"""`reflect`: a summary that rests on its parts.

A summary is a keyed note whose premises are its parts, so the model gives it their trust, scope and
staleness. A note rests on at most 64, so more are summarised in groups, and then those summaries::

    summary <= summary of parts 1-64 <= the parts
            <= summary of parts 65-70 <= the parts

Renewal keeps each group's summary that still holds. Nothing is written until every answer is in.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from crdt_memory._beliefs.lens import Lens
from crdt_memory._beliefs.viewpoint import Viewpoint, Writer
from crdt_memory._beliefs.writing import write_mark
from crdt_memory._conversation.steps import Steps, piece_tokens
from crdt_memory._errors import CrdtMemoryError, Invalid
from crdt_memory._model.op import SUMMARY_KEY_PREFIX, Op, is_summary
from crdt_memory._model.walk import walk_ops
from crdt_memory._recall.indexing import read_indexed
from crdt_memory._recall.notes import NoteOptions, write_note
from crdt_memory._recall.records import Hit, Recall
from crdt_memory._recall.resolver import Resolver
from crdt_memory._store import arguments
from crdt_memory._store.schema import Link
from crdt_memory._store.text import NOTE_CHARS_MAX

from .parts import Part, PartResolver, groups, parts_of

_GROUP_TOKENS = 3000


@dataclass(frozen=True, slots=True)
class _Draft:
    """A summary that is not written yet. A later draft names it by a made-up id."""

    name: str
    text: str
    parts: list[Part]


def reflect(
    viewpoint: Viewpoint, about: str | None, thread: str | None, summarizer: Callable[[Recall], Any]
) -> Steps[Hit | None]:
    if (about is None) == (thread is None):
        raise Invalid(
            "A summary is of a subject or a thread.\nhint: give either `about` or `thread`."
        )
    about = None if about is None else arguments.name("subject", about)
    thread = None if thread is None else arguments.name("thread", thread)
    if not callable(summarizer):
        raise Invalid(
            f"The summarizer must be a function, not {summarizer!r:.60}.\n"
            "hint: pass one from a `Recall` to text."
        )
    if viewpoint.batch is not None:
        raise Invalid("A batch's writes are not stored yet.\nhint: reflect after its block.")
    with read_indexed(viewpoint) as (lens, indexes):
        resolver, key = PartResolver(lens, viewpoint), _key(lens, about, thread)
        parts = parts_of(resolver, indexes, about, thread)
        earlier = _summaries(lens, viewpoint, key)
        held = next((op for op in earlier if op.key == key and _holds(lens, op)), None)
        result = _result(resolver, held, parts) if held else None
        if held is None:
            earlier = list(
                {op.id: op for op in earlier + _groups_over(lens, viewpoint, key, parts)}.values()
            )
        level = parts if held else _reusing(resolver, earlier, parts)
    if held is None and (parts or earlier):
        viewpoint.showed(bytes.fromhex(part.id) for part in level)
        drafts = yield from _summarize(level, piece_tokens(summarizer, _GROUP_TOKENS))
        with viewpoint.write() as writer:
            root = _write(writer, drafts, key, about)
            _retract_unused(writer, earlier, kept={part.id for part in level})
        with read_indexed(viewpoint) as (lens, indexes):
            resolver = PartResolver(lens, viewpoint)
            op = lens.unjudged.by_id(bytes.fromhex(root)) if root else None
            if op and lens.shows(op):
                result = _result(resolver, op, parts_of(resolver, indexes, about, thread))
    if result:
        viewpoint.showed([bytes.fromhex(result.id)])
    return result


def _key(lens: Lens, about: str | None, thread: str | None) -> str:
    name = min(lens.rules.aliases(about)) if about else lens.rules.subject_hash(thread or "")
    return f"{SUMMARY_KEY_PREFIX}{'about' if about else 'thread'}:{name.hex()[:32]}"


def _tree(lens: Lens, roots: list[Op]) -> list[Op]:
    """These summaries, the groups' summaries below them, and then their parts."""
    return list(walk_ops(roots, lambda op: lens.premises(op) if is_summary(op) else ()))


def _summaries(lens: Lens, viewpoint: Viewpoint, key: str) -> list[Op]:
    """This view's summaries of the whole, newest first, and then those of their groups."""
    current = lens.slot(lens.slots.key_name(key)).current()
    roots = sorted(current, key=lambda op: (-op.time, op.id))
    tree = _tree(lens, [op for op in roots if _is_own_summary(lens, viewpoint, op)])
    return [op for op in tree if _is_own_summary(lens, viewpoint, op)]


def _groups_over(lens: Lens, viewpoint: Viewpoint, key: str, parts: list[Part]) -> list[Op]:
    """The groups' summaries that rest on these. They outlast a summary that is retracted."""

    def above(op_id: bytes) -> list[Op]:
        resting = lens.unjudged.linked(op_id, Link.RESTS_ON, lens.space)
        return [
            op
            for op in resting
            if op.key.startswith(f"{key}:") and _is_own_summary(lens, viewpoint, op)
        ]

    lowest = (op for part in parts for op in above(bytes.fromhex(part.id)))
    return list(walk_ops(lowest, lambda op: above(op.id)))


def _is_own_summary(lens: Lens, viewpoint: Viewpoint, op: Op) -> bool:
    """A live summary under this view's scope and origin. Any writer can use a key."""
    own = (op.scope, op.origin) == (viewpoint.scope, viewpoint.default_origin)
    return own and is_summary(op) and bool(op.because) and lens.live(op)


def _holds(lens: Lens, summary: Op) -> bool:
    return not lens.stale(summary) and not lens.archives(summary)


def _result(resolver: Resolver, summary: Op, parts: list[Part]) -> Hit | None:
    lens, found = resolver.lens, resolver.resolve(summary)
    if found is None:
        return None
    ids = dict.fromkeys(op.id.hex() for op in _tree(lens, [summary]) if not is_summary(op))
    markers = set(found.hit.markers)
    if any(part.id not in ids for part in parts):
        markers.add("incomplete")
    return replace(
        found.hit,
        kind="summary",
        text=summary.text,
        part=None,
        covers=tuple(ids),
        markers=tuple(sorted(markers)),
    )


def _reusing(resolver: Resolver, earlier: list[Op], parts: list[Part]) -> list[Part]:
    """The parts, with each group's summary that still holds in place of that group."""
    lens, ids = resolver.lens, {part.id for part in parts}
    standing_for: dict[str, Part] = {}
    for op in earlier:
        group = [premise.hex() for premise in op.because]
        if _holds(lens, op) and ids.issuperset(group) and standing_for.keys().isdisjoint(group):
            hits = [replace(found.hit, kind="summary") for found in resolver.parts(op)]
            standing_for |= dict.fromkeys(group, Part(op.id.hex(), hits, op.expires))
    return list({(p := standing_for.get(part.id, part)).id: p for part in parts}.values())


def _summarize(level: list[Part], tokens_max: int) -> Steps[list[_Draft]]:
    """The drafts, each after those that it rests on. The last is of the whole."""
    drafts: list[_Draft] = []
    first = True
    while level:
        runs, level, first = _runs(level, tokens_max, first=first), [], False
        for group in runs:
            if len(runs) > 1 and len(group) == 1:
                level += group
                continue
            hits = [hit for part in group for hit in part.hits]
            text = yield from _ask(hits)
            drafts.append(draft := _Draft(f"draft {len(drafts)}", text, group))
            doubts = {"unverified"}.intersection(marker for hit in hits for marker in hit.markers)
            hit = Hit(id=draft.name, text=text, score=0.0, kind="summary", markers=tuple(doubts))
            level.append(Part(draft.name, [hit], _earliest_expiry(group)))
        if len(runs) == 1:
            break
    return drafts


def _runs(level: list[Part], tokens_max: int, *, first: bool) -> list[list[Part]]:
    """At first, a kept summary joins no parts, or each renewal would summarise it once more."""
    whole = list(groups(level, tokens_max))
    if not first or len(whole) == 1:
        return whole
    stretches = groupby(level, key=lambda part: part.hits[0].kind == "summary")
    return [
        run
        for is_kept, parts in stretches
        for run in ([[part] for part in parts] if is_kept else groups(list(parts), tokens_max))
    ]


def _ask(hits: list[Hit]) -> Steps[str]:
    try:
        answer = yield Recall(hits)
    except Exception as error:
        raise CrdtMemoryError(
            f"The summarizer failed with {error!r:.200}, and nothing was written.\n"
            "hint: reflect again once it works."
        ) from error
    if not isinstance(answer, str) or not answer.strip() or len(answer) > NOTE_CHARS_MAX:
        raise Invalid(
            f"The summarizer returned {answer!r:.60}, and nothing was written.\n"
            f"hint: return the summary as text, of up to {NOTE_CHARS_MAX:,} characters."
        )
    return arguments.text("summary", answer.strip())


def _earliest_expiry(parts: list[Part]) -> int | None:
    return min((part.expires for part in parts if part.expires is not None), default=None)


def _write(writer: Writer, drafts: list[_Draft], key: str, about: str | None) -> str | None:
    """The id of the last."""
    lens, written = writer.lens, dict[str, str]()
    for draft in drafts:
        ids = [written.get(part.id, part.id) for part in draft.parts]
        premises = (lens.unjudged.by_id(bytes.fromhex(each)) for each in ids)
        expires = _earliest_expiry(draft.parts)
        has_expired = expires is not None and expires <= lens.when.now
        if has_expired or not all(op and lens.shows(op) for op in premises):
            raise Invalid(
                "A part expired, or was erased or hidden, while the summarizer ran. Nothing was"
                " written.\nhint: reflect again."
            )
        options: NoteOptions = {
            "because": ids,
            "markers": ["inferred"],
            "key": key if draft is drafts[-1] else f"{key}:{min(ids)[:16]}",
            "about": [about] if about else [],
            "ttl": None if expires is None else (expires - lens.when.now) / 1e6,
        }
        written[draft.name] = write_note(writer, draft.text, options).id
    return written[drafts[-1].name] if drafts else None


def _retract_unused(writer: Writer, earlier: list[Op], kept: set[str]) -> None:
    """A key replaces only its own writer's note, and not one that is trusted more."""
    lens = writer.lens_for(writer.viewpoint.scope)
    now = (lens.unjudged.by_id(op.id) for op in earlier if op.id.hex() not in kept)
    if unused := [op for op in now if op and lens.live(op)]:
        write_mark(writer, "retract", unused)
