"""A LangGraph store on a replica, so that a graph's long-term memory replicates."""

from collections.abc import Iterable, Mapping

try:
    from langgraph.store.base import BaseStore, IndexConfig, Op, Result, TTLConfig
except ImportError as error:
    raise ImportError(
        f"crdt_memory.langgraph needs LangGraph ({error}).\n"
        "hint: run `pip install 'crdt-memory[langgraph]'`."
    ) from None

from ._errors import Invalid
from ._langgraph.items import lifetime_seconds
from ._langgraph.operations import StoreBatch
from ._langgraph.similarity import Similarity
from ._live.loops import in_thread
from ._view import View

__all__ = ["CrdtStore"]


class CrdtStore(BaseStore):
    """Use it in place of `InMemoryStore`: `graph.compile(store=CrdtStore(memory))`.

    It reads and writes through `view`, which gives it a space, and a user if it has one. Of two
    concurrent puts to one key, every replica reads the same one.

    With `index`, a query ranks by that embedder as `InMemoryStore` does; without, by `recall`.
    `ttl` may set a `default_ttl` in minutes. Reading an item never extends its life.
    """

    supports_ttl = True

    def __init__(
        self, view: View, *, index: IndexConfig | None = None, ttl: TTLConfig | None = None
    ) -> None:
        if not isinstance(view, View):
            raise Invalid(
                f"{view!r:.60} is not a memory or a view.\n"
                "hint: pass Memory.open(path), or memory.view(user=...)."
            )
        if ttl is not None and not isinstance(ttl, Mapping):
            raise Invalid(
                f"`ttl` must be a dict, not {ttl!r:.60}.\nhint: {{'default_ttl': minutes}}."
            )
        if ttl and ttl.get("default_ttl") is not None:
            lifetime_seconds("default_ttl", ttl["default_ttl"])
        if ttl and ttl.get("refresh_on_read"):
            raise Invalid(
                "Reading cannot refresh an item's TTL: the reader would have to sign it as its "
                "own.\nhint: drop `refresh_on_read`, and put an item again to extend its life."
            )
        self.ttl_config = {**(ttl or {}), "refresh_on_read": False}
        self._view = view
        self._similarity = Similarity(index) if index else None

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """Reads see the store as it was before the batch. Its puts commit together, or none do."""
        batch = StoreBatch(self._view, ops, self._similarity)
        batch.read()
        if self._similarity is not None:
            for ranking in batch.rankings:
                self._similarity.score(ranking)
        return batch.finish()

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        """Like `batch`, off the event loop."""
        batch = StoreBatch(self._view, ops, self._similarity)
        await in_thread(batch.read)
        if self._similarity is not None:
            for ranking in batch.rankings:
                await self._similarity.ascore(ranking)
        return await in_thread(batch.finish)
