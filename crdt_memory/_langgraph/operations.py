"""Carrying out one batch of LangGraph operations on a view."""

from collections.abc import Iterable, Sequence
from itertools import islice

from langgraph.store.base import (
    GetOp,
    Item,
    ListNamespacesOp,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
)

from crdt_memory._beliefs.lens import Lens
from crdt_memory._errors import Invalid
from crdt_memory._recall.usage import Usage
from crdt_memory._store import arguments
from crdt_memory._view import View

from . import items, matching
from .item_index import ItemIndex, indexed
from .items import ItemVersion, Namespace
from .recalling import recalled
from .similarity import Ranking, Similarity


class StoreBatch:
    """Call `read`, let the embedder answer the `rankings`, then call `finish`.

    Embedding can take seconds, so it happens between the two, while no lock is held.
    """

    def __init__(self, view: View, ops: Iterable[Op], similarity: Similarity | None) -> None:
        self._view = view
        self._ops = [_checked(op) for op in ops]
        self._fields = None if similarity is None else similarity.fields
        self._similarity = similarity
        self._results: list[Result] = [None] * len(self._ops)
        self._asked: dict[int, tuple[SearchOp, Ranking]] = {}
        self._shown: list[bytes] = []

    @property
    def rankings(self) -> list[Ranking]:
        return [ranking for _, ranking in self._asked.values()]

    def read(self) -> None:
        viewpoint = self._view._viewpoint
        if any(isinstance(op, ListNamespacesOp | SearchOp) for op in self._ops):
            with indexed(viewpoint) as held:
                self._get_all(held.lens)
                for index, op in enumerate(self._ops):
                    if isinstance(op, ListNamespacesOp):
                        self._results[index] = _namespaces(held, op)
                    elif isinstance(op, SearchOp):
                        self._results[index] = self._search(held, op, index)
        else:
            with viewpoint.read() as lens:
                self._get_all(lens)

    def finish(self) -> list[Result]:
        for index, (op, ranking) in self._asked.items():
            scores = self._scores(op, ranking)
            ranked = sorted(scores, key=scores.__getitem__, reverse=True)
            rest = (item for item in ranking.items if item not in scores)
            self._results[index] = self._page(op, [*ranked, *rest], scores)
            found = ranked[op.offset : op.offset + op.limit]
            self._view._viewpoint.replica.service(Usage).add(item.op.id for item in found)
        if self._shown:
            self._view._viewpoint.showed(self._shown)
        self._write()
        return self._results

    def _get_all(self, lens: Lens) -> None:
        for index, op in enumerate(self._ops):
            if isinstance(op, GetOp) and (
                live := items.versions(lens, items.note_key(op.namespace, op.key))
            ):
                self._shown.append(live[0].op.id)
                self._results[index] = Item(**live[0].item_fields())

    def _search(self, item_index: ItemIndex, op: SearchOp, index: int) -> list[SearchItem]:
        """The answer, unless there is a query: then `finish` gives it."""
        wanted = matching.checked_filter(op.filter)
        prefix = tuple(op.namespace_prefix)
        held = item_index.items(prefix)
        if not op.query:
            return self._page(op, (i for i in held if matching.passes(i.value, wanted)), {})
        every = list(held)
        if self._similarity is not None:
            self._similarity.keep_only(prefix, every)
        if candidates := [item for item in every if matching.passes(item.value, wanted)]:
            self._asked[index] = (op, Ranking(op.query, candidates))
        return []

    def _scores(self, op: SearchOp, ranking: Ranking) -> dict[ItemVersion, float]:
        if self._similarity is not None:
            return ranking.scores
        return recalled(self._view._viewpoint, ranking.query, ranking.items, op.offset + op.limit)

    def _page(
        self, op: SearchOp, found: Iterable[ItemVersion], scores: dict[ItemVersion, float]
    ) -> list[SearchItem]:
        page = list(islice(islice(found, op.offset, None), op.limit))
        self._shown += (item.op.id for item in page)
        return [SearchItem(**item.item_fields(), score=scores.get(item)) for item in page]

    def _write(self) -> None:
        last = {(tuple(op.namespace), op.key): op for op in self._ops if isinstance(op, PutOp)}
        if not last:
            return
        with self._view._viewpoint.write() as writer:
            # A microsecond apart, so that the items of one batch keep their order.
            for moment, op in enumerate(last.values(), writer.lens.when.now):
                if op.value is None:
                    items.delete(writer, op)
                else:
                    items.put(writer, op, self._fields, moment)


def _namespaces(item_index: ItemIndex, op: ListNamespacesOp) -> list[Namespace]:
    conditions = op.match_conditions or ()
    found = {
        namespace[: op.max_depth]
        for namespace in item_index.namespaces()
        if all(matching.meets(namespace, condition) for condition in conditions)
    }
    return sorted(found)[op.offset : op.offset + op.limit]


def _checked(op: Op) -> Op:
    if not isinstance(op, Op):
        raise Invalid(f"{op!r:.60} is not a store operation.\nhint: use GetOp, PutOp and the like.")
    if isinstance(op, GetOp | PutOp):
        _check_labels(op.namespace)
        arguments.text("key", op.key)
    else:
        arguments.whole("limit", op.limit, least=0)
        arguments.whole("offset", op.offset, least=0)
    if isinstance(op, SearchOp):
        _check_labels(op.namespace_prefix)
        arguments.text("query", op.query or "")
    elif isinstance(op, ListNamespacesOp):
        for condition in op.match_conditions or ():
            arguments.choice("match type", condition.match_type, ("prefix", "suffix"))
            _check_labels(condition.path)
        if op.max_depth is not None:
            arguments.whole("maximum depth", op.max_depth, least=0)
    return op


def _check_labels(namespace: Sequence[str]) -> None:
    if not isinstance(namespace, tuple | list):
        raise Invalid(
            f"A namespace is a tuple of labels, not {namespace!r:.60}.\n"
            'hint: a tuple of one needs its comma, as in ("users",).'
        )
    for label in namespace:
        arguments.text("namespace's label", label)
