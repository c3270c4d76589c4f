"""Vectors: a local cache, filled when a reader needs it, so that no write or sync waits on a model.

Importing this module needs numpy.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import accumulate, chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._errors import CrdtMemoryError, Invalid
from crdt_memory._store.queries import recall as queries
from crdt_memory._store.records import Progress
from crdt_memory._store.replica import Replica
from crdt_memory._store.text import passages

from .embedder_limits import calls, pieces
from .indexing import read_indexed
from .matrix import Matrix, Vectors
from .passage import Passage
from .passage_index import PassageIndex

_BATCH = 128
_ROWS_PER_READ = 1024
_BAR_FROM = 200
_PROBES = 3
_SAME_MODEL_COSINE = 0.995


def embed(embedder: Callable[[list[str]], Any], texts: list[str]) -> Vectors:
    """Unit vectors for the texts. Raises `Invalid` if the embedder does not give them.

    A claim's value or a query may be longer than an embedder takes: it gets the mean of its pieces.
    """
    cut = [pieces(text) for text in texts]
    asked = dict(enumerate(chain.from_iterable(cut)))
    vectors = np.concatenate([_ask(embedder, list(call.values())) for call in calls(asked)])
    if len(asked) == len(texts):
        return vectors
    starts = list(accumulate(map(len, cut[:-1]), initial=0))
    return _unit(np.add.reduceat(vectors, starts))


def _ask(embedder: Callable[[list[str]], Any], texts: list[str]) -> Vectors:
    try:
        answer = embedder(texts)
        vectors = np.array(answer if isinstance(answer, np.ndarray) else list(answer), np.float32)
    except CrdtMemoryError:
        raise
    except Exception as error:
        raise Invalid(
            f"The embedder failed: {error!r:.200}. Nothing is lost.\n"
            "hint: it must take a list of texts and return one vector for each."
        ) from error
    shaped = vectors.ndim == 2 and len(vectors) == len(texts) and vectors.size
    if not shaped or not np.isfinite(vectors).all():
        raise Invalid(
            f"For {len(texts)} texts, the embedder returned shape {vectors.shape}"
            f"{', with NaN or infinity' if shaped else ''}.\n"
            "hint: it must return one vector of finite numbers for each text."
        )
    return _unit(vectors)


def _unit(vectors: Vectors) -> Vectors:
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)
    return vectors


class Embeddings:
    """Get it from `replica.service`. It makes vectors, stores them, and puts them in indexes.

    A recall stores them only if no writer is in the way. Until then they wait in memory.
    """

    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._embedding = threading.Lock()  # Taken before any other lock, never inside one.
        self._model: int | None = None  # Which stored vectors are this embedder's.
        self._drop_others = False
        self._lock = replica.db.new_lock()  # For `_unsaved`. Nothing else is taken inside it.
        self._unsaved: dict[tuple[bytes, int], bytes] = {}

    def fill(
        self,
        viewpoint: Viewpoint,
        *,
        at: int | None = None,
        progress: Progress | None = None,
        must_save: bool = False,
    ) -> int:
        """Make a vector for each of this view's passages that has none. Returns how many.

        The embedder runs outside any transaction, and each batch is saved as it is done.
        """
        if self._model is None:
            with read_indexed(viewpoint, at) as (_, indexes):
                if not any(indexes):
                    return 0
            with self._embedding:
                if self._model is None:
                    self._model = self._recognise_model()
        with read_indexed(viewpoint, at) as (_, indexes):
            self.load_stored(indexes)
            wanted = [passage for index in indexes for passage in index.passages(index.unembedded)]
        embedded = 0
        with _bar(progress, len(wanted)) as advance:
            for start in range(0, len(wanted), _BATCH):
                batch = wanted[start : start + _BATCH]
                with self._embedding:
                    embedded += self._make(batch)
                self.save_if_free()
                advance(start + len(batch))
        if must_save:
            self._save()
        return embedded

    def load_stored(self, indexes: Sequence[PassageIndex]) -> None:
        """Give the indexes the vectors that have been made. Call it inside `read_indexed`."""
        for index in indexes if self._model is not None else ():
            wanted = list(index.unembedded)
            for start in range(0, len(wanted), _ROWS_PER_READ):
                _put(index, self._saved(wanted[start : start + _ROWS_PER_READ]))
            if self._unsaved:
                _put(index, self._waiting(index.passages(index.unembedded)))
            if wanted and not index.unembedded:
                index.unembedded.clear()  # An emptied dict keeps its size, and is as slow to read.

    def close(self) -> None:
        self.save_if_free()

    def _saved(self, rows: list[int]) -> dict[int, bytes]:
        assert self._model is not None
        with self._replica.db.read():
            return queries.vectors(self._replica.db, self._model, rows)

    def _waiting(self, wanted: list[Passage]) -> dict[int, bytes]:
        with self._lock:
            return {p.row: blob for p in wanted if (blob := self._unsaved.get((p.id, p.part)))}

    def _make(self, wanted: list[Passage]) -> int:
        replica = self._replica
        stored = self._waiting(wanted) | self._saved([passage.row for passage in wanted])
        missing = [passage for passage in wanted if passage.row not in stored]
        with replica.db.read():
            ops = replica.unjudged.numbered(sorted({p.n for p in missing}))
        split = {op.id: passages(op) for op in ops if op.body}
        texts = {(p.id, p.part): split[p.id][p.part] for p in missing if p.id in split}
        if distinct := list(dict.fromkeys(texts.values())):
            halves = embed(replica.embedder, distinct).astype("<f2")
            made = dict(zip(distinct, map(np.ndarray.tobytes, halves), strict=True))
            with self._lock:
                self._unsaved.update({key: made[text] for key, text in texts.items()})
        return len(texts)

    def save_if_free(self) -> None:
        if self._unsaved:
            with suppress(CrdtMemoryError), self._replica.db.patience(0):
                self._save()

    def _save(self) -> None:
        db = self._replica.db
        if not self._unsaved or self._model is None:
            return
        with db.write():
            with self._lock:
                made = dict(self._unsaved)
            queries.add_vectors(db, self._model, made, drop_others=self._drop_others)
        self._drop_others = False
        with self._lock:
            self._unsaved = {key: blob for key, blob in self._unsaved.items() if key not in made}

    def _recognise_model(self) -> int:
        """The number that this embedder's vectors are stored under. Any other's are dropped.

        A function has no name to trust, so it is known by what it makes of a few stored passages.
        """
        replica = self._replica
        with replica.db.read():
            rows = queries.latest_vectors(replica.db, _PROBES)
            ops = {op.n: op for op in replica.unjudged.numbered([row[0] for row in rows])}
        if probes := [row for row in rows if row[2] == rows[0][2]]:
            fresh = embed(replica.embedder, [passages(ops[n])[part] for n, part, *_ in probes])
            if all(map(_alike, fresh, (np.frombuffer(row[3], "<f2") for row in probes))):
                return probes[0][2]
            self._drop_others = True
        return int.from_bytes(replica.world.random(7))


def _put(index: PassageIndex, blobs: dict[int, bytes]) -> None:
    if blobs:
        vectors = np.frombuffer(b"".join(blobs.values()), "<f2").reshape(len(blobs), -1)
        index.matrix = index.matrix or Matrix(vectors.shape[1])
        index.matrix.add(list(blobs), vectors)
        unembedded = index.unembedded
        for row in blobs:
            del unembedded[row]


def _alike(one: Vectors, other: NDArray[Any]) -> bool:
    distance_max = 2 * (1 - _SAME_MODEL_COSINE)
    return one.shape == other.shape and float(np.sum((one - other) ** 2)) <= distance_max


@contextmanager
def _bar(progress: Progress | None, total: int) -> Iterator[Callable[[int], None]]:
    """Reports to `progress`, or else to a bar, if a person is watching a long job."""
    if progress is not None or total < _BAR_FROM or not (sys.stderr and sys.stderr.isatty()):
        yield lambda done: progress(done, total) if progress else None
        return
    from rich.console import Console
    from rich.progress import Progress as Bar

    with Bar(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Embedding", total=total)
        yield lambda done: bar.update(task, completed=done)
