"""Reading entries back. Call these inside a transaction."""

from collections.abc import Iterable
from hashlib import sha256
from typing import NamedTuple

from crdt_memory._errors import StorageError
from crdt_memory._model.walk import walk
from crdt_memory_integrity.checkpoints import Checkpoints
from crdt_memory_integrity.entry import (
    Entry,
    commit,
    decode_header,
    hash_header,
    op_ids,
    split_commitments,
)
from crdt_memory_integrity.refusal import Refused

from .bridged import BridgedChain, bridged
from .columns import among
from .connection import REPAIR_HINT
from .database import Database
from .feed import Cursor, end_of_feed


class Head(NamedTuple):
    author: bytes
    position: int
    hash: bytes


class Fork(NamedTuple):
    """Two entries that one key signed at one position. The signed headers are the proof."""

    space: str
    author: bytes
    position: int
    proof: tuple[tuple[bytes, bytes], ...]  # (header, signature)


class Log:
    """Queries on the log. `prefix` reads the tables that a rebuild has set aside."""

    def __init__(self, db: Database, prefix: str = "") -> None:
        self._db = db
        self._prefix = prefix

    def spaces(self) -> list[str]:
        """Every space with an entry here, the control space and `private` included."""
        return [space for (space,) in self._db.rows("SELECT DISTINCT space FROM heads")]

    def heads(self, space: str, author: bytes | None = None) -> list[Head]:
        query = "SELECT author, position, hash FROM heads WHERE space = ?"
        if author is None:
            return [Head(*row) for row in self._db.rows(query, space)]
        return [Head(*row) for row in self._db.rows(query + " AND author = ?", space, author)]

    def number(self, entry_hash: bytes) -> int | None:
        """An entry's place in the order of arrival, or None if it is not held."""
        row = self._db.row("SELECT n FROM entries WHERE hash = ?", entry_hash)
        return row[0] if row else None

    def entry(self, n: int, *, salvage: bool = False) -> Entry:
        """A stored entry, checked against its hashes but not its signature.

        Raises `StorageError` if it is damaged. With `salvage`, a damaged body is left out.
        """
        query = (
            f"SELECT hash, header, signature, commitments FROM {self._prefix}entries WHERE n = ?"
        )
        entry_hash, header_bytes, signature, joined = self._db.row(query, n)
        damaged = StorageError(f"The stored entry number {n} is damaged.\n{REPAIR_HINT}")
        try:
            header = decode_header(header_bytes)
        except (Refused, TypeError):
            raise damaged from None
        commitments = split_commitments(joined)
        ids = op_ids(header.author, header.space, commitments)
        query = f"SELECT id, payload FROM {self._prefix}ops WHERE id IN carray(?)"
        bodies = dict(self._db.rows(query, among(ids)))
        intact = len(bodies) == len(set(ids)) and hash_header(header_bytes) == entry_hash
        payloads = [bodies.get(op_id) for op_id in ids]
        for index, payload in enumerate(payloads):
            if payload is not None and commit(payload) != commitments[index]:
                payloads[index], intact = None, False
        if not intact and not salvage:
            raise damaged
        return Entry(
            header=header,
            header_bytes=header_bytes,
            hash=entry_hash,
            signature=signature,
            commitments=commitments,
            payloads=payloads,
        )

    def ancestry(
        self, space: str, author: bytes, checkpoints: Checkpoints | None = None
    ) -> "Ancestry":
        """Only the control space, which has no bridges, can do without the `checkpoints`."""
        query = "SELECT n, hash, header FROM entries WHERE space = ? AND author = ?"
        chain = bridged(self._db, checkpoints, space, author) if checkpoints else None
        return Ancestry(self._db.rows(query, space, author), chain)

    def forks(self) -> list[Fork]:
        """The first fork of each chain that has one."""
        found = []
        forked = "SELECT space, author FROM heads GROUP BY space, author HAVING count(*) > 1"
        chain = "FROM entries WHERE space = ? AND author = ?"
        for space, author in self._db.rows(forked):
            first = f"SELECT position {chain} GROUP BY position HAVING count(*) > 1 LIMIT 1"
            for (position,) in self._db.rows(first, space, author):
                both = f"SELECT header, signature {chain} AND position = ? ORDER BY hash LIMIT 2"
                proof = tuple(self._db.rows(both, space, author, position))
                found.append(Fork(space, author, position, proof))
        return found

    def gaps(self, space: str, limit: int = -1) -> list[bytes]:
        """Ids of the ops whose bodies should be here and are not."""
        query = "SELECT id FROM ops INDEXED BY ops_missing WHERE space = ? AND status = 4 LIMIT ?"
        return [op_id for (op_id,) in self._db.rows(query, space, limit)]

    def cursor(self) -> Cursor:
        """The end of the feed."""
        return end_of_feed(self._db)

    def digest(self, space: str) -> str:
        return self.digests(space)[0]

    def digests(self, space: str) -> tuple[str, str]:
        """The second covers times too: an op signed twice has the earlier of those held."""
        plain, dated = (sha256(b"crdt-memory/digest\0") for _ in range(2))
        query = "SELECT id, status, time FROM ops WHERE +space = ? ORDER BY id"
        for op_id, status, time in self._db.sql.execute(query, (space,)):
            plain.update(row := op_id + status.to_bytes())
            dated.update(row + time.to_bytes(8, signed=True))
        return plain.hexdigest(), dated.hexdigest()


class Ancestry:
    """The shape of one author's chain in one space."""

    def __init__(self, rows: list[tuple[int, bytes, bytes]], chain: BridgedChain | None) -> None:
        self.entries = {entry_hash: (n, decode_header(header)) for n, entry_hash, header in rows}
        self._bridged = chain

    def parents(self, entry_hash: bytes) -> list[bytes]:
        """The held entry that one follows, perhaps across a bridge. False links can give more."""
        header = self.entries[entry_hash][1]
        if header.parent is None or header.parent in self.entries:
            return [header.parent] if header.parent else []
        return self._bridged.below(header.position, header.parent).held if self._bridged else []

    def reachable(self, heads: Iterable[bytes]) -> set[bytes]:
        """Those of the heads that are held, and the held ancestors of all, even of dropped ones."""
        waiting: list[bytes] = []
        for head in heads:
            if head in self.entries:
                waiting.append(head)
            elif self._bridged:
                waiting += self._bridged.below_dropped(head)
        return set(walk(waiting, self.parents, bytes))
