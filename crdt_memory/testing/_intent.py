"""Steps that check what a call was for, and not how its ops are read.

The reference models derive answers from the ops, so they pass a writer that names too little.
Each step here makes a short history through the public API, in whatever state the schedule has
left the fleet, and says what its callers may then expect.
"""

from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from typing import Any

from crdt_memory._beliefs.records import Claim
from crdt_memory._errors import NotFound
from crdt_memory._memory import Memory
from crdt_memory._store.queries import inspection
from crdt_memory_integrity.names import SHARED

from . import _honest
from ._agreement import Answers, check_same, view_of, where
from ._oracles import answers
from ._replicas import copy_entries, exchange, query
from ._step_context import REFUSALS, StepContext


def override_policy(step: StepContext) -> None:
    """The founder overrides an admin's settings, and revokes some. See `check_policy_order`."""
    founder, admin = step.simulation[0], step.simulation[1]
    levels, versions = ["trusted", "unverified"], []
    for turn, agent in enumerate([founder, admin, *[admin] * step.one([0, 1, 1]), founder]):
        exchange(founder, admin)
        agent.fleet.trust("web:blog", levels[turn % 2])
        versions.append(agent.version())
    founder.fleet.revoke(admin.key, after=step.one(versions[:2]))


def check_last_word(step: StepContext) -> None:
    """An origin speaks while some of its words are quarantined. Once they are released, only its
    last word is live. And a plain `believe` never ends another origin's claim."""
    founder, writer = step.simulation[0], step.agent
    subject, origin, keyed = step.fresh("account"), step.fresh("tool:ledger"), step.chance(0.3)
    rival = [founder.believe(subject, "state", "unknown")] if step.chance(0.6) else []
    said: list[Claim] = []
    orders, revised_rival = [], False
    for turn in range(step.one([2, 3, 4])):
        agent = step.one([founder, writer])
        exchange(founder, writer)
        others = _live(agent, rival)
        if keyed:
            said.append(agent.remember(f"State {turn}", key=subject, origin=origin))
        elif turn < 2 and step.chance(0.5):
            said.append(agent.revise(subject, "state", turn, origin=origin))
            revised_rival = bool(rival)
        else:
            said.append(agent.believe(subject, "state", turn, origin=origin))
            if _live(agent, rival) != others:
                raise AssertionError(f"A word of {origin} ended another origin's claim.")
        exchange(founder, writer)
        if step.chance(0.6):
            target: dict[str, Any] = (
                {"origin": origin} if step.chance(0.4) else {"claim": said[-1].id}
            )
            orders.append(founder.guard.quarantine(**target))
    for order in orders:
        with suppress(NotFound):  # Ordering the same twice may give one order.
            founder.guard.release(order)
    live = _live(founder, said)
    # To name a hidden revision would renew its hold on the rival, so the writer leaves it.
    if said[-1].id in live and len(live) > 1 and not revised_rival:
        raise AssertionError(f"{len(live)} words of {origin} are live after a release.")


def check_erasure(step: StepContext) -> None:
    """Erasing a user or a claim shows no reader more, and revives nothing, even if the eraser has
    not yet seen what replaced what, or what rests on it."""
    founder = step.simulation[0]
    writer = step.another() if step.agent is founder else step.agent
    user, subject = step.fresh("user"), step.fresh("account")
    exchange(founder, writer)
    if not founder._replica.control().reads(writer._replica.key.public, SHARED):
        return
    if any(order.agent for order in founder.guard.orders()):
        return  # A quarantined agent's tombstones do not count: see "Erasure" in the manual.
    author, other = step.random.sample([founder, writer], 2)
    scoped = step.chance(0.5)
    speaker = author.view(user=user) if scoped else author.view(origin=f"user:{user}")
    made = [author.believe(subject, "state", "old", origin="web:news")]
    made.append(speaker.believe(subject, "state", "first"))
    made.append(last := step.one([speaker.believe, speaker.revise])(subject, "state", "last"))
    # An agent can cite a user's claim outside that user's view only while it does not hold it.
    citing = other if scoped else step.one([author, other])
    if not scoped and step.chance(0.5):
        exchange(founder, writer)
    for depth in range(step.one([1, 2])):
        made.append(citing.believe(subject, f"payee {depth}", "x", because=[made[-1].id]))
    if step.chance(0.5):
        exchange(founder, writer)
    if step.chance(0.5):
        founder.guard.quarantine(user=user)
    copy_entries(founder, [writer])
    before = {reader: _statuses(writer, reader, made) for reader in (None, "dana", user)}
    held = bytes.fromhex(last.id) in query(founder, inspection.op_ids, ("claim",), SHARED)
    writer_is_admin = founder._replica.rules().is_admin(writer._replica.key.public)
    if held and step.chance(0.5):
        founder.erase(claim=last.id)
    else:
        founder.erase(user=user)
    for _ in range(2):
        exchange(founder, writer)
    # A tombstone keeps a claim out of answers, not out of `history`. That is all that a quarantined
    # claim gets, and all that a writer can do to another agent's: see "Erasure" in the manual.
    stays_in_history = not scoped or not (held or writer_is_admin)
    for reader, known in before.items():
        for claim, status in _statuses(founder, reader, made).items():
            leaked = claim not in known and not (status == "replaced" and stays_in_history)
            if leaked or (status == "live" and known.get(claim) != "live"):
                raise AssertionError(
                    f"An erasure made the claim {claim[:8]} {status} {where(SHARED, reader)}. "
                    f"It was {known.get(claim, 'hidden')}."
                )


def check_digests(step: StepContext) -> None:
    """Agents with equal digests, policy included, give equal answers."""
    founder, user = step.simulation[0], step.one(step.vocabulary.users)
    if step.chance(0.7):
        exchange(founder, step.agent)
        order = step.one([_honest.quarantine, _honest.trust, _honest.define, _honest.alias])
        with suppress(*REFUSALS):
            order(replace(step, agent=founder))
    digests = {agent: agent.digest(policy=True) for agent in step.simulation}
    for one, other in combinations(digests, 2):
        if digests[one] == digests[other]:
            with step.simulation._true_clocks():
                ours, theirs = (answers(view_of(agent, SHARED, user)) for agent in (one, other))
            check_same("Equal digests gave different answers", one.name, ours, other.name, theirs)
            return


def check_hidden_text(step: StepContext) -> None:
    """What is quarantined, before or after it is written, moves no score, relevance or path."""
    founder, origin = step.simulation[0], step.fresh("web:spam")
    view = view_of(founder, SHARED, step.one(step.vocabulary.users))
    for text in ("A refund takes five days", "Ask acme", "Lunch is at noon", "It rains"):
        view.remember(text)
    start, middle = step.fresh("depot"), step.fresh("truck")
    view.relate(start, "loads", middle)
    view.relate(middle, "driver", "dana")

    def scores() -> Answers:
        hits = view.recall("acme refund spam")
        return {
            **{f"the score of {hit.id[:8]}": (hit.score, hit.relevance) for hit in hits},
            "the chains": view.recall(f"who drives for {start}?"),
            "the paths": view.traverse(start, direction="both"),
        }

    before, order_at = scores(), step.one([0, 3])
    for turn in range(4):
        if turn == order_at:
            founder.guard.quarantine(origin=origin)
        founder.remember(f"acme refund spam {turn}", origin=origin)
        ends = [(start, f"spam {turn}"), (f"spam {turn}", middle)][turn % 2]
        founder.relate(ends[0], "loads", ends[1], origin=origin)
        if step.chance(0.3):
            scores()  # So that a cache has to follow the order.
    check_same("Hidden text moved a score", "before", before, "after", scores())


def _statuses(agent: Memory, user: str | None, claims: list[Claim]) -> dict[str, str]:
    """Of those that the reader may see."""
    view, found = view_of(agent, SHARED, user), {}
    for claim in claims:
        with suppress(NotFound):
            found[claim.id] = view.claim(claim.id).status
    return found


def _live(agent: Memory, claims: list[Claim]) -> list[str]:
    return [claim for claim, status in _statuses(agent, None, claims).items() if status == "live"]
