"""The order of the turns in each thread of an index. A saved thread is read when it is needed."""

from bisect import insort
from collections.abc import Callable, Set
from hashlib import blake2b

from .passage import Passage, Run
from .saved import Groups, Saved


class Threads:
    def __init__(self, saved: Saved, dropped: Set[int], read: Callable[[int], Passage]) -> None:
        """`dropped` are the saved rows that the index has lost. `read` gives a row's passage."""
        self._saved = Groups(*saved.get("threads", ()))
        self._dropped, self._read = dropped, read
        self._runs: dict[str, Run] = {}
        self._thread_of: dict[int, str] = {}  # For each row of those runs.
        self._waiting: dict[str, list[Passage]] = {}  # The threads to sort, and their new turns.
        self._shrunk: set[str] = set()
        self._unsaved: set[str] = set()

    def run(self, thread: str) -> Run:
        if thread not in self._runs:
            self._runs[thread] = run = Run(self._saved_rows(thread))
            self._thread_of.update(dict.fromkeys(run.rows, thread))
        return self._runs[thread]

    def rows(self, thread: str) -> list[int]:
        """For a name that no passage need have."""
        return self._runs[thread].rows if thread in self._runs else self._saved_rows(thread)

    def add(self, passage: Passage, thread: str) -> None:
        self._waiting.setdefault(thread, []).append(passage)

    def remove(self, row: int) -> None:
        if (thread := self._thread_of.pop(row, None)) is not None:
            self._waiting.setdefault(thread, [])
            self._shrunk.add(thread)

    def sort(self, is_held: Callable[[Passage], bool]) -> None:
        """Take in what was added and removed."""
        while self._waiting:
            thread, new = self._waiting.popitem()
            run, new = self.run(thread), sorted(filter(is_held, new), key=_order)
            if thread in self._shrunk:
                self._shrunk.remove(thread)
                run.reset(list(filter(self._thread_of.__contains__, run.rows)))
            if run.rows and new and _order(new[0]) < self._order_of(run.rows[-1]):
                for passage in new:
                    insort(run.rows, passage.row, key=self._order_of)
                run.reset(run.rows)
            else:
                for passage in new:
                    run.append(passage.row)
            self._thread_of.update((passage.row, thread) for passage in new)
            self._unsaved.add(thread)
            if not run.rows:
                del self._runs[thread]
                self._unsaved.remove(thread)

    def save(self) -> Saved:
        runs = {_key(thread): self._runs[thread].rows for thread in self._unsaved}
        self._saved = self._saved.changed(set(self._dropped).union(*runs.values()), runs)
        self._unsaved.clear()
        return {"threads": self._saved}

    def _saved_rows(self, thread: str) -> list[int]:
        return [row for row in self._saved.get(_key(thread)) if row not in self._dropped]

    def _order_of(self, row: int) -> tuple[float, float, bytes, int]:
        return _order(self._read(row))


def _key(thread: str) -> int:
    return int.from_bytes(blake2b(thread.encode(), digest_size=8).digest())


def _order(passage: Passage) -> tuple[float, float, bytes, int]:
    # Turns of one batch tie on both times, and every replica stores them in their author's order.
    return passage.when, passage.written, passage.author, passage.row
