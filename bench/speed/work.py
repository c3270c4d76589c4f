"""The facts, queries and vectors that every store gets."""

import random
import string
from itertools import accumulate
from zlib import crc32

WIDTH = 384
BATCH = 500


def facts(count, seed=0):
    """(subject, predicate, value), with words as unevenly common as they are in prose."""
    words = _words()
    weights = list(accumulate(1 / rank for rank in range(10, len(words) + 10)))
    rng = random.Random(seed)
    for _ in range(count):
        value = " ".join(rng.choices(words, cum_weights=weights, k=8))
        yield f"customer-{rng.getrandbits(48):x}", rng.choice(words[:20]), value


def queries(known, count):
    rng = random.Random(1)
    return [" ".join(rng.sample(fact[2].split(), 4)) for fact in rng.sample(known, count)]


class Vectors:
    """Stands in for a model at no cost: a text always gets the same row of a random table."""

    def __init__(self):
        import numpy

        table = numpy.random.default_rng(0).standard_normal((8191, WIDTH), dtype="float32")
        self.rows = table / numpy.linalg.norm(table, axis=1, keepdims=True)
        self.lists = self.rows.tolist()

    def __call__(self, texts):
        return [self.lists[crc32(text.encode()) % len(self.lists)] for text in texts]


def _words():
    rng = random.Random(0)
    return ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(3, 9))) for _ in range(8000)]
