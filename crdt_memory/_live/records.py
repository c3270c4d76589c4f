"""What a watch yields."""

from dataclasses import dataclass
from typing import Literal

from crdt_memory._beliefs.records import Claim

ChangeKind = Literal[
    "written",
    "retracted",
    "archived",
    "restored",
    "stale",
    "affected",
    "opened",
    "edited",
    "voided",
    "erased",
    "policy",
    "reset",
]


@dataclass(frozen=True, slots=True, kw_only=True)
class Change:
    """One reason why a view's answers may differ from before.

    After `policy` or `reset`, any answer may have changed. `erased` gives only an id, because
    nothing else is left. Pass `cursor` to `watch(since=...)` to go on from here. A later release
    may add kinds: take one that you do not know as a prompt to read again.
    """

    kind: ChangeKind
    cursor: str
    id: str | None = None  # Of the claim, note or board edit.
    subject: str | None = None
    predicate: str | None = None
    board: str | None = None
    claim: Claim | None = None  # As it stood when the change was read.
