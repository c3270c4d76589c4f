"""What one step of the built-in workload draws from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from random import Random
from typing import Any, TypeVar

from crdt_memory._errors import Denied, Invalid, NotFound
from crdt_memory._memory import Memory
from crdt_memory._store.queries import inspection
from crdt_memory._view import View
from crdt_memory_integrity.keys import KEY_BYTES, SigningKey
from crdt_memory_integrity.names import PRIVATE, SHARED

from ._agreement import Who, view_of
from ._replicas import query
from ._simulation import START, Simulation

T = TypeVar("T")

TEAM = "team"
USERS = ("dana", "mallory", "eve")
BOARD = "plan"

Move = Callable[["StepContext"], None]

REFUSALS = (Denied, Invalid, NotFound)
"""What a random step may rightly be told. Any other exception is a failure."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Vocabulary:
    """The few names that one schedule uses. The fewer, the more often its writes collide."""

    spaces: Sequence[str] = (SHARED,)
    users: Sequence[Who] = (None,)
    origins: Sequence[str | None] = (None,)
    subjects: Sequence[str] = ("acme",)
    predicates: Sequence[str] = ("plan",)
    values: Sequence[Any] = ("pro", "free")
    dated: float = 0  # The share of claims with dates.
    derived: float = 0  # The share with premises.

    @classmethod
    def draw(cls, random: Random) -> "Vocabulary":
        def mostly(usual: T, *others: T) -> list[T]:
            return [usual, usual, *(other for other in others if random.random() < 0.4)]

        return cls(
            spaces=mostly(SHARED, SHARED, TEAM, PRIVATE),
            users=random.choice([[None], [None], [None, "mallory"], [None, *USERS, "mallory"]]),
            origins=mostly(None, "tool:crm", "web:blog", "user:dana"),
            subjects=mostly("acme", "Acmé 株式会社"),
            predicates=mostly("plan", "Plan ", "seats"),
            values=[*mostly("pro", "Pro", 1, 1.0, True, {"tier": [1]}), "free", "free"],
            dated=random.choice([0, 0, 0.5]),
            derived=random.choice([0, 0, 0.4]),
        )


@dataclass(frozen=True, slots=True)
class StepContext:
    """One agent's turn to act."""

    simulation: Simulation
    vocabulary: Vocabulary
    agent: Memory
    random: Random
    backups: dict[Memory, bytes]
    settings_seen: dict[bytes, set[bytes]] = field(default_factory=dict)
    """By the id of a policy op: those that its writer held. Empty if the API did not write it."""
    dishonest: set[bytes] = field(default_factory=set)
    """The ids of the ops that the API did not write."""

    def one(self, choices: Sequence[T]) -> T:
        return self.random.choice(choices)

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def anyone(self) -> Memory:
        return self.one(list(self.simulation))

    def another(self) -> Memory:
        return self.one([agent for agent in self.simulation if agent is not self.agent])

    def view(self) -> View:
        return view_of(
            self.agent, self.one(self.vocabulary.spaces), self.one(self.vocabulary.users)
        )

    def slot(self) -> tuple[str, str]:
        return self.one(self.vocabulary.subjects), self.one(self.vocabulary.predicates)

    def fresh(self, prefix: str) -> str:
        """A name that no other step uses."""
        return f"{prefix}-{self.random.getrandbits(32):x}"

    def new_key(self) -> SigningKey:
        return SigningKey(self.random.randbytes(KEY_BYTES))

    def date(self) -> datetime:
        return START + timedelta(days=self.one([-2, -1, 1]))

    def held(self, *kinds: str, space: str | None = None) -> list[bytes]:
        """The ids of the ops of these kinds that the agent holds, oldest first."""
        return query(self.agent, inspection.op_ids, kinds, space)

    def target(self, *kinds: str, space: str | None = None) -> str:
        """One of those, most often a recent one. With none, the step is refused."""
        ids = self.held(*kinds or ("claim", "note"), space=space)
        if not ids:
            raise NotFound("There is nothing to act on yet.")
        return self.one(ids[-2:] if self.chance(0.5) else ids).hex()
