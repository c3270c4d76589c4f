"""A chain of which checkpoints speak: crossing its bridges, and its heads and holes.

A hole is asked for like a missing body, under an id that says where in which chain it lies.
"""

from collections.abc import Collection, Iterable
from hashlib import sha256

from crdt_memory_integrity.bridges import Bridges, Crossing
from crdt_memory_integrity.checkpoint_ops import FINGERPRINT_BYTES, ChainLink, fingerprint
from crdt_memory_integrity.checkpoints import Checkpoints

from .database import Database

_TAG_BYTES = 16
_IN_CHAIN = "FROM entries WHERE space = ?1 AND author = ?2"


class BridgedChain:
    """Use it inside a transaction."""

    def __init__(self, db: Database, space: str, author: bytes, bridges: Bridges) -> None:
        self.bridges = bridges
        self._db = db
        self._chain = space, author

    def below(self, position: int, parent: bytes) -> Crossing:
        """What an entry follows, if its parent is not held."""
        return self.bridges.cross([(position - 1, fingerprint(parent))], self._held)

    def below_dropped(self, entry_hash: bytes) -> list[bytes]:
        """The held entries that a dropped one follows. For any other hash, none."""
        return self.bridges.cross(self.bridges.find(entry_hash), self._held).held

    def is_followed(self, position: int, entry_hash: bytes) -> bool:
        """Whether some held entry follows one that is not held, directly or across a bridge."""

        def held(highest: int) -> tuple[int, Collection[bytes]]:
            found = self._held(highest)
            return (position, [entry_hash]) if found[0] <= position <= highest else found

        query = f"SELECT hash, position, parent {_IN_CHAIN} AND position > ?3"
        rows = self._db.rows(query, *self._chain, position)
        hashes = {row[0] for row in rows}
        starts = [(at - 1, fingerprint(parent)) for _, at, parent in rows if parent not in hashes]
        if (position, fingerprint(entry_hash)) in starts:
            return True
        return entry_hash in self.bridges.cross(starts, held).held

    def pass_on_head(self, earlier: Iterable[bytes], entry_hash: bytes) -> None:
        """A new entry follows these across a bridge."""
        where = "WHERE space = ? AND author = ? AND hash = ?"
        for each in earlier:
            taken = self._db.row(f"DELETE FROM heads {where} RETURNING mine", *self._chain, each)
            if taken and taken[0]:
                self._db.rows(f"UPDATE heads SET mine = 1 {where}", *self._chain, entry_hash)

    def retrace(self) -> None:
        """Work out the heads and the holes afresh."""
        db, chain = self._db, self._chain
        positions, crossing = self.trace()
        for followed in crossing.held:
            positions.pop(followed, None)
        for (old,) in db.rows("SELECT hash FROM heads WHERE space = ? AND author = ?", *chain):
            if positions.pop(old, None) is None:
                db.rows("DELETE FROM heads WHERE (space, author, hash) = (?, ?, ?)", *chain, old)
        for head in positions.items():
            db.rows("INSERT INTO heads VALUES (?, ?, ?, ?, 0)", *chain, *head)
        tag = _tag(*chain)
        db.rows("DELETE FROM derived_holes WHERE id BETWEEN ? AND ?", tag, tag + b"\xff")
        holes = [(_hole_id(tag, hole), chain[0]) for hole in crossing.holes]
        if holes:
            db.sql.executemany("INSERT OR IGNORE INTO derived_holes VALUES (?, ?)", holes)

    def trace(self) -> tuple[dict[bytes, int], Crossing]:
        """The position of each entry that is no held one's parent, and what lies below them all."""
        rows = self._db.rows(f"SELECT hash, position, parent {_IN_CHAIN}", *self._chain)
        held, parents = {row[0] for row in rows}, {row[2] for row in rows}
        starts = [(at - 1, fingerprint(p)) for _, at, p in rows if p is not None and p not in held]
        childless = {entry_hash: at for entry_hash, at, _ in rows if entry_hash not in parents}
        return childless, self.bridges.cross(starts, self._held)

    def _held(self, position: int) -> tuple[int, Collection[bytes]]:
        highest = f"SELECT position {_IN_CHAIN} AND position <= ?3 ORDER BY position DESC LIMIT 1"
        query = f"SELECT position, hash {_IN_CHAIN} AND position = ({highest})"
        rows = self._db.rows(query, *self._chain, position)
        return rows[0][0] if rows else -1, [entry_hash for _, entry_hash in rows]


def bridged(
    db: Database, checkpoints: Checkpoints, space: str, author: bytes
) -> BridgedChain | None:
    bridges = checkpoints.of(space, author)
    return BridgedChain(db, space, author, bridges) if bridges else None


def holes(db: Database) -> list[tuple[str, bytes]]:
    """The space and id of each entry that only a void checkpoint excuses, parents first."""
    return db.rows("SELECT space, id FROM derived_holes ORDER BY id")


def is_hole(db: Database, hole_id: bytes) -> bool:
    return db.row("SELECT 1 FROM derived_holes WHERE id = ?", hole_id) is not None


def entry_for_hole(
    db: Database, checkpoints: Checkpoints, hole_id: bytes
) -> tuple[str, int] | None:
    """The space and number of the entry that would fill a peer's hole, if it is here."""
    position = int.from_bytes(hole_id[_TAG_BYTES:-FINGERPRINT_BYTES], signed=True)
    for chain in checkpoints.chains:
        if hole_id.startswith(_tag(*chain)):
            query = f"SELECT n, hash {_IN_CHAIN} AND position = ?3"
            for n, entry_hash in db.rows(query, *chain, position):
                if hole_id.endswith(fingerprint(entry_hash)):
                    return chain[0], n
    return None


def _tag(space: str, author: bytes) -> bytes:
    return sha256(b"crdt-memory/hole\0" + author + space.encode()).digest()[:_TAG_BYTES]


def _hole_id(tag: bytes, hole: ChainLink) -> bytes:
    return tag + hole.position.to_bytes(8) + hole.fingerprint
