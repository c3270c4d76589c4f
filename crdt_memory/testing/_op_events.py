"""Telling what a step wrote, for the report of a failure."""

from typing import Any

from crdt_memory._model.op import Op, Status
from crdt_memory._store.queries import inspection
from crdt_memory_integrity.names import CONTROL, SHARED

from ._replicas import query
from ._simulation import Simulation

_FIELDS_OMITTED = ("kind", "shown", "confidence")


class OpEvents:
    """Adds each op that is new anywhere to a simulation's events."""

    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        self._names = {agent.key.public: agent.name for agent in simulation._agents}
        self._told = {op.id for each in simulation for op in query(each, inspection.unjudged_all)}

    def catch_up(self) -> None:
        for agent in self._simulation._agents:
            ops = query(agent.memory, inspection.unjudged_all)
            for op in (op for op in ops if op.id not in self._told):
                self._told.add(op.id)
                handed = "" if op.author == agent.key.public else f", handed to {agent.name}"
                self._simulation._note(f"{self._brief(op.author)} signs {self._tell(op)}{handed}")

    def _tell(self, op: Op) -> str:
        fields = {field: value for field, value in op.body.items() if field not in _FIELDS_OMITTED}
        place = "" if op.space in (SHARED, CONTROL) else f" in {op.space!r}"
        kind = op.kind or Status(op.status).name.lower()
        return f"{kind} {self._brief(op.id)}{place} {self._brief(fields):.300}"

    def _brief(self, value: Any) -> str:
        if isinstance(value, bytes):
            return self._names.get(value) or value.hex()[:8]
        if isinstance(value, list):
            return "[" + ", ".join(map(self._brief, value)) + "]"
        if isinstance(value, dict):
            return "(" + ", ".join(f"{k!s}={self._brief(v)}" for k, v in value.items()) + ")"
        return repr(value)
