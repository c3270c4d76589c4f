"""`learn` and `lessons`: keeping a space's bank level with the log, and reading from it."""

from typing import Any

import msgpack

from crdt_memory._beliefs.lens import Lens
from crdt_memory._beliefs.records import Claim
from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._errors import Denied, Invalid
from crdt_memory._model.op import Status
from crdt_memory._model.policy import TRUST, Rules
from crdt_memory._model.replacement.statuses import LIVE
from crdt_memory._recall.records import Hit, Recall
from crdt_memory._store import arguments
from crdt_memory._store.columns import among
from crdt_memory._store.feed import Cursor
from crdt_memory._store.replica import Replica
from crdt_memory_integrity import origins

from . import alerts, index
from .bank import Bank, Experience, Match, Showing
from .blanking import Template

_ROWS = (
    "SELECT n, id, scope, time, marked, lesson, content, shown"
    " FROM derived_lessons CROSS JOIN ops ON n = op WHERE +space = ? AND "
)


def learn(viewpoint: Viewpoint, request: object, response: object, success: object) -> Claim:
    body: dict[str, Any] = {"kind": "experience"}
    for field, value in (("request", request), ("response", response)):
        body[field] = arguments.text(field, value)
        if not body[field].strip():
            raise Invalid(f"The {field} is blank.\nhint: pass what was asked, and what was done.")
    if not isinstance(success, bool):
        raise Invalid(f"`success` cannot be {success!r:.60}.\nhint: pass True or False.")
    if not success:
        body["failed"] = True
    with viewpoint.write() as writer:
        body |= writer.provenance()
        if not viewpoint.user and not writer.lens.rules.trusts(body.get("origin")):
            raise Denied(
                "An unverified origin cannot teach every user.\n"
                "hint: learn through `view(user=...)`, or have an admin trust the origin."
            )
        return writer.lens.claim(writer.add(body), LIVE)


def lessons(viewpoint: Viewpoint, request: object, k: object) -> Recall:
    query, most = arguments.text("request", request), arguments.whole("number `k`", k)
    with index.current(viewpoint.replica):
        matches = bank_of(viewpoint.replica, viewpoint.space).search(query, viewpoint.scope, most)
    viewpoint.showed(match.id for match in matches)
    return Recall(_hit(match, viewpoint.user) for match in matches)


def bank_of(replica: Replica, space: str) -> Bank:
    """A space's bank as of this transaction, which must be one of `index.current`."""
    keepers = replica.service(_keepers)
    # Taken out while it changes, so that an interrupted update starts afresh.
    keeper = keepers.pop(space, None)
    rules, end = replica.rules(), replica.log.cursor()
    if keeper is None or not keeper.fits(rules, end):
        keeper = _Keeper(replica, space, rules, end.generation)
    keeper.advance(rules, end)
    # Another space's bank may hold what was erased, and may never be asked for again.
    for stale in [name for name, other in keepers.items() if other.missed_a_change(end)]:
        del keepers[stale]
    keepers[space] = keeper
    return keeper.bank


def _hit(match: Match, user: str | None) -> Hit:
    return Hit(
        id=match.id.hex(),
        text=match.text,
        score=match.score,
        markers=("unverified",) if match.basis == "phrases" else (),
        # Who else taught it is no more the reader's business than what they asked.
        origin=origins.of_user(user) if user and match.basis == "own" else f"lesson:{match.basis}",
        kind="lesson",
        layer="procedural",
    )


def _keepers(replica: Replica) -> "dict[str, _Keeper]":
    return {}


def _policy(rules: Rules) -> tuple[int, bool]:
    return rules.setting("lesson_quorum"), rules.setting("lesson_agreement") == "phrase"


class _Keeper:
    """Tells one bank what the feed and the policy have changed."""

    def __init__(self, replica: Replica, space: str, rules: Rules, generation: int) -> None:
        quorum, by_phrase = _policy(rules)
        self.bank = Bank(quorum=quorum, by_phrase=by_phrase)
        self._replica, self._space, self._rules = replica, space, rules
        self._cursor = Cursor(generation)
        self._marked: set[int] = set()  # Experiences that a retraction names.

    def fits(self, rules: Rules, end: Cursor) -> bool:
        """Whether the bank can follow, or the rules that it was filled under no longer hold."""
        old = self._rules
        return self._cursor.generation == end.generation and (
            rules is old
            or (_policy(rules), rules.orders, rules.topic(TRUST))
            == (_policy(old), old.orders, old.topic(TRUST))
        )

    def missed_a_change(self, end: Cursor) -> bool:
        return (self._cursor.generation, self._cursor.change) != (end.generation, end.change)

    def advance(self, rules: Rules, end: Cursor) -> None:
        start, db = self._cursor, self._replica.db
        self._rules, self._cursor = rules, end
        if start == end:
            return
        rows = db.rows(_ROWS + "op > ?", self._space, start.op)
        if start.op and (again := self._affected(start, end)):
            for (id,) in db.rows("SELECT id FROM ops WHERE n IN carray(?)", among(again)):
                self.bank.remove(id)
            rows += db.rows(_ROWS + "op IN carray(?)", self._space, among(again))
        for row in rows:
            self._add(*row)
        self.bank.silence(alerts.silenced(self._replica, self._space))

    def _affected(self, start: Cursor, end: Cursor) -> set[int]:
        """The ops that changed, and those whose retractions arrived or changed."""
        log = self._replica.log
        changed = log.changed(start, end)
        marks = log.ops(
            "n > ? AND kind IN ('retract', 'erase')", start.op
        ) + self._replica.unjudged.numbered(changed)
        named = {
            id for op in marks for field in ("targets", "dead") for id in op.body.get(field, ())
        }
        query = "SELECT n FROM ops WHERE id IN carray(?)"
        found = {n for (n,) in self._replica.db.rows(query, among(named))} if named else set()
        return found.union(changed, self._marked if changed else ())

    def _add(self, n: int, id: bytes, scope: bytes, time: int, *rest: Any) -> None:
        marked, lesson, content, shown = rest
        if lessons := msgpack.unpackb(shown, use_list=False):
            self.bank.add_showing(id, Showing(scope, time, lessons))
        if marked:
            self._marked.add(n)
        # Without a mark or an order, nothing can hide a user's valid experience: spare decoding it.
        doubtful = marked or self._rules.orders or not scope
        if lesson is None or (doubtful and not self._stands(id, scope)):
            return
        parts, terms, tenant, failed = msgpack.unpackb(content, use_list=False)
        template = Template(*parts)
        self.bank.add(
            Experience(id, lesson, scope, tenant, time, not failed, template, frozenset(terms))
        )

    def _stands(self, id: bytes, scope: bytes) -> bool:
        lens = Lens(self._replica, self._space, scope)
        op = lens.unjudged.by_id(id)
        if op is None or op.status != Status.VALID or not lens.live(op):
            return False
        return bool(scope) or lens.trusted(op) or lens.published(op)
