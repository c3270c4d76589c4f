"""Versions and deltas: the same entries that gossip carries, as bytes for any other channel."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

import msgpack

from crdt_memory._errors import Denied, Invalid
from crdt_memory_integrity import limits, shapes
from crdt_memory_integrity.entry import decode_entry
from crdt_memory_integrity.names import CONTROL, PRIVATE
from crdt_memory_integrity.refusal import Reason, Refused
from crdt_memory_integrity.shapes import HASH_BYTES

from . import bridged
from .columns import among
from .queries.replication import hashes_at
from .records import ApplyReport, Progress, Refusal
from .replica import Replica

_DELTA = b"crdt-memory delta 1\n"
_VERSION = b"crdt-memory version 1\n"
_LENGTH_BYTES = 4
_COMMIT_BYTES = 1 << 20
_GAPS_MAX = 1000


class Version(NamedTuple):
    """What a replica holds."""

    held: dict[str, dict[bytes, list[bytes]]]  # By space and author: heads, and some ancestors.
    incomplete: list[bytes]  # Entries of which it lacks a body, and the ids of holes.


def encode_version(replica: Replica) -> bytes:
    db, log = replica.db, replica.log
    held: dict[str, dict[bytes, list[bytes]]] = {}
    with db.read():
        for space in sorted(set(log.spaces()) - {PRIVATE}):
            for author, position, _ in log.heads(space):
                # A sender that lacks the head can still find a recent entry that both hold.
                steps = [position - (1 << n) + 1 for n in range((position + 1).bit_length())]
                found = hashes_at(db, (space, author), steps)[::-1]
                held.setdefault(space, {}).setdefault(author, []).extend(found)
        incomplete = db.rows(
            "SELECT hash FROM entries WHERE n IN (SELECT entry FROM ops INDEXED BY ops_missing"
            " WHERE status = 4 AND space != ?) LIMIT ?",
            *(PRIVATE, _GAPS_MAX),
        )
        incomplete += [hole[1:] for hole in bridged.holes(db)[:_GAPS_MAX]]
    return _VERSION + bytes(msgpack.packb([replica.fleet, held, [h for (h,) in incomplete]]))


def decode_version(replica: Replica, raw: object) -> Version:
    def hashes(value: Any) -> bool:
        return type(value) is list and all(map(shapes.digest, value))

    def chains(value: Any) -> bool:
        return type(value) is dict and all(map(hashes, value.values()))

    try:
        if not isinstance(raw, bytes) or not raw.startswith(_VERSION):
            raise ValueError
        fleet, held, incomplete = msgpack.unpackb(raw[len(_VERSION) :])
        if not (type(held) is dict and all(map(chains, held.values())) and hashes(incomplete)):
            raise ValueError
    except (ValueError, TypeError, msgpack.UnpackException):
        raise Invalid("That is not a version.\nhint: pass the bytes from `version()`.") from None
    if fleet != replica.fleet:
        raise Invalid("That version is of another fleet.\nhint: only one fleet's agents can sync.")
    return Version(held, incomplete)


def missing_entries(replica: Replica, since: Version, spaces: Sequence[str]) -> list[int]:
    """Numbers of the entries that `since` may lack: control first, and parents first."""
    db, log = replica.db, replica.log
    ordered: list[int] = []
    checkpoints = replica.authority().checkpoints()
    holes = [bridged.entry_for_hole(db, checkpoints, each) for each in since.incomplete]
    for space in (CONTROL, *spaces):
        numbers = {hole[1] for hole in holes if hole and hole[0] == space}
        heads: dict[bytes, int] = {}
        for head in log.heads(space):
            heads[head.author] = heads.get(head.author, 0) + 1
        for author, count in heads.items():
            theirs = since.held.get(space, {}).get(author, [])
            if count > 1:
                ancestry = log.ancestry(space, author, checkpoints)
                shared = ancestry.reachable(theirs)
                numbers.update(n for h, (n, _) in ancestry.entries.items() if h not in shared)
                continue
            rows = db.rows(
                "SELECT n FROM entries WHERE space = ?1 AND author = ?2 AND position > (SELECT"
                " ifnull(max(position), -1) FROM entries WHERE +space = ?1 AND +author = ?2"
                " AND hash IN carray(?3))",
                *(space, author, among(theirs or [b"-"])),
            )
            numbers.update(n for (n,) in rows)
        if since.incomplete:
            query = "SELECT n FROM entries WHERE +space = ? AND hash IN carray(?)"
            numbers.update(n for (n,) in db.rows(query, space, among(since.incomplete)))
        ordered += sorted(numbers)
    return ordered


def encode_delta(replica: Replica, since: Version, spaces: Sequence[str]) -> bytes:
    parts = [_DELTA]
    with replica.db.read():
        for n in missing_entries(replica, since, spaces):
            raw = replica.log.entry(n).encode_within_limit()
            parts += [len(raw).to_bytes(_LENGTH_BYTES), raw]
    body = b"".join(parts)
    return body + sha256(body).digest()


def apply_delta(replica: Replica, delta: bytes, progress: Progress | None = None) -> ApplyReport:
    """Take every entry that verifies. The checksum only reports damage: signatures decide."""
    if not delta.startswith(_DELTA):
        if delta.startswith(_DELTA[:-2]) and delta[len(_DELTA) - 2 :][:1].isdigit():
            return _refusal(
                Reason.NEWER_FORMAT, "the delta is of another format; upgrade crdt-memory"
            )
        return _refusal(Reason.MALFORMED, "this is not a delta, or its first line is damaged")
    body = memoryview(delta)[:-HASH_BYTES]
    report = ApplyReport()
    if sha256(body).digest() != delta[-HASH_BYTES:]:
        report += _refusal(Reason.MALFORMED, "the delta was changed or cut: its checksum is wrong")
    for raws, done in _split(body):
        report += replica.ingest(raws)
        if progress:
            progress(done, len(body))
    return report


def join_by_delta(where: Path, delta: bytes, durable: bool) -> Replica:
    """Open a replica for a key that an admin admitted before making the delta."""
    replica = Replica.open(where, fleet=fleet_of_delta(delta), durable=durable)
    report = apply_delta(replica, delta)
    if replica.key.public not in replica.control().names:
        replica.close()
        cause = f" ({report.refused[0]})" if report.refused else ""
        raise Denied(
            f"The delta does not admit this agent{cause}.\n"
            f"hint: an admin must admit the key {replica.key.public.hex()}, then make a new delta."
        )
    return replica


def fleet_of_delta(delta: bytes) -> bytes:
    """The fleet of a delta's first entry."""
    if delta.startswith(_DELTA):
        for raws, _ in _split(memoryview(delta)[:-HASH_BYTES]):
            with suppress(Refused):
                return decode_entry(raws[0], None).header.fleet
    raise Invalid(
        "That is not a delta, or it is damaged.\nhint: make one with `crdt-memory delta`."
    )


def _split(body: memoryview) -> Iterator[tuple[list[bytes], int]]:
    at, start = len(_DELTA), 0
    raws: list[bytes] = []
    while at < len(body):
        size = int.from_bytes(body[at : at + _LENGTH_BYTES])
        at += _LENGTH_BYTES
        # One byte over the limit is enough for it to be refused as too large.
        raws.append(bytes(body[at : at + min(size, limits.ENTRY_BYTES_MAX + 1)]))
        at += size
        if size == 0:  # No entry is empty, so what follows cannot be framed either.
            break
        if at - start >= _COMMIT_BYTES:
            yield raws, min(at, len(body))
            raws, start = [], at
    if raws:
        yield raws, len(body)


def _refusal(reason: Reason, detail: str) -> ApplyReport:
    return ApplyReport(refused=(Refusal(reason.value, detail),))
