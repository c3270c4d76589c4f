"""Paging through what a view holds, newest first.

A cursor is the time and the id of the last op read. So it outlives that op, later writes do not
shift the pages, and any replica of the fleet can go on from it.
"""

import heapq
import re
from collections.abc import Iterator

from crdt_memory._beliefs.lens import Lens
from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._errors import Invalid
from crdt_memory._model.in_force import in_force, is_buried, may_revive, revived
from crdt_memory._model.op import Op
from crdt_memory._store import arguments
from crdt_memory._store.queries.memories import NEWEST, PagePosition, unjudged_before

from .records import Page

LIMIT_MAX = 1000
_CURSOR = re.compile(r"(-?[0-9]{1,18})_([0-9a-f]{64})")


def page(viewpoint: Viewpoint, *, own: bool, cursor: str | None, limit: int) -> Page:
    if arguments.whole("limit", limit) > LIMIT_MAX:
        raise Invalid(f"The limit cannot be {limit:,}.\nhint: give 1 to {LIMIT_MAX:,}, and page.")
    with viewpoint.read() as lens:
        start = NEWEST if cursor is None else _position(lens, cursor)
        runs = (
            unjudged_before(lens.replica.db, lens.space, scope, start, limit + 1)
            for scope in ((lens.scope,) if own else lens.scopes)
        )
        found: list[Op] = []
        last = following = None
        for op in heapq.merge(*runs, key=lambda op: (op.time, op.n), reverse=True):
            listed = list(_listed_at(lens, op))
            if last and listed and len(found) + len(listed) > limit:
                following = f"{last.time}_{last.id.hex()}"
                break
            if listed:
                found += listed
                last = op
        items = tuple(map(lens.claim, found))
    viewpoint.showed_claims(items)
    return Page(items=items, cursor=following)


def _position(lens: Lens, cursor: object) -> PagePosition:
    parts = _CURSOR.fullmatch(cursor) if isinstance(cursor, str) else None
    if parts is None:
        raise Invalid(
            f"{cursor!r:.60} is not a cursor of `memories`.\n"
            "hint: pass the last page's `cursor`, or none to start again."
        )
    op = lens.unjudged.by_id(bytes.fromhex(parts[2]))
    return PagePosition(int(parts[1]), op.n if op else NEWEST.n)


def _listed_at(lens: Lens, op: Op) -> Iterator[Op]:
    """The op if it stands, and the earlier ones that stand because it no longer replaces them."""
    if lens.shows(op) and in_force(lens, op):
        yield op
    if may_revive(lens, op) and (name := lens.slots.name_of(op)):
        peers = [each for each in lens.slot(name).ops if each.scope == op.scope]
        tips = (each.id for each in peers if not is_buried(each) and may_revive(lens, each))
        if op.id == max(tips, default=op.id):
            back = revived(lens, name)
            yield from (each for each in peers if each.id in back)
