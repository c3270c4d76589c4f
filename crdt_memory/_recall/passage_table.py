"""Which rows an index holds, and the little that choosing among them needs to know of each.

The rows that it held when it was last saved are in arrays. Those added or dropped since are kept
beside them, until the next save.
"""

from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain, compress, count, filterfalse, repeat
from typing import Any, NamedTuple

from .passage import Age, Passage, age_of
from .saved import Saved, compact

_SEARCHED_SHARE = 6  # For a sixth of the rows or more, a dict of all is quicker than searching.


class _Columns(NamedTuple):
    rows: Sequence[int] = ()  # Rising.
    chars: Sequence[int] = ()
    when: Sequence[float] = ()
    ties: Sequence[int] = ()  # See `Age`.
    speakers: Sequence[int] = ()  # Places in a list of names.


class PassageTable:
    def __init__(self, saved: Saved) -> None:
        self._columns = _Columns(*saved.get("columns", ()))
        self._names: list[str | None] = saved.get("speaker names", [])
        self._added: dict[int, Passage] = {}
        # A column by row, for all rows, once so much has been asked of it that this pays off.
        self._whole: dict[str, dict[int, Any]] = {} if saved else {"chars": {}}
        self._asked: Counter[str] = Counter()
        self.dropped: set[int] = set()  # Of the saved rows. One may have been added again.

    def __len__(self) -> int:
        return len(self._columns.rows) - len(self.dropped) + len(self._added)

    def __iter__(self) -> Iterator[int]:
        return chain(filterfalse(self.dropped.__contains__, self._columns.rows), self._added)

    def __contains__(self, row: int) -> bool:
        if "chars" in self._whole:
            return row in self._whole["chars"]
        return row in self._added or bool(self._places([row]))

    def add(self, passage: Passage) -> None:
        self._added[passage.row] = passage
        for column, values in self._whole.items():
            values[passage.row] = getattr(passage, column)

    def remove(self, row: int) -> tuple[int, str | None]:
        """Returns its length and its speaker."""
        for values in self._whole.values():
            del values[row]
        if passage := self._added.pop(row, None):
            return passage.chars, passage.speaker
        at = self._places([row])[row]
        self.dropped.add(row)
        return self._columns.chars[at], self._names[self._columns.speakers[at]]

    def lengths(self, rows: Collection[int]) -> Mapping[int, int]:
        """Of those of these rows that it holds, and perhaps of others that it does."""
        return self._values("chars", rows)

    def times(self, rows: Collection[int] | None) -> Mapping[int, float]:
        """When each happened, likewise. With no rows given, each of all."""
        return self._values("when", rows)

    def ages(self, rows: Collection[int]) -> dict[int, Age]:
        when, ties = self._columns.when, self._columns.ties
        found = {row: (when[at], ties[at], row) for row, at in self._places(rows).items()}
        return found | {passage.row: age_of(passage) for passage in self._added_among(rows)}

    def save(self) -> Saved:
        """Move all rows into the arrays."""
        kept = [row not in self.dropped for row in self._columns.rows]
        columns: list[list[Any]] = [list(compress(column, kept)) for column in self._columns]
        rows, chars, when, ties, speakers = columns
        speakers[:] = map(self._names.__getitem__, speakers)
        for row, passage in self._added.items():
            rows.append(row)
            chars.append(passage.chars)
            when.append(passage.when)
            ties.append(age_of(passage)[1])
            speakers.append(passage.speaker)
        codes = {name: code for code, name in enumerate(dict.fromkeys(speakers))}
        speakers[:] = map(codes.__getitem__, speakers)
        order = sorted(range(len(rows)), key=rows.__getitem__)
        rows, chars, when, ties, speakers = (list(map(each.__getitem__, order)) for each in columns)
        self._columns = _Columns(
            compact(rows), compact(chars), array("d", when), compact(ties), compact(speakers)
        )
        self._names, self._added = list(codes), {}
        self.dropped.clear()
        return {"columns": self._columns, "speaker names": self._names}

    def _values(self, column: str, rows: Collection[int] | None) -> Mapping[int, Any]:
        if column in self._whole:
            return self._whole[column]
        saved = getattr(self._columns, column)
        self._asked[column] += len(self if rows is None else rows)
        if rows is not None and _SEARCHED_SHARE * self._asked[column] <= len(self):
            found = {row: saved[at] for row, at in self._places(rows).items()}
            return found | {each.row: getattr(each, column) for each in self._added_among(rows)}
        whole = dict(zip(self._columns.rows, saved, strict=True))
        for row in self.dropped:
            del whole[row]
        whole.update((row, getattr(each, column)) for row, each in self._added.items())
        self._whole[column] = whole
        return whole

    def _places(self, rows: Collection[int]) -> dict[int, int]:
        """Where in the arrays these rows are, if they are there and still held."""
        saved, dropped = self._columns.rows, self.dropped
        if not saved:
            return {}
        if _SEARCHED_SHARE * len(rows) > len(saved):
            every = dict(zip(saved, count()))
            return {row: every[row] for row in rows if row in every and row not in dropped}
        places = map(bisect_left, repeat(saved), rows, repeat(0), repeat(len(saved) - 1))
        found = zip(rows, places, strict=True)
        return {row: at for row, at in found if saved[at] == row and row not in dropped}

    def _added_among(self, rows: Collection[int]) -> Iterator[Passage]:
        return filter(None, map(self._added.get, rows if self._added else ()))
