"""An experience as a vote for a lesson, and how many votes make a quorum."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from crdt_memory._model.scopes import user_in

from .blanking import BlankedResponse

Pair = frozenset[bytes]
"""Two accounts."""


@dataclass(frozen=True, slots=True, eq=False)
class Experience:
    """What the index keeps of one `learn`."""

    id: bytes
    lesson: bytes  # The id of the lesson that it would support.
    user: bytes  # Its scope. Empty if it is everybody's: an agent's own, or published.
    tenant: bytes
    time: int
    success: bool
    template: BlankedResponse
    terms: frozenset[str]
    vouched: bool = False
    origin: bytes = b""  # Its hash, if the experience is on another's word than its user's.
    outside: bool = False  # Whether that origin is unverified, as a web page is.
    text_lesson: bytes = b""  # For a tool call: the id under which 0.1 shows its lesson.

    @property
    def account(self) -> bytes:
        return self.tenant or self.user


class Voices:
    """Counts voices: a user is one in however many tenants, and so is a tenant of many users.

    So is an outside origin, for however many users it was recorded.
    """

    __slots__ = ("_seen",)

    def __init__(self, votes: Iterable[Experience] = ()) -> None:
        self._seen: tuple[dict[bytes, int], ...] = ({}, {}, {})
        for vote in votes:
            self.count(vote, 1)

    def count(self, vote: Experience, step: int) -> None:
        for seen, name in zip(self._seen, _names(vote), strict=True):
            seen[name] = seen.get(name, 0) + step
            if not seen[name]:
                del seen[name]

    def is_new(self, vote: Experience) -> bool:
        return any(name not in seen for seen, name in zip(self._seen, _names(vote), strict=True))

    def __len__(self) -> int:
        return min(map(len, self._seen))


def _names(vote: Experience) -> tuple[bytes, bytes, bytes]:
    user = user_in(vote.user)
    return user, vote.tenant or user, vote.origin if vote.outside else user


class Quorum(NamedTuple):
    """The fleet's settings for lessons."""

    size: int
    by_phrase: bool = False
    vouching: bool = False
    pairing: bool = True

    def among(self, votes: Iterable[Experience], paired: Collection[Pair] = ()) -> list[Experience]:
        """The first of these votes that make a quorum, or none. `paired` accounts are one voice."""
        voices, support, needs_vouching = Voices(), [], self.vouching
        for vote in votes:
            if voices.is_new(vote) or (needs_vouching and vote.vouched):
                voices.count(vote, 1)
                support.append(vote)
                needs_vouching &= not vote.vouched
                if len(voices) >= self.size and not needs_vouching and self._apart(support, paired):
                    return support
        return []

    def _apart(self, support: list[Experience], paired: Collection[Pair]) -> bool:
        """Whether enough of them are unpaired.

        Each is tried first in turn, so that an account which pairs with all the others is left out.
        """
        if not paired:
            return True
        accounts = sorted({vote.account for vote in support})
        for first in accounts:
            chosen = {first}
            for account in accounts:
                if all(Pair((account, other)) not in paired for other in chosen):
                    chosen.add(account)
            if len(chosen) >= self.size:
                return True
        return False
