"""Which of a belief's values are edges of the graph."""

from crdt_memory._beliefs.records import Alternative, Belief


def related(belief: Belief) -> list[Alternative]:
    """Those of a belief's values that are other subjects."""
    links = {claim.id for claim in belief.claims if claim.kind == "relation"}
    return [
        held
        for held in belief.support
        if isinstance(held.value, str) and not links.isdisjoint(held.claims)
    ]


def value_markers(belief: Belief, held: Alternative) -> tuple[str, ...]:
    """Where several relations hold at once, doubt about one is not doubt about the others."""
    return held.markers if len(belief.support) > 1 else belief.markers
