"""Reading rows out of a damaged SQLite file, page by page, where SQLite itself would give up.

The layout is that of https://sqlite.org/fileformat2.html. A table is a b-tree whose leaves hold its
rows, so a leaf can be read without the header, the schema or the pages above it. Only the last
committed version of a page is read, and no page that the file lists as free: those may hold rows
that were deleted.
"""

import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import apsw

_MAGIC = b"SQLite format 3\0"
_HEADER_BYTES = 100
_PAGE_BYTES = 4096  # Every store is made with SQLite's default.
_PAGE_SIZES = [1 << n for n in range(9, 16)]
_INDEX_BRANCH, _TABLE_BRANCH, _INDEX_LEAF, _TABLE_LEAF = 2, 5, 10, 13
_INTEGER_BYTES = (0, 1, 2, 3, 4, 6, 8)
_WAL_HEADER_BYTES, _FRAME_HEADER_BYTES = 32, 24
_WAL_BYTE_ORDER = {b"\x37\x7f\x06\x82": "<", b"\x37\x7f\x06\x83": ">"}
_UNREADABLE = (IndexError, ValueError, struct.error)


class Row(NamedTuple):
    rowid: int | None  # None in a table that is WITHOUT ROWID.
    values: list[Any]


class Table(NamedTuple):
    rows: list[Row]
    whole: bool


class Pages:
    """`file` is None if it is missing. Neither file is changed."""

    def __init__(self, file: apsw.VFSFile | None, wal: Path) -> None:
        self._file = file
        stated = int.from_bytes(self._read(16, 2)) if self._read(0, 16) == _MAGIC else 0
        self._size = stated if stated in _PAGE_SIZES else _PAGE_BYTES
        self._newer, count = _committed(wal.read_bytes() if wal.exists() else b"", self._size)
        self.count = count or -(-(file.xFileSize() if file else 0) // self._size)

    def header_field(self, offset: int) -> int:
        """A four-byte field, or 0 if the header is damaged."""
        first = self._page(1)
        return int.from_bytes(first[offset : offset + 4]) if first.startswith(_MAGIC) else 0

    def leaf_rows(self) -> Iterator[Row]:
        """Every readable row of every table that has rowids, with no word of which table."""
        free = self._free()
        for number in range(1, self.count + 1):
            if number not in free and self._page(number)[_start(number)] == _TABLE_LEAF:
                yield from filter(None, self._parse(number)[0])

    def table(self, root: int) -> Table:
        rows = list(self.walk(root))
        return Table([row for row in rows if row], None not in rows)

    def walk(self, root: int) -> Iterator[Row | None]:
        """One table's rows, with None wherever some cannot be read."""
        todo, seen = [root], set()
        while todo:
            number = todo.pop()
            rows, children = ([None], []) if number in seen else self._parse(number)
            seen.add(number)
            yield from rows
            todo += reversed(children)

    def _read(self, offset: int, size: int) -> bytes:
        with suppress(apsw.IOError):  # A bad sector is a lost page.
            return self._file.xRead(size, offset) if self._file else b""
        return b""

    def _page(self, number: int) -> bytes:
        size = self._size
        if number < 1:
            return bytes(size)
        return self._newer.get(number) or self._read((number - 1) * size, size).ljust(size, b"\0")

    def _free(self) -> set[int]:
        free: set[int] = set()
        trunk = self.header_field(32)
        with suppress(struct.error):
            while trunk and trunk not in free:
                free.add(trunk)
                page = self._page(trunk)
                trunk, count = struct.unpack_from(">II", page)
                free.update(struct.unpack_from(f">{count}I", page, 8))
        return free

    def _parse(self, number: int) -> tuple[list[Row | None], list[int]]:
        """A page's rows, with None for what cannot be read, and the pages below it."""
        page, start = self._page(number), _start(number)
        kind, _, count = struct.unpack_from(">BHH", page, start)
        branch = kind in (_INDEX_BRANCH, _TABLE_BRANCH)
        pointers = start + (12 if branch else 8)
        if not (branch or kind in (_INDEX_LEAF, _TABLE_LEAF)) or pointers + 2 * count > len(page):
            return [None], []
        rows: list[Row | None] = []
        children = []
        for at in struct.unpack_from(f">{count}H", page, pointers):
            if branch:
                children.append(int.from_bytes(page[at : at + 4]))
            if kind != _TABLE_BRANCH:
                try:
                    rows.append(self._cell(page, at + 4 * branch, kind) if at > pointers else None)
                except _UNREADABLE:
                    rows.append(None)
        if branch:
            children.append(int.from_bytes(page[start + 8 : start + 12]))
        return rows, children

    def _cell(self, page: bytes, at: int, kind: int) -> Row:
        size = self._size
        length, at = _varint(page, at)
        rowid, at = _varint(page, at) if kind == _TABLE_LEAF else (None, at)
        most = size - 35 if kind == _TABLE_LEAF else (size - 12) * 64 // 255 - 23
        if length <= most:
            return Row(rowid, _record(page[at : at + length]))
        if length > self.count * size:
            raise ValueError("a row cannot be longer than its file")
        least = (size - 12) * 32 // 255 - 23
        local = least + (length - least) % (size - 4)
        local = local if local <= most else least
        record = bytearray(page[at : at + local])
        following = page[at + local : at + local + 4]
        while len(record) < length:
            if not any(overflow := self._page(int.from_bytes(following))):
                raise ValueError("the rest of the row is lost")
            following = overflow[:4]
            record += overflow[4:]
        return Row(rowid, _record(bytes(record[:length])))


def _start(number: int) -> int:
    return _HEADER_BYTES if number == 1 else 0


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for index in range(at, at + 8):
        value = value << 7 | data[index] & 0x7F
        if data[index] < 0x80:
            return value, index + 1
    value = value << 8 | data[at + 8]
    return value - (value >> 63 << 64), at + 9


def _record(data: bytes) -> list[Any]:
    body, at = _varint(data, 0)
    header_end = body
    values: list[Any] = []
    while at < header_end:
        kind, at = _varint(data, at)
        size = (kind - 12) // 2 if kind >= 12 else _INTEGER_BYTES[kind] if kind < 7 else 0
        field = data[body : (body := body + (8 if kind == 7 else size))]
        if kind >= 12:
            values.append(field.decode() if kind % 2 else field)
        elif kind == 7:
            values += struct.unpack(">d", field)
        elif kind in (8, 9):
            values.append(kind - 8)
        else:
            values.append(int.from_bytes(field, signed=True) if kind else None)
    if body != len(data) or not values:
        raise ValueError("the fields do not fill the row")
    return values


def _committed(wal: bytes, size: int) -> tuple[dict[int, bytes], int]:
    """The pages of a write-ahead log's whole transactions, and the file's page count after them."""
    pages: dict[int, bytes] = {}
    uncommitted: dict[int, bytes] = {}
    count, step = 0, _FRAME_HEADER_BYTES + size
    order = _WAL_BYTE_ORDER.get(wal[:4])
    if order is None or len(wal) < _WAL_HEADER_BYTES:
        return pages, count
    sums = _checksum(wal[:24], order, (0, 0))
    for at in range(_WAL_HEADER_BYTES, len(wal) - step + 1, step):
        number, count_after, salt, *stated = struct.unpack_from(">II8sII", wal, at)
        page = wal[at + _FRAME_HEADER_BYTES : at + step]
        sums = _checksum(wal[at : at + 8] + page, order, sums)
        if salt != wal[16:24] or sums != tuple(stated):
            break
        uncommitted[number] = page
        if count_after:
            pages |= uncommitted
            uncommitted, count = {}, count_after
    return pages, count


def _checksum(data: bytes, order: str, sums: tuple[int, int]) -> tuple[int, int]:
    first, second = sums
    for even, odd in struct.iter_unpack(f"{order}II", data):
        first = (first + even + second) & 0xFFFFFFFF
        second = (second + odd + first) & 0xFFFFFFFF
    return first, second
