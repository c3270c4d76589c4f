import re
from zlib import crc32

import pytest

SYNONYMS = {"automobile": "car", "physician": "doctor"}


class Embedder:
    """A bag of words that knows two synonyms, and keeps a list of what it was asked."""

    def __init__(self, width=256, seed=0):
        self.width, self.seed, self.asked = width, seed, []

    def __call__(self, texts):
        self.asked += texts
        vectors = [[0.0] * self.width for _ in texts]
        for text, vector in zip(texts, vectors, strict=True):
            for word in re.findall(r"\w+", text.lower()):
                vector[(crc32(SYNONYMS.get(word, word).encode()) + self.seed) % self.width] += 1
        return vectors


@pytest.fixture
def embedder():
    """`embedder()` makes one; another `width` or `seed` makes a different model."""
    return Embedder
