"""What was signed, and what each compaction took, as seen by comparing a store before and after."""

from collections import Counter
from dataclasses import dataclass, field

from crdt_memory._memory import Memory
from crdt_memory._model.op import Op, Status
from crdt_memory._store.queries import inspection
from crdt_memory.testing._agent import Agent
from crdt_memory.testing._replicas import query
from crdt_memory_integrity.entry import Entry


@dataclass(frozen=True, slots=True)
class Holdings:
    entries: set[bytes]
    ops: dict[bytes, Op]

    @classmethod
    def of(cls, memory: Memory) -> "Holdings":
        ops = {op.id: op for op in query(memory, inspection.unjudged_all)}
        return cls(query(memory, inspection.entry_hashes), ops)


@dataclass(frozen=True, slots=True)
class Compaction:
    checkpoint: bytes  # Its op's id.
    cutoff: int
    held: Holdings  # By its signer, just before.
    entries: set[bytes]  # Those that went.
    ops: set[bytes]

    @classmethod
    def between(cls, before: Holdings, after: Holdings) -> "Compaction | None":
        for op_id in after.ops.keys() - before.ops.keys():
            if "before" in (body := after.ops[op_id].body):
                held = {i for i, op in after.ops.items() if op.status != Status.DROPPED}
                ops = {i for i, op in before.ops.items() if op.status != Status.DROPPED} - held
                return cls(op_id, body["before"], before, before.entries - after.entries, ops)
        return None


@dataclass(slots=True)
class Record:
    signed: dict[bytes, Entry] = field(default_factory=dict)  # By hash, as first seen.
    compactions: list[Compaction] = field(default_factory=list)
    lies: set[bytes] = field(default_factory=set)  # The ids of false checkpoints.
    events: Counter[str] = field(default_factory=Counter)

    def note_writes(self, agent: Agent) -> None:
        if new := [each for each in agent.acknowledged if each not in self.signed]:
            log = agent.replica.log
            with agent.replica.db.read():
                numbers = filter(None, map(log.number, new))
                self.signed.update((entry.hash, entry) for entry in map(log.entry, numbers))
