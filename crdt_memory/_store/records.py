"""What the store reports to callers."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

Progress = Callable[[int, int], None]
"""Called during long work with how much is done, and how much there is."""


class Report:
    """The outcome of some work. Its truth value is `ok`."""

    __slots__ = ()

    @property
    def ok(self) -> bool:
        raise NotImplementedError

    def __bool__(self) -> bool:
        return self.ok


@dataclass(frozen=True, slots=True)
class Refusal:
    """Something that failed a check: the rule's stable name, and the cause in words."""

    reason: str
    detail: str

    def __str__(self) -> str:
        return f"{self.reason}: {self.detail}"


@dataclass(frozen=True, slots=True, kw_only=True)
class ApplyReport(Report):
    """What became of some entries. `pending` ones wait here for their parent or their grant."""

    taken: int = 0
    pending: int = 0
    replayed: int = 0  # Already held, so they changed nothing.
    refused: tuple[Refusal, ...] = ()

    @property
    def ok(self) -> bool:
        return not self.refused

    def __add__(self, other: "ApplyReport") -> "ApplyReport":
        return ApplyReport(
            taken=self.taken + other.taken,
            pending=self.pending + other.pending,
            replayed=self.replayed + other.replayed,
            refused=self.refused + other.refused,
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class VerifyReport(Report):
    """The state of a replica's log. Forks are listed, but lose nothing and so do not fail it."""

    entries: int
    ops: int
    problems: tuple[Refusal, ...]
    gaps: tuple[str, ...]  # Ids of ops whose bodies are absent, with no erasure to say why.
    forks: tuple[str, ...]
    unreadable: int = 0  # Ops that this release cannot read. A control op fails `verify`.

    @property
    def ok(self) -> bool:
        return not self.problems and not self.gaps


@dataclass(frozen=True, slots=True, kw_only=True)
class RepairReport(Report):
    """What a repair did. The replica opens afterwards, even if something is `lost`."""

    salvaged: int  # Entries read from the damaged store.
    fetched: int  # Entries taken from the source.
    rewritten: int  # This agent's ops whose entries were gone, signed again under the same ids.
    lost: tuple[Refusal, ...]
    kept: Path | None  # The folder with the damaged files, if there were any.

    @property
    def ok(self) -> bool:
        return not self.lost
