"""An experience as a vote for a lesson, and how votes are counted."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from crdt_memory._model.scopes import user_in

from .blanking import Template


@dataclass(frozen=True, slots=True, eq=False)
class Experience:
    """What the index keeps of one `learn`."""

    id: bytes
    lesson: bytes  # The id of the lesson that it would support.
    user: bytes  # Its scope. Empty if it is everybody's: an agent's own, or published.
    tenant: bytes
    time: int
    success: bool
    template: Template
    terms: frozenset[str]


class ShownLessons(NamedTuple):
    """The lessons that a user had been shown when they wrote something."""

    user: bytes
    time: int
    lessons: tuple[bytes, ...]


class Voices:
    """Counts voices: a user is one in however many tenants, and so is a tenant of many users."""

    __slots__ = ("_tenants", "_users")

    def __init__(self, votes: Iterable[Experience] = ()) -> None:
        self._users: dict[bytes, int] = {}
        self._tenants: dict[bytes, int] = {}
        for vote in votes:
            self.count(vote, 1)

    def count(self, vote: Experience, step: int) -> None:
        user = user_in(vote.user)
        for seen, name in ((self._users, user), (self._tenants, vote.tenant or user)):
            seen[name] = seen.get(name, 0) + step
            if not seen[name]:
                del seen[name]

    def is_new(self, vote: Experience) -> bool:
        user = user_in(vote.user)
        return user not in self._users or (vote.tenant or user) not in self._tenants

    def __len__(self) -> int:
        return min(len(self._users), len(self._tenants))
