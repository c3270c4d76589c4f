"""What the fleet's verbs return."""

from dataclasses import dataclass, field

from crdt_memory._store.records import Report


@dataclass(frozen=True, slots=True, kw_only=True)
class Member:
    """An agent that was granted a place in the fleet."""

    name: str
    key: str
    role: str
    spaces: tuple[str, ...]  # Empty for an admin, who holds them all.
    depth: int  # Grants from the founder. Only a shallower admin can revoke it.
    revoked: bool  # Also if it has left, or has rotated to another key.
    voice: str | None = None  # Whom it speaks for: a label, or the agent's first key.
    # What this replica has seen, so no part of equality: the release that it runs, such as "0.2",
    # and how many of its ops cannot be read here.
    version: str | None = field(default=None, compare=False)
    unreadable: int = field(default=0, compare=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class RevokeReport(Report):
    """What a revocation does on this replica."""

    removed: tuple[str, ...]  # The agent, and any whose grants are rolled back with it.
    voided: tuple[str, ...]  # Ids of the ops that no longer count.
    dry_run: bool
    # The spaces in which it reaches behind a checkpoint: what was dropped there cannot come back.
    behind_checkpoint: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return True


@dataclass(frozen=True, slots=True, kw_only=True)
class OriginRating:
    """How one origin fared where others answered too."""

    origin: str  # `agent:NAME` for an agent's own word.
    reliability: float
    questions: int
    copies: str | None  # The origin it only repeats, if any. The two count about once.


@dataclass(frozen=True, slots=True, kw_only=True)
class CalibrationReport(Report):
    """What `calibrate` learnt."""

    questions: int  # The subjects and predicates on which two origins or more spoke.
    origins: tuple[OriginRating, ...]  # The most reliable first.
    dry_run: bool

    @property
    def ok(self) -> bool:
        return True


@dataclass(frozen=True, slots=True, kw_only=True)
class Duplicate:
    """Two names that may stand for one thing."""

    kind: str  # "subject", for `alias`, or "predicate", for `alias_predicate`.
    names: tuple[str, str]
    reasons: tuple[str, ...]
