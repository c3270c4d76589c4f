"""A view's verbs for a "manage my memories" page."""

from collections.abc import Iterable, Mapping
from typing import Any, TypedDict, Unpack

from crdt_memory._beliefs.records import Claim, EraseReport, Named
from crdt_memory._beliefs.verbs import check_options
from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._recall.notes import Claims
from crdt_memory._store.arguments import UNSET, Duration

from . import changing, listing
from .records import Page


class UpdateOptions(TypedDict, total=False):
    confidence: float
    markers: Iterable[str]
    evidence: str | None
    ttl: Duration | None
    metadata: Mapping[str, Any] | None


class MemoryVerbs:
    _viewpoint: Viewpoint

    def memories(self, *, own: bool = True, cursor: str | None = None, limit: int = 50) -> Page:
        """A page of the claims, notes and experiences that stand, newest first.

        They are those kept for this view's user, or else its tenant, or else the fleet. Without
        `own`, they are all that it reads. Pass a page's `cursor` for the next, until it is None.
        """
        return listing.page(self._viewpoint, own=bool(own), cursor=cursor, limit=limit)

    def update(
        self,
        id: Named,
        *,
        text: str = UNSET,
        value: Any = UNSET,
        **options: Unpack[UpdateOptions],
    ) -> Claim:
        """Put a new version in place of one of this view's own: a note's `text`, a claim's `value`.

        It is this view's word, and has a new id. It keeps the old one's dates, thread, key and
        metadata. Options: `confidence`, `markers`, `evidence`, `ttl` and `metadata`. With only
        options, it also keeps the old one's origin, grounds and doubts.
        """
        check_options("update", options, UpdateOptions.__optional_keys__)
        return changing.update(self._viewpoint, id, text, value, options)

    def erase(self, *, claim: Claims, derived: bool = False, dry_run: bool = False) -> EraseReport:
        """Destroy some of this view's own records, here and wherever this syncs.

        Their earlier versions go too, and the claims extracted from a note. With `derived`, so
        does all that rests on them. Only an admin can erase what other agents wrote.
        """
        return changing.erase(self._viewpoint, claim, derived=bool(derived), dry_run=bool(dry_run))
