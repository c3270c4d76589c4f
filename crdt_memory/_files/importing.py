"""`import_file` and `reconcile`: where the rows come from, and what a bad one costs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._errors import Denied, Invalid
from crdt_memory._store import arguments
from crdt_memory._store.records import Progress

from . import cells, jsons, shapes
from .fields import Context
from .loading import Load
from .reading import FileReader
from .records import ImportReport, Problem, ReconcileReport
from .rows import ClaimRow, Record, Row, Unreadable
from .staging import open_stage

_PROBLEMS_QUOTED = 10


def import_file(
    viewpoint: Viewpoint, reader: FileReader, *, reconcile: bool, progress: Progress | None
) -> ImportReport:
    with open_stage() as stage:
        load = Load(viewpoint, stage, reader.warn, progress)
        load.stage(reader, reconciling=reconcile)
        if reconcile and reader.has_changed():
            raise Invalid(
                f"{reader.path} changed while it was read, so nothing was reconciled.\n"
                "hint: write the snapshot under another name, then rename it."
            )
        if partial := reader.missing_pages():
            if reconcile:
                raise Invalid(
                    f"{reader.path} {partial}, which reconciling would retract.\n"
                    "hint: put every page in one file, or import it without --reconcile."
                )
            reader.warn(f"The file {partial}.")
        if not reconcile:
            load.write(reconciling=False)
        elif stage.count or load.refused:
            _match_snapshot(viewpoint, load, f"{reader.path}, line")
        else:
            raise Invalid(
                f"{reader.path} has no rows, so reconciling would retract everything.\n"
                "hint: if that is meant, call `reconcile(origin, [])`."
            )
        if not stage.count and not load.refused:
            reader.warn("The file holds nothing to import.")
    return load.report(str(reader.path), reader.format, reader.warnings)


def reconcile(viewpoint: Viewpoint, origin: str, facts: Iterable[Any]) -> ReconcileReport:
    origin = arguments.origin_name(origin)
    if viewpoint.origin not in (None, origin):
        raise Denied(
            f"This view writes only under the origin {viewpoint.origin!r}, not {origin!r}.\n"
            "hint: reconcile from a view with no pinned origin."
        )
    if not isinstance(facts, Iterable) or isinstance(facts, str | bytes):
        raise Invalid(
            f"The facts must be a list, not {cells.shown(facts)}.\n"
            "hint: pass (subject, predicate, value) triples; for a file, use `import_file`."
        )
    viewpoint, warnings = replace(viewpoint, origin=origin), dict[str, None]()
    context = Context(
        name=origin,
        reads_tenants=viewpoint.replica.control().level >= 2,
        warn=lambda text: warnings.update({text: None}),
    )
    with open_stage() as stage:
        load = Load(viewpoint, stage, context.warn)
        load.origins.add(origin)
        load.stage(_rows(facts, context), reconciling=True)
        _match_snapshot(viewpoint, load, "Fact")
    return ReconcileReport(
        added=load.added,
        revised=load.revised,
        retracted=load.retracted,
        unchanged=load.unchanged,
        warnings=tuple(warnings),
    )


def _match_snapshot(viewpoint: Viewpoint, load: Load, place: str) -> None:
    """All or nothing: a fact that could not be read must not pass for one that is gone."""
    _raise_problems(load, place)
    with _all_or_nothing(viewpoint):
        load.write(reconciling=True)
        _raise_problems(load, place)
        while load.retract_the_rest():
            pass


@contextmanager
def _all_or_nothing(viewpoint: Viewpoint) -> Iterator[None]:
    if viewpoint.batch is not None:
        raise Invalid("Reconciling is a batch of its own.\nhint: call it outside `batch()`.")
    with viewpoint.replica.db.write():
        yield


def _raise_problems(load: Load, place: str) -> None:
    if load.refused:
        lines = [f"{place} {p.line}: {p.reason}." for p in load.problems[:_PROBLEMS_QUOTED]]
        if load.refused > len(lines):
            lines.append(f"And {load.refused - len(lines):,} more.")
        lines.append("hint: nothing was changed, as reconciling needs the whole snapshot.")
        raise Invalid("\n".join(lines))


def _rows(facts: Iterable[Any], context: Context) -> Iterator[Row | Problem]:
    if isinstance(facts, Mapping):
        pairs = facts.items()
        facts = ((*key, value) if isinstance(key, tuple) else key for key, value in pairs)
    for number, fact in enumerate(facts, 1):
        try:
            if isinstance(fact, Mapping):
                yield from shapes.rows_of(Record(number, jsons.fields_of(dict(fact))), context)
            elif isinstance(fact, Sequence) and not isinstance(fact, str) and len(fact) == 3:
                subject = cells.label("subject", fact[0])
                yield ClaimRow(line=number, subject=subject, predicate=fact[1], value=fact[2])
            else:
                raise Unreadable(
                    f"{cells.shown(fact)} is not (subject, predicate, value) or a dict"
                )
        except Unreadable as error:
            yield Problem(number, str(error))
