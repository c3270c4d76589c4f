"""What the fleet's verbs return."""

from dataclasses import dataclass

from crdt_memory._store.records import Report


@dataclass(frozen=True, slots=True, kw_only=True)
class Member:
    """An agent that was granted a place in the fleet."""

    name: str
    key: str
    role: str
    spaces: tuple[str, ...]  # Empty for an admin, who holds them all.
    depth: int  # Grants from the founder. Only a shallower admin can revoke it.
    revoked: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class RevokeReport(Report):
    """What a revocation does on this replica."""

    removed: tuple[str, ...]  # The agent, and any whose grants are rolled back with it.
    voided: tuple[str, ...]  # Ids of the ops that no longer count.
    dry_run: bool

    @property
    def ok(self) -> bool:
        return True
