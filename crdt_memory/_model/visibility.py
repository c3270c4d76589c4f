"""Scope, trust and quarantine: whether an op counts for one reader. Every read asks here.

Each is inherited from an op's premises. It is read only by those who read all of them, is
trusted only if all of them are held and trusted, and is quarantined if all of them are.

An op *overrides* another when it replaces, ends, retracts or archives it. Trust says which may::

    this may override:  unverified   an agent's or a model's   a source's
    unverified          yes          no                        no
    a model's word      yes          yes                       no
    any other, trusted  yes          yes                       yes

A *source* is any trusted origin but a model's: `tool:`, `source:`, or one that an admin trusts.
"""

from collections.abc import Callable, Container
from typing import NamedTuple

from .op import STATEMENT_KINDS, Op, Status, users_credited
from .policy import Rules
from .scopes import narrowest, scopes_read
from .source import OpSource
from .walk import bottom_up, walk_ops


class Visibility(NamedTuple):
    """What an op's own fields, and all that it rests on, make of it."""

    scope: bytes
    trusted: bool
    quarantined: bool
    final: bool = True  # No op that arrives can change it: only a policy, revocation or erasure.


RANKS = (0, 1, 2)
"""The rows of the table above, for `Viewer.authority`, and its columns, for `protection`."""

Memo = Callable[[], dict[bytes, Visibility]]
"""Gives the final visibilities that readers share, so that a long chain is walked once."""


class Viewer:
    """One reader of one space, on one snapshot. It caches what it works out."""

    def __init__(
        self, source: OpSource, rules: Rules, space: str, scope: bytes, memo: Memo = dict
    ) -> None:
        self.source = source
        self.rules = rules
        self.space = space
        self.scope = scope
        self.scopes = scopes_read(scope)
        self._memo = memo
        self._known: dict[bytes, Visibility] = {}

    def clear_caches(self) -> None:
        """So that a long scan stays small."""
        self._known.clear()

    def counts(self, op: Op) -> bool:
        """Whether the op is valid, of this space, for this reader, and not hidden."""
        if op.status != Status.VALID or op.space != self.space:
            return False
        scope, trusted, quarantined, _ = self.visibility(op)
        if quarantined or scope not in self.scopes:
            return False
        if op.kind == "experience" and not op.scope and self.rules.is_model(op.origin):
            return False  # It would be everybody's lesson, with no quorum and no sign of whose.
        return trusted or bool(op.scope) or op.layer != "procedural" or self.published(op)

    def published(self, op: Op) -> bool:
        """Whether an op of nobody's is an admin's copy of a user's or a tenant's record."""
        credited = users_credited(op) if op.kind == "experience" else op.credit
        return bool((credited or op.credit_tenant) and op.by_admin)

    def trusted(self, op: Op) -> bool:
        return self.visibility(op).trusted

    def is_word_of(self, op: Op, origins: Container[str], *, scoped: bool) -> bool:
        """Whether an op, and all that it rests on, was said by these origins or by trusted ones.

        A reader's own words are unverified, but no outsider's. With `scoped`, unverified words that
        are kept for everybody do not count, since any view can write those under any user's name.
        """
        unverified = walk_ops([op], lambda each: () if self.trusted(each) else self.premises(each))
        return all(
            (each.scope or not scoped)
            and (each.origin in origins or self.rules.trusts(each.origin))
            and len(self.premises(each)) == len(each.because)
            for each in unverified
            if not self.trusted(each)
        )

    def is_source(self, op: Op) -> bool:
        return bool(op.origin) and not self.rules.is_model(op.origin) and self.trusted(op)

    def authority(self, op: Op) -> int:
        return 0 if not self.trusted(op) else 1 if self.rules.is_model(op.origin) else 2

    def protection(self, op: Op) -> int:
        return 2 if self.is_source(op) else int(self.trusted(op))

    def may_override(self, new: Op, old: Op) -> bool:
        authority = self.authority(new)
        return authority == 2 or authority >= self.protection(old)

    def visibility(self, op: Op) -> Visibility:
        known = self._known.get(op.id)
        if known is None:
            known = self._known[op.id] = self._inherited(op) if op.because else self._own(op)
        return known

    def premises(self, op: Op) -> list[Op]:
        """Those of an op's premises that are held, valid, and in its space."""
        return [
            premise
            for premise in map(self.source.by_id, op.because)
            if premise is not None
            and premise.status == Status.VALID
            and premise.space == op.space
            and premise.kind in STATEMENT_KINDS
        ]

    def marks(self, op: Op, *kinds: str) -> list[Op]:
        """The retractions and the like that name an op, count, and may override it."""
        return [
            mark
            for mark in (self.source.marks_on(op) if op.marked else ())
            if mark.kind in kinds and self.counts(mark) and self.may_override(mark, op)
        ]

    def _own(self, op: Op) -> Visibility:
        return Visibility(op.scope, self.rules.trusts(op.origin), self.rules.quarantines(op))

    def _inherited(self, root: Op) -> Visibility:
        shared = self._memo()

        def below(op: Op) -> list[Op]:
            return [] if op.id in shared else self.premises(op)

        def judge(op: Op) -> Visibility:
            found = shared.get(op.id) or self._combine(op)
            if found.final and op.because and len(op.id) == len(op.because[0]):  # Not a preview.
                shared[op.id] = found
            return found

        return bottom_up(root, below, judge, self._known)

    def _combine(self, op: Op) -> Visibility:
        own, premises = self._own(op), self.premises(op)
        below = [self._known[premise.id] for premise in premises]
        complete = len(below) == len(op.because)
        # An older snapshot that holds the op is sure to hold its premises only if they came first.
        in_order = all(not op.n or 0 < premise.n < op.n for premise in premises)
        return Visibility(
            scope=narrowest(each.scope for each in (own, *below)),
            trusted=own.trusted and complete and all(each.trusted for each in below),
            quarantined=own.quarantined or (bool(below) and all(e.quarantined for e in below)),
            final=complete and in_order and all(each.final for each in below),
        )
