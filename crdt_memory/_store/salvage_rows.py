"""Telling the log's rows, of either format, by their shape, among those of a damaged store."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from crdt_memory_integrity.entry import commit, hash_header, is_signed, op_id

from .entry_rows import ChainRow, EntryRow

_ENTRY_WIDTH = 1 + len(EntryRow._fields)
_OP_WIDTHS = (17, 18)  # In formats 1 and 2.


class FoundEntry(NamedTuple):
    n: int | None
    header: bytes
    signature: bytes
    commitments: bytes


class FoundOp(NamedTuple):
    id: bytes
    n: int | None
    space: str
    author: bytes
    time: int
    status: int
    payload: bytes | None  # Only if it hashes to the id.


class LogRows:
    """Give it every row first: format 2 needs a chain's row, or a spare copy, to read the rest."""

    def __init__(self) -> None:
        self._chains: defaultdict[object, dict[ChainRow, None]] = defaultdict(dict)
        self._hashes: dict[object, bytes] = {}  # Of entries, by number.

    def learn(self, rowid: int | None, values: list[Any]) -> None:
        match values:
            case [None, str(), bytes(), bytes(), bytes()]:
                self._chains[rowid][ChainRow(*values[1:])] = None
            case [None, *fields] if len(values) == _ENTRY_WIDTH:
                row = EntryRow(*fields)
                self._hashes[rowid] = row.hash
                if spare := row.spare_chain():
                    self._chains[row.chain][spare] = None

    def entry(self, rowid: int | None, values: list[Any]) -> FoundEntry | None:
        match values:
            case [None, _, _, _, _, _, bytes(header), bytes(signature), bytes(joined)]:
                return FoundEntry(rowid, header, signature, joined)
            case [None, *_, bytes(signature), bytes(joined)] if len(values) == _ENTRY_WIDTH:
                row = EntryRow(*values[1:])
                parent = self._hashes.get(row.parent, row.parent)
                headers = [row.header(chain, parent) for chain in self._chains[row.chain]]
                for header in headers:
                    if hash_header(header) == row.hash:
                        return FoundEntry(rowid, header, signature, joined)
                for header in headers:  # The hash may be what is damaged.
                    if is_signed(header, signature):
                        return FoundEntry(rowid, header, signature, joined)
        return None

    def op(self, rowid: int | None, values: list[Any]) -> FoundOp | None:
        match values:
            case [None, bytes(id_), _, str(space), by, int(time), int(status), *_, payload]:
                authors = list(self._authors(by)) if len(values) in _OP_WIDTHS else []
                for author in authors if type(payload) is bytes else ():
                    if op_id(author, space, commit(payload)) == id_:
                        return FoundOp(id_, rowid, space, author, time, status, payload)
                if authors:
                    return FoundOp(id_, rowid, space, authors[0], time, status, None)
        return None

    def _authors(self, key_or_chain: object) -> Iterator[bytes]:
        if type(key_or_chain) is bytes:
            yield key_or_chain
        else:
            yield from (chain.author for chain in self._chains[key_or_chain])
