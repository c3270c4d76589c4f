"""Reading one view's changes from the log, a page at a time. This never waits."""

from collections.abc import Iterator

from crdt_memory._beliefs.lens import Lens
from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._store.feed import LogChanges
from crdt_memory._store.queries.watching import unjudged_arrivals, unjudged_status_changes

from . import describe
from .cursor import Cursors, Position
from .describe import Event
from .records import Change

START = "start"
PAGE_OPS = 200  # Bounds how long one read keeps its snapshot.

_Step = tuple[Position, list[Event]]


class Feed:
    """Not for two threads at once. `position` is how far it has looked."""

    def __init__(self, viewpoint: Viewpoint, since: str | None, subject: str | None) -> None:
        self._viewpoint = viewpoint
        self._subject = subject
        replica = viewpoint.replica
        with replica.db.read():
            self._cursors = replica.service(Cursors)
            self.position = self._cursors.end()
            if since == START:
                self.position = self.position._replace(op=0)
            elif since is not None:
                self.position = self._cursors.unseal(since)
            self.start = self._cursors.seal(self.position)

    def read(self) -> tuple[list[Change], bool]:
        """The next page's changes, and whether the log has more."""
        with self._viewpoint.replica.db.read():
            end, position = self._cursors.end(), self.position
            if end == position:
                return [], False
            changes: list[Change] = []
            with self._viewpoint.read() as lens:
                for after, events in self._steps(lens, end):
                    changes += self._stamp(lens, events, position, after)
                    position = after
        self.position = position
        return changes, position != end

    def _steps(self, lens: Lens, end: Position) -> Iterator[_Step]:
        """What happened, each with the position just after it."""
        at = self.position
        # A rebuild renumbers the log, and a restored backup makes it shorter.
        if at.generation != end.generation or at.op > end.op or at.change > end.change:
            yield end, [Event("reset")]
        elif at.policy != end.policy:
            yield at._replace(policy=end.policy), [Event("policy")]
        elif at.change != end.change:
            yield from self._status_changes(lens, min(end.change, at.change + PAGE_OPS))
        else:
            yield from self._arrivals(lens, end.op)

    def _status_changes(self, lens: Lens, last: int) -> Iterator[_Step]:
        at = self.position
        # An op that has not been looked at yet will be read as it stands by then.
        page = LogChanges(lens.replica.db, at.cursor, at.cursor._replace(change=last))
        for n, op, was, scope in unjudged_status_changes(page):
            yield at._replace(change=n), list(describe.changed(lens, op, was, scope))
        yield at._replace(change=last), []

    def _arrivals(self, lens: Lens, last: int) -> Iterator[_Step]:
        at = self.position
        changes = LogChanges(lens.replica.db, at.cursor, at.cursor._replace(op=last))
        ops = unjudged_arrivals(changes, lens.space, lens.scope, PAGE_OPS)
        full = len(ops) == PAGE_OPS
        if full and ops[-1].kind == "edit":
            ops.pop()  # It belongs on the next page, with its text.
        textless = describe.textless(lens, ops)
        for op in ops:
            events = [textless[op.n]] if op.n in textless else list(describe.arrived(lens, op))
            yield at._replace(op=op.n), events
        if not full:
            yield at._replace(op=last), []

    def _stamp(
        self, lens: Lens, events: list[Event], before: Position, after: Position
    ) -> list[Change]:
        """Only the last of one op's changes moves the cursor, so resuming never skips another."""
        if (subject := self._subject) is not None:
            events = [event for event in events if describe.concerns(lens, event, subject)]
        seal = self._cursors.seal
        return [
            describe.to_change(lens, event, seal(after if index == len(events) else before))
            for index, event in enumerate(events, 1)
        ]
