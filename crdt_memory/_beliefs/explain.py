"""Where a belief or a claim came from, and how it has changed."""

from crdt_memory._errors import NotFound
from crdt_memory._model.op import Op
from crdt_memory._model.replacement.statuses import HIDDEN
from crdt_memory._model.walk import bottom_up, walk
from crdt_memory._store.queries.ops import order_written

from .lens import Lens
from .records import Claim, Evidence, Explanation

_DEPTH_MAX = 16


def explain_belief(lens: Lens, subject: str, predicate: str) -> Explanation:
    name = lens.slots.name(subject, predicate)
    belief = lens.belief(name, subject)
    if belief is None:
        raise NotFound(
            f"Nothing is believed about {subject!r} and {predicate!r} in this view.\n"
            "hint: `history` shows claims that are no longer live."
        )
    tally = lens.tally(name)
    ops = sorted(tally.current, key=lambda op: -tally.weights.get(op.id, 0.0))
    seen: set[bytes] = set()
    evidence = (_evidence(lens, op, tally.weights.get(op.id, 0.0), seen, 0) for op in ops)
    return Explanation(belief=belief, evidence=tuple(evidence))


def explain_claim(lens: Lens, op: Op) -> Explanation:
    weight = lens.claim(op).confidence if lens.live(op) else 0.0
    if op.kind == "claim" and (name := lens.slots.name_of(op)):
        weight = lens.tally(name).weights.get(op.id, 0.0)
    return Explanation(belief=None, evidence=(_evidence(lens, op, weight, set(), 0),))


def claims_in(explanation: Explanation) -> list[Claim]:
    nodes = walk(explanation.evidence, lambda node: node.premises, id)
    shown = (claim for node in explanation.evidence for claim in node.shown)
    return [*(node.claim for node in nodes), *shown]


def history(lens: Lens, subject: str, predicate: str) -> list[Claim]:
    """Oldest first by the authors' clocks, but never before what it replaced."""
    slot = lens.slot(lens.slots.name(subject, predicate), history=True)
    ops = {op.id: op for op in slot.ops}
    order: dict[bytes, tuple[int, int, int]] = {}
    tied = len({op.time for op in slot.ops}) < len(ops)  # As those of one batch are.
    ranks = order_written(lens.replica.db, [op.n for op in slot.ops]) if tied else {}

    def below(op: Op) -> list[Op]:
        return [ops[old] for old in op.replaced if old in ops]

    def place(op: Op) -> tuple[int, int, int]:
        own = (op.time, ranks.get(op.n, 0), -1)
        time, rank, steps = max([own, *(order[old.id] for old in below(op))])
        return time, rank, steps + 1

    shown = [op for op in slot.ops if slot.status[op.id] not in HIDDEN]
    shown.sort(key=lambda op: bottom_up(op, below, place, order))
    return [lens.claim(op, slot.status[op.id]) for op in shown]


def _evidence(lens: Lens, op: Op, weight: float | None, seen: set[bytes], depth: int) -> Evidence:
    shown = () if depth else _shown(lens, op)
    # A premise that several claims share is opened once, or the tree could be exponential.
    if op.id in seen or depth == _DEPTH_MAX:
        return Evidence(claim=lens.claim(op), weight=weight, shown=shown)
    seen.add(op.id)
    premises = list(filter(lens.shows, lens.premises(op)))
    found = {premise.id for premise in premises}
    return Evidence(
        claim=lens.claim(op),
        weight=weight,
        premises=tuple(_evidence(lens, premise, None, seen, depth + 1) for premise in premises),
        missing=tuple(old.hex() for old in op.because if old not in found),
        shown=shown,
    )


def _shown(lens: Lens, op: Op) -> tuple[Claim, ...]:
    """The ids are its writer's word, and may name anything."""
    held = filter(None, map(lens.unjudged.by_id, dict.fromkeys(op.shown)))
    return tuple(lens.claim(each) for each in held if lens.shows(each))
