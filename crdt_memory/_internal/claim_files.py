"""Reading a file of claims without importing it into a replica."""

from crdt_memory._files.reading import read_claims
from crdt_memory._files.rows import ClaimRow

__all__ = ["ClaimRow", "read_claims"]
