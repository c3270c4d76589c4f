"""The steps that give compaction something to drop, and that get in its way."""

from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Any

from crdt_memory._store.arguments import to_datetime
from crdt_memory._store.text import value_text
from crdt_memory._view import View
from crdt_memory.testing import _faults as faults
from crdt_memory.testing import _honest as honest
from crdt_memory.testing._agreement import check_same
from crdt_memory.testing._replicas import entries_of
from crdt_memory.testing._signing import hand, raw_payload, sign
from crdt_memory.testing._simulation import START
from crdt_memory.testing._step_context import REFUSALS, StepContext
from crdt_memory_integrity.checkpoint_ops import ChainLink, fingerprint, parts_of
from crdt_memory_integrity.names import CONTROL, SHARED

from .fleet import DAY, HISTORY, Gossiping
from .record import Compaction, Holdings
from .twin import present


def _fleet(step: StepContext) -> Gossiping:
    assert isinstance(step.simulation, Gossiping)
    return step.simulation


def rewrite(step: StepContext) -> None:
    for _ in range(step.one([2, 3])):
        step.one([honest.believe, honest.believe, honest.revise])(step)


def take_notes(step: StepContext) -> None:
    honest.remember(step)
    honest.remember(step)


def cite(step: StepContext) -> None:
    """A claim on another subject rests on one that is then likely to be replaced."""
    view = step.view()
    view.believe("risk", "level", step.one(["low", "high"]), because=[step.target("claim", "note")])
    rewrite(step)


def update(step: StepContext) -> None:
    view = step.view()
    claim = view.claim(step.target("claim", "note"))
    for value in step.vocabulary.values:
        is_claim = claim.subject is not None
        claim = view.update(claim, value=value) if is_claim else view.update(claim, text=value)


def converse(step: StepContext) -> None:
    slot = step.slot()
    for _ in range(2):
        action = step.one(["add", "replace", "add", "replace", "end", "end", "deny"])
        _say(step, step.view(), action, (*slot, step.one(step.vocabulary.values)))


def converse_apart(step: StepContext) -> None:
    """The founder hears a value end, while an agent that is away hears it begin."""
    claim = *step.slot(), step.one(step.vocabulary.values)
    step.simulation.partition([step.simulation[-1]])
    for agent, action in ((-1, "add"), (0, "end")):
        _say(step, step.simulation[agent], action, claim)


def _say(step: StepContext, view: View, action: str, claim: tuple[str, str, Any]) -> None:
    change = dict(zip(("subject", "predicate", "value"), claim, strict=True))
    change |= {"action": action, "evidence": "so it is"}
    turn = {
        "role": "user",
        "content": f"So it is: {value_text(change['value'])}",
        "time": START + timedelta(days=step.one(range(-7, 1))),
    }
    report = view.observe([turn], extractor=partial(_answer, change), thread=step.fresh("call"))
    for note in report.notes if step.chance(0.8) else ():  # A claim stays as long as its turn.
        view.retract(note)


def _answer(change: dict[str, Any], _: object) -> list[dict[str, Any]]:
    return [change]


def lease(step: StepContext) -> None:
    taken = step.view().lease("task", ttl=step.one([1, 30 * DAY]))
    taken.renew()
    if step.chance(0.6):
        taken.release()


def wait(step: StepContext) -> None:
    fleet = _fleet(step)
    if fleet._network.cuts:
        fleet.record.events["a replica away for longer than history"] += 1
    fleet.leap(HISTORY * step.one([1.01, 1.01, 2]))


def compact(step: StepContext) -> None:
    """Whatever else arrives later, the signer's own answers must not change."""
    agent, fleet = step.agent, _fleet(step)
    cutoff = to_datetime(agent._replica.world.now() - HISTORY * 10**6)

    def ask() -> dict[str, Any]:
        past = agent.get("acme", "plan", known_at=cutoff)
        return {**present(agent, step.vocabulary.users), "the past": past and past.value}

    held, before = Holdings.of(agent), ask()
    if agent.compact() and (done := Compaction.between(held, Holdings.of(agent))):
        fleet.record.compactions.append(done)
        fleet._note(f"{agent.name} drops {' '.join(sorted(i.hex()[:8] for i in done.ops))}")
        check_same("A compaction changed an answer", "before", before, "after", ask())


def wait_and_compact(step: StepContext) -> None:
    wait(step)
    compact(step)


def compact_apart(step: StepContext) -> None:
    """Both admins compact, each with writes that the other lacks."""
    admins = [step.simulation[0], step.simulation[1]]
    step.simulation.partition([admins[0]])
    for move in (rewrite, compact):
        for admin in admins:
            with suppress(*REFUSALS):
                move(StepContext(step.simulation, step.vocabulary, admin, step.random, {}))
        if move is rewrite:
            wait(step)


def go_away(step: StepContext) -> None:
    step.simulation.partition([step.agent])
    rewrite(step)


def restore_and_write(step: StepContext) -> None:
    _fleet(step).record.events["a restored backup"] += step.agent in step.backups
    faults.roll_back(step)
    if step.chance(0.7):
        rewrite(step)


def fork(step: StepContext) -> None:
    """The agent's writes get out, and a backup from before them writes in their place."""
    backup = step.simulation.backup(step.agent)
    rewrite(step)
    step.simulation.advance(1)
    _fleet(step).record.note_writes(step.simulation._find(step.agent))
    step.simulation.restore(step.agent, backup)
    _fleet(step).record.events["a restored backup"] += 1
    if step.chance(0.5):
        step.simulation.partition([step.agent])
    rewrite(step)


def flood_and_be_revoked(step: StepContext) -> None:
    """What the last agent writes from now on is rolled back."""
    flooder, admin = step.simulation[-1], step.agent
    version = admin.version()
    with suppress(*REFUSALS):
        for _ in range(2):
            rewrite(StepContext(step.simulation, step.vocabulary, flooder, step.random, {}))
    step.simulation.advance(1)
    admin.fleet.revoke(flooder.key, after=version)


def revoke_across_a_bridge(step: StepContext) -> None:
    """The last agent's note lies behind its dropped entries, and must survive its rollback."""
    flooder = replace(step, agent=step.simulation[-1])
    for move in (honest.remember, rewrite, rewrite):
        with suppress(*REFUSALS):
            move(flooder)
    step.simulation.advance(1)
    wait_and_compact(step)
    flood_and_be_revoked(step)


def roll_back_the_admin(step: StepContext) -> None:
    """The second admin compacts, and the founder voids that, having perhaps obeyed it."""
    founder, admin = step.simulation[0], step.simulation[1]
    wait(step)
    version = founder.version()
    compact(StepContext(step.simulation, step.vocabulary, admin, step.random, {}))
    step.simulation.advance(step.one([0, 1]))
    founder.fleet.revoke(admin.key, after=version)


def forge_checkpoint(step: StepContext) -> None:
    """It names live entries: from a writer, from a revoked key, or with false parents."""
    is_admin = step.agent._replica.control().is_admin(step.agent._replica.key.public)
    links: dict[bytes, list[ChainLink]] = {}
    entries = [entry for entry in entries_of(step.agent) if entry.header.space == SHARED]
    for entry in step.random.choices(entries, k=min(len(entries), 4)):
        parent = step.one(entries).hash if is_admin else entry.header.parent
        if not is_admin or parent != entry.header.parent:
            link = ChainLink(entry.header.position, fingerprint(entry.hash), fingerprint(parent))
            links.setdefault(entry.header.author, []).append(link)
    for body in parts_of(SHARED, links, {}, {}):
        entry = sign(step, CONTROL, [raw_payload(step, {**body, "before": 0})])
        _fleet(step).record.lies.update(entry.op_ids())
        hand(step.agent, entry)
        hand(step.another(), entry)
