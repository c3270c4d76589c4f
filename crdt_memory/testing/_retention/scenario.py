"""One seed's fleet, steps and checks. It asks less than the built-in scenario, to run more."""

from collections.abc import Sequence
from contextlib import suppress
from random import Random

from crdt_memory._memory import Memory
from crdt_memory._model.op import Op, Status
from crdt_memory._model.walk import walk
from crdt_memory._store.bridged import holes
from crdt_memory.testing import _faults as faults
from crdt_memory.testing import _honest as honest
from crdt_memory.testing._agreement import InTenant, Who, check_agreement, check_same, members
from crdt_memory.testing._oracles import tables
from crdt_memory.testing._replicas import entries_of, query
from crdt_memory.testing._schedule import Step
from crdt_memory.testing._simulation import Simulation
from crdt_memory.testing._step_context import REFUSALS, Move, StepContext, Vocabulary
from crdt_memory_integrity.entry import Entry
from crdt_memory_integrity.names import SHARED
from crdt_memory_integrity.ops import decode_body

from . import moves
from .fleet import HISTORY, Gossiping, SendingDeltas
from .past import Moments
from .record import Compaction, Holdings, Record
from .twin import add_tombstones, make_twin, present, reaching_behind

AGENTS, STEPS = 3, 8

_GOSSIP_SHARE, _PAST_SHARE, _ONE_VOICE_SHARE = 0.1, 0.25, 0.15
_READERS: list[Sequence[Who]] = [
    *[(None,)] * 6,
    [None, "dana"],
    [None, InTenant("acme", None), InTenant("acme", "dana")],
]
_ORIGINS: list[list[str | None]] = [
    [None],
    [None, "tool:crm"],
    [None, "tool:crm", "web:blog"],
    [None, "tool:crm", "model:helper"],
]
_ANY: dict[str, list[Move]] = {
    "away": [moves.go_away, moves.go_away, faults.heal],
    "backups": [moves.restore_and_write, moves.restore_and_write, faults.back_up],
    "clocks": [faults.skew, faults.deliver_by_hand],
    "conversations": [moves.converse, moves.converse, moves.converse_apart],
    "erasures": [honest.erase] * 3,
    "forks": [moves.fork] * 2,
    "leases": [moves.lease] * 2,
    "lies": [moves.forge_checkpoint] * 2,
    "notes": [moves.take_notes, honest.retract, moves.update, honest.archive, honest.learn],
    "premises": [moves.cite, moves.cite, moves.cite, moves.update],
    "quorums": [honest.vote] * 3,
}
_ADMINS: dict[str, list[Move]] = {
    "revocations": [honest.revoke, moves.flood_and_be_revoked, moves.revoke_across_a_bridge],
    "rivals": [moves.compact_apart, faults.heal],
    "rollbacks": [moves.roll_back_the_admin],
}
_ALWAYS: list[Move] = [moves.rewrite, honest.batch, honest.retract, faults.partition, faults.heal]


class Compacting:
    def __init__(self, seed: int, agents: int = AGENTS, steps: int = STEPS) -> None:
        self._seed, self._agents = seed, agents
        random = Random(f"retention {seed}")
        self.themes = random.sample([*_ANY, *_ADMINS, "away", "backups", "quarantine"], 4)
        self._gossips = random.random() < _GOSSIP_SHARE
        self._watched = random.randrange(agents) if random.random() < _PAST_SHARE else None
        self._voice = "pool" if random.random() < _ONE_VOICE_SHARE else None
        self._vocabulary = Vocabulary(
            users=random.choice(_READERS),
            origins=random.choice(_ORIGINS),
            predicates=["plan", "seats"] if "quorums" in self.themes else ["plan"],
            dated=random.choice([0, 0, 0.5]),
            derived=0.3 * ("premises" in self.themes),
        )
        offered = [(move, agents) for move in _ALWAYS] + [(moves.wait_and_compact, 2)] * 2
        for theme in self.themes:
            offered += [(move, agents) for move in _ANY.get(theme, ())]
            offered += [(move, 2) for move in _ADMINS.get(theme, ())]
        chosen = [(moves.rewrite, agents), *random.choices(offered, k=max(steps - 2, 0))]
        chosen.insert(random.randint(len(chosen) // 2, len(chosen)), (moves.wait_and_compact, 2))
        if "quarantine" in self.themes:
            chosen.insert(1, (honest.quarantine, 1))
            chosen.append((honest.release, 1))
        self._moves = {move.__name__: move for move, _ in chosen}
        self.steps = [
            Step(move.__name__, random.randrange(by), random.getrandbits(32), random.choice([0, 1]))
            for move, by in chosen
        ]
        self._backups: dict[Memory, bytes] = {}
        self._moments: Moments | None = None
        self.events: list[str] = []
        """What the last run reached, if it dropped anything."""

    def start(self) -> Simulation:
        fleet = (Gossiping if self._gossips else SendingDeltas)(1, seed=self._seed)
        fleet[0].fleet.retain(history=HISTORY)
        if "quorums" in self.themes:
            fleet[0].fleet.define("plan", quorum=2)
        for number in range(1, self._agents):
            fleet.spawn(role="admin" if number == 1 else "writer", voice=self._voice)
        self._backups = {}
        if self._watched is not None:
            self._moments = Moments(fleet._agents[self._watched], self._vocabulary.users)
        return fleet

    def play(self, simulation: Simulation, step: Step) -> None:
        record, agent = _record(simulation), simulation[step.agent]
        context = StepContext(simulation, self._vocabulary, agent, Random(step.seed), self._backups)
        with suppress(*REFUSALS):
            self._moves[step.move](context)
        for each in simulation._agents:
            record.note_writes(each)
        if self._moments:
            self._moments.note(simulation._agents)
        if "backups" in self.themes and not self._backups:
            self._backups.update((each, simulation.backup(each)) for each in simulation)

    def check(self, simulation: Simulation) -> None:
        record, agents = _record(simulation), simulation._agents
        for agent in agents:
            agent.skew = 0
        check_agreement(agents, lambda _: {})
        founder, *others = members(agents)
        rows = tables(founder.memory, SHARED)
        for other in others:
            theirs = tables(other.memory, SHARED)
            check_same("The folds differ", founder.name, rows, other.name, theirs)
        for agent in agents[self._seed % (2 * len(agents)) :][:1]:  # In every other schedule.
            for problem in agent.memory.verify().problems:
                if problem.reason != "void-checkpoint":
                    raise AssertionError(f"A compacted replica fails `verify`: {problem}")
        held = Holdings.of(founder.memory)
        counting = [c for c in record.compactions if _status(held, c.checkpoint) == Status.VALID]
        self._check_entries(simulation, held, counting)
        self._check_twin(simulation, held, counting)
        if self._moments:
            erasures = {i for i, op in _first_bodies(record).items() if op.kind == "erase"}
            record.events["an answer of as_of"] += self._moments.check(erasures)
        with founder.replica.db.read():
            self._count(record, held, counting, has_fork=bool(founder.replica.log.forks()))

    def _check_entries(self, fleet: Simulation, held: Holdings, counting: list[Compaction]) -> None:
        for done in counting:
            back = [i for i in done.ops if _status(held, i) not in (None, Status.DROPPED)]
            for gone in (*(done.entries & held.entries), *back):
                raise AssertionError(f"{gone.hex()[:8]} was dropped, and has come back.")
        dropped = {entry for done in _record(fleet).compactions for entry in done.entries}
        for agent in members(fleet._agents):
            for lost in agent.acknowledged.keys() - held.entries - dropped:
                raise AssertionError(f"{agent.name} has lost the write {lost.hex()[:8]}.")

    def _check_twin(self, fleet: Simulation, held: Holdings, counting: list[Compaction]) -> None:
        record, founder = _record(fleet), fleet._agents[0]
        known = [done for done in record.compactions if done.checkpoint in held.ops]
        signed = {e.hash: e for e in entries_of(founder.memory)} | record.signed
        dropped = {entry for done in counting for entry in done.entries}
        hashes = walk(held.entries | dropped, lambda each: _parent(signed[each]), bytes)
        entries = [signed[each] for each in sorted(hashes)]
        _check_losses_are_known(founder.memory, held, counting, signed)
        with make_twin(founder, entries) as twin:
            users, bodies = self._vocabulary.users, _first_bodies(record)
            if "erasures" in self.themes:
                add_tombstones(twin, {op_id for done in known for op_id in done.ops}, bodies)
            ours, theirs = present(founder.memory, users), present(twin, users)
            for question in sorted(ours.keys() | theirs.keys()):
                if ours.get(question) == theirs.get(question):
                    continue
                op_id = bytes.fromhex(question.split()[0])
                if _status(held, op_id) == Status.GAP:
                    continue  # Its eraser was rolled back.
                if not (cause := reaching_behind(twin, held, op_id, known, bodies)):
                    raise AssertionError(
                        f"The fleet and its twin differ on the op {question[:8]}{question[64:]}:\n"
                        f"  the fleet: {ours.get(question)}\n  the twin: {theirs.get(question)}"
                    )
                record.events[f"excused: {cause}"] += 1

    def _count(
        self, record: Record, held: Holdings, counting: list[Compaction], *, has_fork: bool
    ) -> None:
        went = [done.held.ops[op_id] for done in counting for op_id in done.ops]
        ops = held.ops.values()
        reached = {
            "gossip": self._gossips,
            "a fork": has_fork,
            "a revocation": any(op.kind == "revoke" for op in ops),
            "a quorum": "quorums" in self.themes and any(op.predicate == "plan" for op in ops),
            "an erasure": any(op.kind == "erase" for op in _first_bodies(record).values()),
            "a premise": any(op.because for op in ops),
            "a tombstone": any(op.marked > 1 for op in ops),
            "a false checkpoint": bool(record.lies),
            "a void checkpoint": any(_status(held, c.checkpoint) for c in record.compactions),
            "rival checkpoints": any(
                a.checkpoint not in b.held.ops and b.checkpoint not in a.held.ops
                for a in counting
                for b in counting
                if a is not b
            ),
            "erased ops dropped": any(op.status == Status.ERASED for op in went),
            "void ops dropped": any(op.status == Status.VOID for op in went),
        }
        events = [*(name for name, did in reached.items() if did), *(+record.events)]
        excused = any(name.startswith("excused") for name in events)
        if any(done.ops for done in record.compactions):
            self.events = ["dropped something", *events, *["excused"] * excused]


def _check_losses_are_known(
    founder: Memory, held: Holdings, counting: list[Compaction], signed: dict[bytes, Entry]
) -> None:
    """What only a void checkpoint dropped is asked for, until an admin has given it up."""
    seen = (op for done in counting for op in done.held.ops.values())
    if any(op.kind == "checkpoint" and op.status == Status.VOID for op in seen):
        return
    parents = {parent for each in held.entries for parent in _parent(signed[each])}
    lost = parents.difference(held.entries, *(done.entries for done in counting))
    if lost and not query(founder, holes):
        raise AssertionError(f"The entry {min(lost).hex()[:8]} is gone, and nobody asks for it.")


def _record(simulation: Simulation) -> Record:
    assert isinstance(simulation, Gossiping)
    return simulation.record


def _status(held: Holdings, op_id: bytes) -> int | None:
    return held.ops[op_id].status if op_id in held.ops else None


def _parent(entry: Entry) -> list[bytes]:
    return [entry.header.parent] if entry.header.parent else []


def _first_bodies(record: Record) -> dict[bytes, Op]:
    found = {}
    for entry in record.signed.values():
        header = entry.header
        for op_id, payload in zip(entry.op_ids(), entry.payloads, strict=True):
            body = decode_body(payload or b"", header.space) or {}
            place = op_id, header.space, header.author, header.time
            found[op_id] = Op(0, *place, Status.VALID, False, b"", 0, 0, body)
    return found
