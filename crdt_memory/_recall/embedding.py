"""Vectors: a local cache, filled when a reader needs it, so that no write or sync waits on a model.

Importing this module needs numpy.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._errors import CrdtMemoryError, Invalid
from crdt_memory._store.columns import among
from crdt_memory._store.records import Progress
from crdt_memory._store.replica import Replica
from crdt_memory._store.text import passages

from .library import Library
from .shelf import Passage, Shelf
from .vectors import Matrix, Vectors

_BATCH = 128
_BAR_FROM = 200
_PROBES = 3
_SAME_MODEL_COSINE = 0.995
_SCHEMA = """
CREATE TABLE IF NOT EXISTS local_vectors (
    op INTEGER NOT NULL, part INTEGER NOT NULL, model INTEGER NOT NULL, vector BLOB NOT NULL,
    UNIQUE (op, part, model)
)
"""


def embed(embedder: Callable[[list[str]], Any], texts: list[str]) -> Vectors:
    """Unit vectors for the texts. Raises `Invalid` if the embedder does not give them."""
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
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)
    return vectors


def fill(viewpoint: Viewpoint, progress: Progress | None = None) -> int:
    """Give every passage on this view's shelves its vector. Returns how many were embedded.

    The embedder runs outside any transaction, and each batch is saved as it is done.
    """
    replica = viewpoint.replica
    library = replica.service(Library)
    embedded = 0
    with library.embedding:
        with viewpoint.read() as lens:
            gaps = [(s, _filled(s), len(s.arrivals)) for s in library.shelves(lens)]
        total, done = sum(end - start for _, start, end in gaps), 0
        if total and library.model is None:
            library.model = _recognise_model(replica)
        with _bar(progress, total) as advance:
            for shelf, start, end in gaps:
                for at in range(start, end, _BATCH):
                    batch = shelf.arrivals[at : min(at + _BATCH, end)]
                    found, fresh = _vectors_of(replica, library.model, [p for p in batch if p])
                    with replica.db.lock:
                        _append(shelf, found, at + len(batch))
                    embedded, done = embedded + fresh, done + len(batch)
                    advance(done, embedded)
    return embedded


def _filled(shelf: Shelf) -> int:
    return 0 if shelf.matrix is None else shelf.matrix.size


def _append(shelf: Shelf, found: dict[Passage, Vectors], until: int) -> None:
    """Extend the shelf's matrix to `until` rows. Those of erased passages are NaN."""
    if shelf.matrix is None:
        if not found:  # There is no width to go by yet.
            return
        shelf.matrix = Matrix(len(next(iter(found.values()))))
    matrix = shelf.matrix
    rows = np.full((until - matrix.size, matrix.width), np.nan, np.float32)
    for passage, vector in found.items():
        matrix.check(vector)
        if shelf.arrivals[passage.slot] is passage:
            rows[passage.slot - matrix.size] = vector
    matrix.extend(rows)


def _vectors_of(
    replica: Replica, model: int | None, wanted: list[Passage]
) -> tuple[dict[Passage, Vectors], int]:
    """Stored vectors, and new ones where none is stored; and how many are new."""
    db = replica.db
    if not wanted:
        return {}, 0
    with db.read():
        query = "SELECT op, part, vector FROM local_vectors WHERE op IN carray(?) AND model = ?"
        rows = db.rows(query, among({p.n for p in wanted}), model)
        stored = {(n, part): vector for n, part, vector in rows}
        missing = [p for p in wanted if (p.n, p.part) not in stored]
        ops = replica.unjudged.numbered(sorted({p.n for p in missing}))
    split = {op.id: passages(op) for op in ops if op.body}
    texts = {p: split[p.id][p.part] for p in missing if p.id in split}
    if distinct := list(dict.fromkeys(texts.values())):
        halves = embed(replica.embedder, distinct).astype("<f2")
        made = dict(zip(distinct, map(np.ndarray.tobytes, halves), strict=True))
        stored.update({(p.n, p.part): made[text] for p, text in texts.items()})
        with db.write():  # An op may have been erased while the model ran.
            db.sql.executemany(
                "INSERT OR IGNORE INTO local_vectors"
                " SELECT n, ?, ?, ? FROM ops WHERE id = ? AND payload NOT NULL",
                [(p.part, model, made[text], p.id) for p, text in texts.items()],
            )
    blobs = {p: stored.get((p.n, p.part)) for p in wanted}
    return {p: np.frombuffer(blob, "<f2") for p, blob in blobs.items() if blob}, len(texts)


def _recognise_model(replica: Replica) -> int:
    """The number that this embedder's vectors are stored under. Any other's are dropped.

    A function has no name to trust, so it is known by what it makes of a few stored passages.
    """
    db = replica.db
    with db.write():
        db.rows(_SCHEMA)
        query = "SELECT op, part, model, vector FROM local_vectors ORDER BY rowid DESC LIMIT ?"
        rows = db.rows(query, _PROBES)
        ops = {op.n: op for op in replica.unjudged.numbered([row[0] for row in rows])}
    probes = [row for row in rows if row[2] == rows[0][2]]
    if probes:
        fresh = embed(replica.embedder, [passages(ops[n])[part] for n, part, *_ in probes])
        stored = (np.frombuffer(row[3], "<f2") for row in probes)
        if all(map(_alike, fresh, stored)):
            return int(probes[0][2])
        with db.write():
            db.rows("DELETE FROM local_vectors")
    return int.from_bytes(replica.world.random(7))


def _alike(one: Vectors, other: NDArray[Any]) -> bool:
    distance_max = 2 * (1 - _SAME_MODEL_COSINE)
    return one.shape == other.shape and float(np.sum((one - other) ** 2)) <= distance_max


@contextmanager
def _bar(progress: Progress | None, total: int) -> Iterator[Callable[[int, int], None]]:
    """Reports to `progress`, or else to a bar, if a person is watching a long job."""
    if progress is not None or total < _BAR_FROM or not (sys.stderr and sys.stderr.isatty()):
        yield lambda done, embedded: progress(done, total) if progress else None
        return
    from rich.console import Console
    from rich.progress import Progress as Bar

    with Bar(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Embedding", total=total, visible=False)
        yield lambda done, embedded: bar.update(task, completed=done, visible=embedded > 0)
