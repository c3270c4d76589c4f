"""`check_action`: where each identifier in a tool call came from."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from crdt_memory._beliefs.lens import Lens
from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._beliefs.wording import statement
from crdt_memory._errors import LimitExceeded
from crdt_memory._model.op import Op, is_summary
from crdt_memory._model.replacement.tombstones import is_extracted
from crdt_memory._model.walk import walk_ops
from crdt_memory._store import arguments, text_index
from crdt_memory._store.queries.guard import ids_in_scopes
from crdt_memory._store.text import PASSAGES_MAX, fold
from crdt_memory_integrity import origins

from .identifiers import Source, in_arguments
from .records import ActionCheck

IDENTIFIERS_MAX = 1000


def check_action(viewpoint: Viewpoint, call: Any, request: object) -> ActionCheck:
    asked = Source(arguments.text("request", request))
    paths: dict[str, str] = {}
    for identifier, path in in_arguments(call):
        paths.setdefault(arguments.text("argument", identifier), path)
        if len(paths) > IDENTIFIERS_MAX:
            raise LimitExceeded(
                f"The arguments hold over {IDENTIFIERS_MAX:,} identifiers.\n"
                "hint: check them in parts, or leave out a document that the call only carries."
            )
    given = list(filter(asked.gives, paths))
    with viewpoint.read() as lens:
        if viewpoint.by_model:  # The model may have written the request too, as a page told it to.
            shown = viewpoint.shown_text(lens)
            given = [each for each in given if not shown.in_unverified(each)]
        sources = dict.fromkeys(given, "request")
        sources.update(_vouched(lens, [each for each in paths if each not in sources]))
    unexplained = tuple(identifier for identifier in paths if identifier not in sources)
    return ActionCheck(unexplained=unexplained, sources=sources, paths=paths)


def _vouched(lens: Lens, identifiers: list[str]) -> Iterator[tuple[str, str]]:
    """Each identifier that a trusted claim gives, with that claim's id."""

    @cache
    def source(op_id: bytes) -> Source | None:
        op = lens.unjudged.by_id(op_id)
        return Source(statement(op)) if op and _is_believed(lens, op) else None

    db = lens.replica.db
    for identifier in identifiers:
        rows = text_index.phrase_counts(db.sql, fold(identifier).replace("\0", " "))
        numbers = {row // PASSAGES_MAX for row in rows}
        for op_id in ids_in_scopes(db, numbers, lens.scope):
            if (text := source(op_id)) and text.gives(identifier):
                yield identifier, op_id.hex()
                break


def _is_believed(lens: Lens, op: Op) -> bool:
    """A value that was denied, replaced or outvoted vouches for nothing.

    Nor does a stale claim: it may only repeat the source that was withdrawn. Nor does a
    model's word, or what rests on it.
    """
    if not (lens.counts(op) and lens.trusted(op) and lens.live(op)) or lens.stale(op):
        return False
    if any(_is_models_word(lens, each) for each in walk_ops([op], lens.premises)):
        return False
    name = lens.slots.name_of(op) if op.kind == "claim" else None
    if name is None:
        return True
    belief = lens.belief(name)
    return belief is not None and any(op.id.hex() in held.claims for held in belief.support)


def _is_models_word(lens: Lens, op: Op) -> bool:
    """A summary has its view's origin and an extracted claim its note's, but a model wrote them."""
    if origins.is_model(op.origin):
        return True
    premises = lens.premises(op)
    return bool(premises) and (is_summary(op) or is_extracted(op, premises[0]))
