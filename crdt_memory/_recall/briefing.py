"""All that is known about a subject, most pressing first: the content of briefs and handoffs."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace

from crdt_memory._beliefs.records import DERIVED_MARKERS, Belief
from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._model.op import Op

from . import packing
from .belief_hits import question_hit
from .reading import deliver
from .records import Hit, Recall
from .request import budget_of, layers_of, predicate_test, predicates_of
from .resolver import Resolver
from .summaries import summaries_of

_CONFIDENCE_TOLERANCE = 0.005


def brief(viewpoint: Viewpoint, subject: str, budget: int | None) -> Recall:
    budget = budget_of(budget, viewpoint.profile)
    with viewpoint.read() as lens:
        resolver = Resolver(lens, viewpoint)
        _, hits = known_about(resolver, [subject])
        hits = fit(resolver, for_role(hits, viewpoint), budget, subject)
    return deliver(viewpoint, resolver, hits)


def known_about(resolver: Resolver, subjects: Iterable[str]) -> tuple[list[Belief], list[Hit]]:
    """The subjects' beliefs, and as hits those, the relations to them and the notes about them."""
    lens = resolver.lens
    beliefs: dict[Hashable, Belief] = {}
    hits: dict[Hashable, Hit] = {}
    dissent: dict[tuple[str, str], list[Hit]] = {}
    for subject in subjects:
        ops: list[Op] = []
        for name in lens.slot_names(subject=subject):
            if name in beliefs or (belief := resolver.belief(name)) is None:
                continue
            beliefs[name], slot = belief, lens.slot(name)
            overruled = resolver.dissent(name)
            ops += slot.current()
            dissent[belief.subject, belief.predicate] = [found.hit for found in overruled.values()]
            asked = [question for question in slot.questions if lens.live(question)]
            if asked and not belief.support:
                hits[name] = question_hit(belief, max(asked, key=lens.trusted), lens)
        ops += sorted(
            lens.mentions(subject),
            key=lambda op: -op.happened,
        )
        for found in (found for op in ops for found in resolver.parts(op)):
            twin = hits.get(found.identity)
            if twin is None or (
                resolver.is_unverified(twin) and not resolver.is_unverified(found.hit)
            ):
                hits[found.identity] = found.hit
    own_words = {hit.id for some in dissent.values() for hit in some}
    others = (hit for hit in hits.values() if hit.id not in own_words)
    ordered = list(_with_dissent(sorted(others, key=_urgency), dissent))
    scored = [replace(hit, score=round(1 / rank, 4)) for rank, hit in enumerate(ordered, 1)]
    return sorted(beliefs.values(), key=lambda b: (b.subject, b.predicate)), scored


def _with_dissent(hits: list[Hit], dissent: dict[tuple[str, str], list[Hit]]) -> Iterator[Hit]:
    """Put the user's own word right after the belief that overrules it."""
    waiting = dict(dissent)
    for hit in hits:
        yield hit
        if hit.subject and hit.predicate:
            yield from waiting.pop((hit.subject, hit.predicate), ())
    for rest in waiting.values():
        yield from rest


def _urgency(hit: Hit) -> tuple[int, float, str]:
    """Constraints, disputes, open questions, beliefs by confidence, then notes as they came."""
    flags = [marker in hit.markers for marker in ("constraint", "disputed", "open")]
    rank = [*flags, hit.kind == "belief", True].index(True)
    return (rank, 0.0, "") if hit.kind == "note" else (rank, -(hit.confidence or 0.0), hit.text)


def for_role(hits: list[Hit], viewpoint: Viewpoint) -> list[Hit]:
    """The hits within the view's profile. A constraint binds every role."""
    layers, predicates = layers_of(None, viewpoint.profile), predicates_of(viewpoint.profile)
    is_wanted = None
    if predicates is not None:
        with viewpoint.read() as lens:
            is_wanted = predicate_test(predicates, lens.rules)

    def suits(hit: Hit) -> bool:
        if is_wanted and hit.predicate and not is_wanted(hit.predicate):
            return False
        return layers is None or hit.layer is None or hit.layer in layers

    return [hit for hit in hits if "constraint" in hit.markers or suits(hit)]


def fit(resolver: Resolver, hits: list[Hit], budget: int | None, topic: str) -> list[Hit]:
    """The hits that go out: the unverified ones rationed, and all within the budget."""
    hits = packing.ration(hits, len(hits), resolver.is_unverified)
    if budget is None:
        return hits
    hits = hits[: budget // 2 + 1]  # No more could fit, even merged into briefs.
    summaries = summaries_of(resolver, hits)
    return packing.pack(hits, budget, resolver.is_unverified, summaries=summaries, query=topic)


def changed(viewpoint: Viewpoint, then: Belief) -> bool:
    with viewpoint.read() as lens:
        now = lens.belief(lens.slots.name(then.subject, then.predicate), then.subject)
        key = lens.rules.definition(then.predicate).key

    def gist(belief: Belief) -> tuple[set[bytes], set[str]]:
        return set(map(key, belief.values)), set(belief.markers).intersection(DERIVED_MARKERS)

    if now is None or gist(now) != gist(then):
        return True
    return now.confidence < then.confidence - _CONFIDENCE_TOLERANCE
