"""The fold: admitted entries in; ops, links and validity out.

What it stores depends only on the set of entries held, not on their order. It reads no clock, float
or local setting, and never raises on a signed entry. Each derived value has a few causes, and is
worked out afresh from all of them whenever one arrives or changes:

    an entry is valid     its grant, and the revocations of that grant        `_judge_chain`
    an op's status        the entries that carry it, the erasures naming it   `_refresh`
    its cover and mark    the links that point at it                          `_relink`
    what is dropped       the checkpoints that count                          `dropping.py`

Links are filed under the id of their target, which need not be held. So when an op comes after the
one that replaces or erases it, it finds the link waiting, and ends up as if it had come first::

    erase(x) arrives      links: x <- erase
    x arrives             stored as a gap, refreshed to erased: its body never reaches the disk
    the eraser is revoked its entry turns void, the erasure with it, and x is a gap to fetch again

Scope, trust, quarantine and time are no part of this. `_model` applies them on each read.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from crdt_memory._model.op import NO_USER, Op, Status, scope_of
from crdt_memory._model.policy import Rules
from crdt_memory._model.replacement.links import (
    TOMBSTONE_MARKS,
    Cover,
    cover_when_replaced,
    may_replace,
)
from crdt_memory_integrity.authority import Authority, Grant
from crdt_memory_integrity.control_state import Cutoff, Voice
from crdt_memory_integrity.entry import Entry, Header, decode_header, op_ids, split_commitments
from crdt_memory_integrity.names import CONTROL, PRIVATE
from crdt_memory_integrity.ops import Body, decode_body

from . import arrivals, control_summary, dropping, entry_rows, text_index
from .alike_claims import AlikeClaims
from .bridged import bridged
from .columns import AUTHOR, CLEAR_BODY, INSERT_OP, LINK_FIELDS, among, index_columns, links_of
from .database import Database
from .log import Log
from .queries.fleet import chains_of
from .queries.ops import unjudged_by_id, unjudged_linked
from .queries.recall import drop_saved_indexes
from .refile import refile_subjects
from .schema import Link
from .text_rows import rows_of

_NO_COLUMNS = (None, NO_USER, None, None, None, None, None)
# The last op's number, then the wanted ops that are held, then the links that wait for any of them.
# Joins, because IN and DISTINCT each build a temporary table.
_KNOWN = """
SELECT NULL, ifnull(max(n), 0), NULL FROM ops
UNION ALL SELECT id, n, NULL FROM carray(?1) CROSS JOIN ops ON id = carray.value
UNION ALL SELECT target, NULL, type FROM carray(?1) CROSS JOIN links ON target = carray.value
"""


class _Carrier(NamedTuple):
    """One of the entries that hold an op."""

    time: int
    valid: bool
    grant: Grant
    format: int


Bodies = Sequence[Body] | AlikeClaims
_Stored = tuple[Op, int, bytes | None]  # With its entry's number, and its payload.


class Fold:
    """Lives for one write transaction. Call `finish` before that commits."""

    def __init__(
        self,
        db: Database,
        authority: Authority,
        now: int | None = None,
        *,
        rules: Rules | None = None,
        indexing: bool = True,
    ) -> None:
        """`now` is noted as each entry's time of arrival. Nothing is derived from it.

        `rules` spares parsing the authority's policy again.
        """
        self.authority = self._shared = authority  # Readers use it, so add only to a copy.
        self.erased: set[str] = set()  # The spaces in which a valid erasure was seen.
        self.checkpoints = authority.checkpoints()  # Those that have been obeyed.
        self._db = db
        self._now = now
        self._log = Log(db)
        self._indexing = indexing
        self._rules = rules or Rules(authority.fleet, authority.state())  # To file subjects by.
        self._before = authority.state()  # As it was before the entries in `_unjudged`.
        self._unjudged: list[Entry] = []  # Control entries, presumed valid until `finish`.

    def add(self, entry: Entry, *, mine: bool = False, bodies: Bodies = ()) -> None:
        """Store an admitted entry whose parent is held.

        `bodies` spares decoding the payloads that this process has just checked and encoded.
        """
        if entry.header.space != CONTROL:
            self.add_run([entry], mine=mine, bodies=bodies)
            return
        if self.authority is self._shared:
            self.authority = self.authority.copy()
        if not self._unjudged:
            self._before = self.authority.state()
        self.authority.add(entry)
        self._unjudged.append(entry)
        self._db.rows("UPDATE state SET control = ?", self._store([entry], mine, bodies))

    def add_run(self, run: Sequence[Entry], *, mine: bool = False, bodies: Bodies = ()) -> None:
        """As `add`, for entries outside the control space, each the parent of the next."""
        self.finish()
        self._store(run, mine, bodies)
        if self.authority.has_revocations:
            named = self.authority.state().last_accepted
            if any(entry.hash in named for entry in run):
                self._judge_chain(run[0].header.space, run[0].header.author)

    def fill(self, op_id: bytes, payload: bytes) -> bool:
        """Close a gap with a payload that is known to match the id. False if there is none."""
        query = f"SELECT n, entry, space, chain, {AUTHOR} FROM ops WHERE id = ? AND status = ?"
        row = self._db.row(query, op_id, Status.GAP)
        if row is None:
            return False
        n, entry, space, chain, author = row
        body = decode_body(payload, space)
        verdict = self._judge(body, self._carriers(n))
        scope = scope_of(self.authority.fleet, body or {})
        op = Op(n, op_id, space, author, *verdict, scope, 0, 0, body or {})
        self._db.rows("DELETE FROM ops WHERE n = ?", n)
        self._put(chain, [(op, entry, payload)], incoming={op_id})
        self._db.rows("INSERT INTO changes VALUES (NULL, ?, ?, ?)", n, Status.GAP, NO_USER)
        if self._now is not None:
            arrivals.note_filled(self._db, op_id, self._now)
        return True

    def finish(self) -> None:
        """Bring validity up to date with the control entries added since the last call."""
        entries, self._unjudged = self._unjudged, []
        if not entries:
            return
        control_summary.update(self._db, self.authority, self._before)
        control = self.authority.state()
        filed, self._rules = self._rules, Rules(self.authority.fleet, control)
        if filed.loose_subjects != self._rules.loose_subjects:
            refile_subjects(self._db, self._rules)
        chains = {
            (CONTROL, entry.header.author)
            for entry in entries
            if not control.in_good_standing(entry.header.grant)
            or entry.hash in control.last_accepted
        }
        if keys := self.authority.keys_to_rejudge(self._before):
            chains.update(chains_of(self._db, keys))
        if self.authority.checkpoints() is not self.checkpoints:
            self._obey_checkpoints()
        for space, author in sorted(chains):
            self._judge_chain(space, author)

    def retrace(self, space: str, author: bytes) -> None:
        """Work out the shape and the validity of a chain that has bridges, from all its entries."""
        if chain := bridged(self._db, self.checkpoints, space, author):
            chain.retrace()
            self._judge_chain(space, author)

    def _obey_checkpoints(self) -> None:
        earlier, self.checkpoints = self.checkpoints, self.authority.checkpoints()
        owed = dropping.obey(self._db, self._rules, earlier, self.checkpoints, self._now)
        for op_id in sorted(owed.ops):
            self._refresh(op_id)
            self._relink(op_id)
        for space, author in sorted(owed.chains):
            self.erased.add(space)
            self.retrace(space, author)

    # Entries

    def _store(self, run: Sequence[Entry], mine: bool, bodies: Bodies) -> int:
        """Returns the first entry's number."""
        valid = [self._presume(entry.header) for entry in run]
        chain, first = entry_rows.insert(self._db, run, valid, self._now)
        self._advance_head(run[0].header.parent, run[-1], mine)
        if len(run) > 1 or not self._add_alike(chain, first, run[0], valid[0], bodies):
            self._add_ops(
                chain, first, run, valid, () if isinstance(bodies, AlikeClaims) else bodies
            )
        return first

    def _presume(self, header: Header) -> bool:
        # A new entry has no descendants, so it survives a revocation only if it is named as a
        # head. That case is judged with its chain afterwards, and control entries in `finish`.
        if header.space in (PRIVATE, CONTROL) or not self.authority.has_revocations:
            return True
        control = self.authority.state()
        cutoffs = control.revocations.get(header.grant, ())
        return header.grant in control.depths and all(_in_time(header, c) for c in cutoffs)

    def _advance_head(self, parent: bytes | None, entry: Entry, mine: bool) -> None:
        header = entry.header
        chain = (header.space, header.author)
        self._db.rows(
            "UPDATE OR FAIL heads SET hash = ?, position = ?, mine = mine OR ?"
            " WHERE space = ? AND author = ? AND hash = ?",
            *(entry.hash, header.position, mine, *chain, parent),
        )
        if not self._db.sql.changes():
            head = (*chain, entry.hash, header.position, mine)
            self._db.rows("INSERT INTO heads VALUES (?, ?, ?, ?, ?)", *head)

    def _judge_chain(self, space: str, author: bytes) -> None:
        if space == PRIVATE:
            return
        if self._all_accepted(space, author):
            flipped = self._db.rows(
                "UPDATE entry_rows SET valid = 1 WHERE NOT valid AND chain ="
                " (SELECT n FROM chains WHERE space = ? AND author = ?) RETURNING commitments",
                *(space, author),
            )
        else:
            flipped = self._judge_entries(space, author)
        for (commitments,) in flipped:
            for op_id in op_ids(author, space, split_commitments(commitments)):
                self._refresh(op_id)

    def _all_accepted(self, space: str, author: bytes) -> bool:
        """Whether every revocation names the chain's very ends, which spares walking it."""
        control = self.authority.state()
        ends = {head.hash for head in self._log.heads(space, author)}
        return all(
            grant.id in control.depths
            and all(
                ends.issubset(cutoff.heads.get(space, ()))
                for cutoff in control.revocations.get(grant.id, ())
            )
            for grant in self.authority.grants_of(author)
        )

    def _judge_entries(self, space: str, author: bytes) -> list[tuple[bytes]]:
        """Store each entry's validity, and return the commitments of those that changed."""
        control = self.authority.state()
        ancestry = self._log.ancestry(space, author, self.checkpoints)
        accepted = {
            grant: [
                (cutoff, ancestry.reachable(cutoff.heads.get(space, ())))
                for cutoff in control.revocations.get(grant, ())
            ]
            for grant in {header.grant for _, header in ancestry.entries.values()}
        }
        flipped = []
        update = (
            "UPDATE entry_rows SET valid = ?1 WHERE n = ?2 AND valid != ?1 RETURNING commitments"
        )
        for entry_hash, (n, header) in ancestry.entries.items():
            survives = all(
                entry_hash in kept or _in_time(header, cutoff)
                for cutoff, kept in accepted[header.grant]
            )
            flipped += self._db.rows(update, header.grant in control.depths and survives, n)
        return flipped

    # Ops

    def _add_alike(
        self, chain: int, entry_n: int, entry: Entry, valid: bool, given: Bodies
    ) -> bool:
        """The quick way to store a bulk write's ops. False if they must be taken one by one."""
        db, header = self._db, entry.header
        space, author = header.space, header.author
        is_own = isinstance(given, AlikeClaims)
        claims = given if isinstance(given, AlikeClaims) else None
        if not given and self._indexing:  # `verify` does not index, and so checks this way.
            claims = AlikeClaims.decode(entry.payloads, space)
        if claims is None:
            return False
        ids = op_ids(author, space, entry.commitments)
        # Nobody has seen the ids that this process has just made.
        (_, last, _), *found = db.rows(_KNOWN, among(ids[:1] if is_own else ids))
        if found or len(set(ids)) < len(ids) or self._tombstoned(space, ids):
            return False
        body, grant = claims.first_body(), self.authority.grants[header.grant]
        verdict = self._judge(body, [_Carrier(header.time, valid, grant, header.format)])
        scope = scope_of(self.authority.fleet, body)
        first = Op(last + 1, ids[0], space, author, *verdict, scope, 0, 0, body)
        claims.insert(db, self._rules, first, (entry_n, chain), ids, entry.payloads)
        return True

    def _add_ops(
        self,
        chain: int,
        first_entry: int,
        run: Sequence[Entry],
        valid: Sequence[bool],
        given: Sequence[Body],
    ) -> None:
        db, fleet, grants = self._db, self.authority.fleet, self.authority.grants
        space, author = run[0].header.space, run[0].header.author
        ids = op_ids(author, space, [each for entry in run for each in entry.commitments])
        (_, n, _), *found = db.rows(_KNOWN, among(ids))
        known = {op_id: number for op_id, number, _ in found if number}
        linked = {op_id for op_id, number, _ in found if not number}
        doomed = {op_id for op_id, _, link in found if link == Link.ERASES}
        new: list[_Stored] = []
        unsettled = []
        at = 0
        for entry_n, entry in enumerate(run, first_entry):
            header = entry.header
            carrier = (header.time, valid[entry_n - first_entry], grants[header.grant])
            carriers = [_Carrier(*carrier, header.format)]
            for payload in entry.payloads:
                op_id, at = ids[at], at + 1
                if op_id in known:
                    db.rows("INSERT OR IGNORE INTO repeats VALUES (?, ?)", known[op_id], entry_n)
                    unsettled.append((op_id, payload))
                    continue
                known[op_id] = n = n + 1
                if payload is None or (op_id in doomed and not payload[0]):
                    # It starts as a gap, so that a body already erased never touches the disk.
                    gap = Op(n, op_id, space, author, header.time, Status.GAP, False, b"", 0, 0, {})
                    new.append((gap, entry_n, None))
                    unsettled.append((op_id, payload))
                    continue
                body = given[at - 1] if given else decode_body(payload, space)
                time, status, admin = self._judge(body, carriers)
                body = body or {}
                scope = scope_of(fleet, body)
                op = Op(n, op_id, space, author, time, status, admin, scope, 0, 0, body)
                new.append((op, entry_n, payload))
        if new:
            self._put(chain, new, incoming=linked)
        for op_id, payload in unsettled:
            self._refresh(op_id)
            if payload is not None:
                self.fill(op_id, payload)

    def _judge(self, body: Body | None, carriers: Sequence[_Carrier]) -> tuple[int, int, bool]:
        """An op's time, its status, and whether an admin vouches for it."""
        if body is None:
            return min(carrier.time for carrier in carriers), Status.IGNORED, False
        fleet, time, admin = self.authority.fleet, None, False
        for carrier in carriers:
            if carrier.valid and carrier.grant.allows(fleet, body, carrier.format):
                time = carrier.time if time is None else min(time, carrier.time)
                admin = admin or carrier.grant.role == "admin"
        if time is None:
            return min(carrier.time for carrier in carriers), Status.VOID, False
        return time, Status.VALID, admin

    def _carriers(self, n: int) -> list[_Carrier]:
        rows = self._db.rows(
            "SELECT header, valid FROM entries WHERE n IN"
            " (SELECT entry FROM ops WHERE n = ?1 UNION SELECT entry FROM repeats WHERE op = ?1)",
            n,
        )
        headers = [(decode_header(header), valid) for header, valid in rows]
        grants = self.authority.grants
        return [_Carrier(h.time, valid, grants[h.grant], h.format) for h, valid in headers]

    def _put(self, chain: int, new: Sequence[_Stored], *, incoming: set[bytes]) -> None:
        """Write ops with all that their bodies give, then update both ends of their links."""
        db, rules = self._db, self._rules
        rows, links, size = [], [], 0
        for op, entry, payload in new:
            row = (op.n, op.id, entry, op.space, chain, op.time, op.status, op.by_admin, payload)
            rows.append(row + (index_columns(rules, op) if op.body else _NO_COLUMNS))
            size += len(payload or b"")
            if not LINK_FIELDS.isdisjoint(op.body):
                links += [(target, link, op.n) for target, link in links_of(rules, op)]
        db.sql.executemany(INSERT_OP, rows)
        if self._indexing:
            numbers = range(new[0][0].n, new[-1][0].n + 1)
            text_index.add(db.sql, numbers, size, lambda: rows_of(op for op, _, _ in new))
        if links:
            db.sql.executemany("INSERT OR IGNORE INTO links VALUES (?, ?, ?)", links)
        incoming = incoming | self._tombstoned(new[0][0].space, (op.id for op, _, _ in new))
        for target in sorted(incoming.union(t for t, link, _ in links if link <= Link.MARKS)):
            self._relink(target)
        for target, link, _ in links:
            if link == Link.ERASES:
                self.erased.add(new[0][0].space)
                self._refresh(target)

    def _tombstoned(self, space: str, ids: Iterable[bytes]) -> set[bytes]:
        named = self.checkpoints.tombstones
        return {op_id for op_id in ids if (space, op_id) in named} if named else set()

    def _relink(self, op_id: bytes) -> None:
        op = unjudged_by_id(self._db, op_id)
        if op is None or not op.body:
            return
        sources = unjudged_linked(self._db, op_id, Link.COVERS, op.space)
        covered = any(may_replace(new, op) for new in sources)
        kept_as = self.checkpoints.tombstones.get((op.space, op_id), ())
        self._db.rows(
            "UPDATE ops SET cover = ?, marked = ? + EXISTS"
            " (SELECT 1 FROM links CROSS JOIN ops AS mark ON mark.n = source"
            " WHERE target = ops.id AND type = ? AND mark.space = ops.space) WHERE n = ?",
            cover_when_replaced(op) if covered else Cover.TIP,
            *(sum(TOMBSTONE_MARKS[status] for status in kept_as), Link.MARKS, op.n),
        )

    def _refresh(self, op_id: bytes) -> None:
        """Work out an op's status again, from the entries that carry it and those that erase it."""
        db, op = self._db, unjudged_by_id(self._db, op_id)
        if op is None:
            return
        time, status, admin = self._judge(op.body or None, self._carriers(op.n))
        if (dropped := dropping.is_dropped(db, self.checkpoints, op)) or self._is_erased(op):
            time, admin = self._judge(None, self._carriers(op.n))[0], False
            status = Status.DROPPED if dropped else Status.ERASED
            if op.status < Status.ERASED:
                self._drop_body(op)
        elif op.status >= Status.ERASED:
            status = Status.GAP
        if not db.rows(
            "UPDATE ops SET time = ?1, status = ?2, admin = ?3"
            " WHERE n = ?4 AND (time, status, admin) != (?1, ?2, ?3) RETURNING 1",
            *(time, status, admin, op.n),
        ):
            return
        db.rows("INSERT INTO changes VALUES (NULL, ?, ?, ?)", op.n, op.status, op.scope)
        if op.kind == "erase" and (targets := op.targets):
            self.erased.add(op.space)
            # An erasure cannot be erased, and a writer could chain them past the recursion limit.
            query = "SELECT id FROM ops WHERE id IN carray(?) AND kind IS NOT 'erase'"
            for (target,) in db.rows(query, among(targets)):
                self._refresh(target)

    def _is_erased(self, op: Op) -> bool:
        permanent = "SELECT 1 FROM ops WHERE n = ? AND substr(payload, 1, 1) = x'01'"
        return (
            op.space != CONTROL
            and (erases(self._db, op.id, op.space, op.author) or self._erased_by_its_voice(op))
            and not self._db.row(permanent, op.n)
        )

    def _erased_by_its_voice(self, op: Op) -> bool:
        """The op's voice is taken from its grant, since its body may be gone."""
        voices = erasing_voices(self._db, op.id, op.space)
        return bool(voices) and any(
            (carrier.grant.voice or op.author) in voices for carrier in self._carriers(op.n)
        )

    def _drop_body(self, op: Op) -> None:
        db = self._db
        if self._indexing:
            text_index.remove(db.sql, op)
        db.rows(f"{CLEAR_BODY} WHERE n = ?", op.n)
        db.rows("UPDATE state SET scrub = scrub + 1")
        if self._now is not None:
            arrivals.note_erased(db, op, self._rules, self._now)
        drop_saved_indexes(db, op)
        for table in db.tables_by_op("local_") + db.tables_by_op("derived_"):
            db.rows(f'DELETE FROM "{table}" WHERE op = ?', op.n)
        for target, link in links_of(self._rules, op):
            db.rows(
                "DELETE FROM links WHERE (target, type, source) = (?, ?, ?)", target, link, op.n
            )
            if link <= Link.MARKS:
                self._relink(target)


def _in_time(header: Header, cutoff: Cutoff) -> bool:
    return cutoff.until is not None and header.space != CONTROL and header.time <= cutoff.until


def erasing_voices(db: Database, op_id: bytes, space: str) -> set[Voice]:
    """The signers of the valid erasures that name an op. Each may erase its own voice's."""
    erasures = unjudged_linked(db, op_id, Link.ERASES, space)
    return {each.signer for each in erasures if each.status == Status.VALID}


def erases(db: Database, op_id: bytes, space: str, author: bytes) -> bool:
    """Whether a valid erasure, by the op's author or an admin, names this op."""
    found = db.row(
        "SELECT 1 FROM links CROSS JOIN ops ON ops.n = links.source WHERE target = ? AND type = ?"
        f" AND space = ? AND status = ? AND (admin OR {AUTHOR} = ?) LIMIT 1",
        *(op_id, Link.ERASES, space, Status.VALID, author),
    )
    return found is not None
