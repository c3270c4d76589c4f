"""Merging placed edits with pycrdt.

Yrs tells what a text says, but not which insert each character came from. So each board is merged
twice: once with its characters, and once with each of them swapped for a mark of its edit.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from pycrdt import Doc, Text

from .clients import ClientIds
from .placing import Anchor, Placed
from .updates import ROOT, Item, Range, encode_update

_FIRST_MARK = 0x10000  # There are 2**20 code points from here up, of two UTF-16 units each.
_SCANS_MAX = 50  # For more edits than this, one count of all marks beats a scan for each.


class Merger:
    """The order of a board's characters. If a call raises, the merger must be thrown away."""

    def __init__(self) -> None:
        self._ids = ClientIds()
        self._clients: dict[bytes, int] = {}
        self._inserts: dict[bytes, Placed] = {}
        self._marked: dict[str, Placed] = {}
        self._characters, self._marks = _LazyText(), _LazyText()
        self._last: Anchor = None
        self._knows_last = True

    def add(self, new: Sequence[Placed], cut: Sequence[Placed]) -> None:
        inserts = [edit for edit in new if edit.length]
        self._clients |= self._ids.assign((edit.depth, edit.id) for edit in inserts)
        for edit in inserts:
            self._inserts[edit.id] = edit
            mark = chr(_FIRST_MARK + len(self._marked))
            self._marked[mark] = edit
            self._insert(edit, mark)
            if edit.characters:
                # Only hidden text follows the last character, so an insert there ends the board.
                self._knows_last &= edit.anchor == self._last
                self._last = (edit.id, edit.length - 1)
        self._knows_last &= not cut
        for edit in cut:
            client = self._clients[edit.id]
            self._characters.delete(client, [(edit.units(a), edit.units(b)) for a, b in edit.cuts])
            self._marks.delete(client, [(2 * a, 2 * b) for a, b in edit.cuts])

    def text(self) -> str:
        return self._characters.read()

    def before(self, index: int) -> Anchor:
        """The character before this index of `text()`."""
        if not index:
            return None
        edit, (offset, _) = next(self.sources(index - 1, index))
        return edit.id, offset

    def last(self) -> Anchor:
        """The last character. Reading a Yjs text costs its length, which a run of appends skips."""
        if not self._knows_last:
            self._last, self._knows_last = self.before(len(self._marks.read())), True
        return self._last

    def runs(self, start: int, end: int) -> Iterator[tuple[Placed, int]]:
        """Which edits wrote `text()[start:end]`, in order, and how many characters in a row."""
        for mark, run in groupby(self._marks.read()[start:end]):
            yield self._marked[mark], len(list(run))

    def sources(self, start: int, end: int) -> Iterator[tuple[Placed, Range]]:
        """The edits that wrote `text()[start:end]`, each with the offsets into its own text."""
        marks = self._marks.read()
        inside = Counter(marks[start:end])
        earlier = Counter(marks[:start]) if len(inside) > _SCANS_MAX else None
        for mark, count in inside.items():
            skip = marks.count(mark, 0, start) if earlier is None else earlier[mark]
            edit = self._marked[mark]
            yield from ((edit, offsets) for offsets in edit.remaining(skip, count))

    def _insert(self, edit: Placed, mark: str) -> None:
        client, origin, mark_origin = self._clients[edit.id], None, None
        if edit.anchor is not None:
            name, offset = edit.anchor
            origin = (self._clients[name], self._inserts[name].units(offset + 1) - 1)
            mark_origin = (self._clients[name], 2 * offset + 1)
        # Hidden characters take no room, whatever length their edit claims.
        self._characters.insert(Item(client, origin, edit.characters or edit.length))
        self._marks.insert(
            Item(client, mark_origin, mark * len(edit.characters) or 2 * edit.length)
        )


class _LazyText:
    """A Yjs text that merges what it was given when it is next read."""

    def __init__(self) -> None:
        self._doc: Doc[Text] = Doc()
        self._text = self._doc.get(ROOT, type=Text)
        self._items: list[Item] = []
        self._deleted: dict[int, Sequence[Range]] = {}
        self._read = ""

    def insert(self, item: Item) -> None:
        self._items.append(item)

    def delete(self, client: int, ranges: Sequence[Range]) -> None:
        """`ranges` are all that is deleted of this client's insert, earlier deletes included."""
        self._deleted[client] = ranges

    def read(self) -> str:
        if self._items or self._deleted:
            with self._doc.transaction():
                self._doc.apply_update(encode_update(self._items, self._deleted))
                self._read = str(self._text)
            self._items, self._deleted = [], {}
        return self._read
