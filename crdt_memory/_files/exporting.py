"""Writing what a view holds to a file, which appears whole or not at all."""

import csv
import json
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, TextIO

from crdt_memory._beliefs.lens import Lens
from crdt_memory._beliefs.records import Claim
from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._errors import Invalid
from crdt_memory._model.in_force import in_force
from crdt_memory._model.op import Op, Party
from crdt_memory._model.replacement.changes import ADD
from crdt_memory._model.subjects import subjects_of
from crdt_memory._store.queries.files import unjudged_statements
from crdt_memory._store.records import Progress
from crdt_memory._store.replica import Replica
from crdt_memory_integrity.limits import SHOWN_MAX

from . import personal
from .ends import ImpliedEnds
from .records import ExportReport
from .rows import ADDITION
from .stored import unjudged_pages
from .tables import defuse

FORMATS = {
    **dict.fromkeys(["jsonl", "ndjson"], "jsonl"),
    **dict.fromkeys(["mermaid", "mmd"], "mermaid"),
    **{name: name for name in ("json", "csv", "tsv", "graphml")},
}
GRAPHS = ("graphml", "mermaid")
_COLUMNS = (
    *("kind", "subject", "predicate", "value", "value_type", "text", "confidence", "markers"),
    *("origin", "user", "layer", "evidence", "valid_from", "valid_to", "expires_at", "about"),
    *("thread", "speaker", "occurred_at", "key", "metadata", "because", "status", "written_at"),
    *("author", "author_key", "id", "tenant"),
)
_ALL_COLUMNS = (*_COLUMNS, *personal.COLUMNS)


def export(
    viewpoint: Viewpoint,
    path: Path,
    *,
    format: str | None,
    subject: str | None,
    user: str | None,
    progress: Progress | None,
) -> ExportReport:
    """With `user`, it reads as that user, and leaves out the records that are not that user's."""
    chosen = _format_of(path, format)
    reader = viewpoint if user is None else replace(viewpoint, user=user)
    warnings: list[str] = []
    with _replacing(path, viewpoint.replica.path) as stream:
        if chosen in GRAPHS:
            count, shown = _write_graph(stream, reader, chosen, subject, warnings.append)
        else:
            shown = []
            claims = _claims(reader, subject, user is not None, progress, warnings.append)
            count = _write_records(stream, map(vars, _noting(claims, shown)), _COLUMNS, chosen)
    viewpoint.showed(shown)
    return ExportReport(path=str(path), format=chosen, count=count, warnings=tuple(warnings))


def export_user(replica: Replica, path: Path, party: Party, format: str | None) -> ExportReport:
    """Write all that erasing this user or tenant would destroy."""
    chosen = _format_of(path, format)
    if chosen in GRAPHS:
        raise Invalid("A graph cannot hold all of a user's records.\nhint: export .json or .csv.")
    held = _fields_held(replica, party)
    with _replacing(path, replica.path) as stream:
        count = _write_records(stream, held, _ALL_COLUMNS, chosen)
    return ExportReport(path=str(path), format=chosen, count=count)


def records_of(replica: Replica, party: Party) -> list[dict[str, Any]]:
    """What `export_user` would write as JSON."""
    return [_record(fields, _ALL_COLUMNS) for fields in _fields_held(replica, party)]


def _fields_held(replica: Replica, party: Party) -> list[dict[str, Any]]:
    with replica.db.read():
        return [personal.fields_of(replica, op) for op in personal.ops_of(replica, party)]


def _format_of(path: Path, format: str | None) -> str:
    chosen = FORMATS.get(str(format or path.suffix).casefold().lstrip("."))
    if chosen is None:
        raise Invalid(
            f"There is no export format {format or path.suffix!r}.\n"
            "hint: end the name in .jsonl, .json, .csv, .tsv, .graphml or .mmd, or give --format."
        )
    return chosen


def _claims(
    viewpoint: Viewpoint,
    subject: str | None,
    own_only: bool,
    progress: Progress | None,
    warn: Callable[[str], None],
) -> Iterator[Claim]:
    """Each page has a snapshot of its own, so that `progress` may write."""
    with viewpoint.read() as lens:
        query = partial(unjudged_statements, scopes=(lens.scope,) if own_only else lens.scopes)
        aliases = None if subject is None else set(lens.rules.aliases(subject))
        last = viewpoint.replica.log.cursor().op

    def claims_on(page: list[Op]) -> list[Claim]:
        with viewpoint.read() as lens:
            ends = ImpliedEnds(lens)
            return [
                _exported(lens, op, ends.of(op))
                for op in page
                if aliases is None
                or any(lens.rules.subject_hash(s) in aliases for s in subjects_of(op))
                if in_force(lens, op) and lens.shows(op)
            ]

    for page in unjudged_pages(viewpoint, partial(query, last=last)):
        yield from claims_on(page)
        if progress:
            progress(page[-1].n, last)
    # Without these, a claim that was revised before its page was read would be in no row.
    with viewpoint.read():
        pages = unjudged_pages(
            viewpoint, partial(query, last=viewpoint.replica.log.cursor().op), last
        )
        late = [claim for page in pages for claim in claims_on(page)]
    if late:
        warn(
            "Records were written during the export. They come last, and may replace earlier rows."
        )
    yield from late


def _exported(lens: Lens, op: Op, end: datetime | None) -> Claim:
    """An added value has a kind of its own, or an import would keep only the last."""
    claim = lens.claim(op) if end is None else replace(lens.claim(op), valid_to=end)
    return replace(claim, kind=ADDITION) if op.action == ADD and claim.kind == "claim" else claim


def _noting(claims: Iterable[Claim], shown: list[bytes]) -> Iterator[Claim]:
    """Pass claims on, and keep as many ids as a write can carry: the unverified before the rest."""
    for claim in claims:
        at = 0 if "unverified" in claim.markers else len(shown)
        shown.insert(at, bytes.fromhex(claim.id))
        del shown[SHOWN_MAX:]
        yield claim


def _write_records(
    stream: TextIO, held: Iterable[Mapping[str, Any]], columns: Sequence[str], format: str
) -> int:
    records = (_record(fields, columns) for fields in held)
    if format in ("csv", "tsv"):
        return _write_table(stream, records, columns, format)
    return _write_json(stream, records, format)


def _record(fields: Mapping[str, Any], columns: Sequence[str]) -> dict[str, Any]:
    """The fields as JSON values, less those that are empty."""
    has_value = fields["kind"] in ("claim", "denial", "relation", ADDITION)
    record = {name: fields.get(name) for name in columns}
    record = {
        name: value.isoformat() if isinstance(value, datetime) else value
        for name, value in record.items()
        if value not in (None, (), {}) or (name == "value" and has_value)
    }
    if has_value:
        del record["text"]
        record["value_type"] = "text" if isinstance(record["value"], str) else "json"
    return record


def _write_json(stream: TextIO, records: Iterable[dict[str, Any]], format: str) -> int:
    start, between, end = ("[\n", ",\n", "\n]\n") if format == "json" else ("", "\n", "\n")
    count = 0
    stream.write(start)
    for count, record in enumerate(records, 1):
        line = json.dumps(record, ensure_ascii=False)
        # JSON allows these in a string, but many readers of lines take them for line ends.
        for mark in "\x85\u2028\u2029":
            line = line.replace(mark, f"\\u{ord(mark):04x}")
        stream.write(line if count == 1 else between + line)
    stream.write(end if count or start else "")
    return count


def _write_table(
    stream: TextIO, records: Iterable[dict[str, Any]], columns: Sequence[str], format: str
) -> int:
    stream.write("\ufeff")  # Without it, Excel does not read the file as UTF-8.
    delimiter = "\t" if format == "tsv" else ","
    csv.writer(stream, delimiter=delimiter).writerow(columns)
    # Quotes keep a cell whole in a spreadsheet that also splits at semicolons or tabs.
    writer = csv.writer(stream, delimiter=delimiter, quoting=csv.QUOTE_ALL)
    count = 0
    for record in records:
        writer.writerow(_cell(record[name]) if name in record else "" for name in columns)
        count += 1
    return count


def _cell(value: Any) -> str:
    """Only text can be a formula: JSON starts with a bracket, a letter or a number."""
    return defuse(value) if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _write_graph(
    stream: TextIO,
    viewpoint: Viewpoint,
    format: str,
    subject: str | None,
    warn: Callable[[str], None],
) -> tuple[int, list[bytes]]:
    """Returns how many subjects it wrote, and the ids of their claims."""
    from crdt_memory._graph.build import build_graph
    from crdt_memory._graph.formats import mermaid_warning, to_graphml, to_mermaid

    with viewpoint.read() as lens:
        graph, shown = build_graph(lens, subject, 1)
    text = to_graphml(graph) if format == "graphml" else to_mermaid(graph)
    if format == "mermaid" and (warning := mermaid_warning(graph, text)):
        warn(warning)
    stream.write(text)
    return len(graph), shown


@contextmanager
def _replacing(path: Path, replica: Path | None) -> Iterator[TextIO]:
    """A stream whose text replaces the file at the end. Only its owner can read it."""
    try:
        target = Path(os.path.realpath(path))
        if target.exists() and not target.is_file():
            raise Invalid(f"{path} is a folder or a device.\nhint: give the path of a file.")
        is_export = target.suffix.lstrip(".") in FORMATS
        if replica and target.parent == replica.resolve() and not is_export:
            raise Invalid(f"{path} is in the replica's own folder.\nhint: export somewhere else.")
        handle, temporary = tempfile.mkstemp(dir=target.parent, prefix=".export-")
        try:
            with open(handle, "w", encoding="utf-8", newline="") as stream:
                yield stream
            os.replace(temporary, target)
        finally:
            Path(temporary).unlink(missing_ok=True)
    except OSError as error:
        raise Invalid(
            f"Cannot write {path}: {error.strerror}.\n"
            "hint: check that its folder exists, is writable and has room."
        ) from None
