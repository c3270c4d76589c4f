"""Commands that read and write files."""

import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, Parameter

from crdt_memory import ImportReport, Invalid, Memory, NotFound
from crdt_memory._internal import arguments, users

from . import output
from .commands import FILES, add
from .notes import extractor_at
from .options import READING, SCOPE, OrDash, Reading, Scope
from .stopping import until_stopped

_PROBLEMS_SHOWN = 50


def register(app: App) -> None:
    add(app, FILES, import_, export)


def import_(
    file: OrDash,
    /,
    *,
    format: str | None = None,
    origin: str | None = None,
    encoding: str | None = None,
    dates: Literal["day-first", "month-first"] | None = None,
    reconcile: Annotated[bool, Parameter(show_default=False)] = False,
    every: str | None = None,
    url: str | None = None,
    model: str | None = None,
    secrets: Literal["keep", "mask", "refuse"] = "keep",
    scope: Scope = SCOPE,
) -> None:
    """Read claims, notes, chats or documents from a file or a folder.

    A table needs the columns subject, predicate and value; a source column becomes the origin
    source:NAME. The MCP memory server's file, mem0's, ChatGPT's and Claude's exports, Claude Code
    transcripts and tables of triples are recognised. Importing a file again adds nothing. Of a
    folder, only what changed is read. Each bad line or file is named, and makes the exit status 1.

    Args:
        file: CSV, TSV, JSON, JSON Lines, Markdown or text, or a folder. A dash is standard input.
        format: csv, tsv, json, jsonl, mcp, mem0, chat, markdown or text, if it is not recognised.
        origin: Write everything under this origin, such as source:handbook.
        encoding: Such as cp1250, for a file that is not Unicode.
        dates: How to read 01/02/2026, if the file's other dates do not show.
        reconcile: The file is a snapshot: also retract what its sources no longer say.
        every: With --reconcile, do it again at this interval, such as 5m, until interrupted.
        url: An OpenAI-compatible endpoint, to find claims in a folder's passages, as ingest does.
        model: The model's name there.
        secrets: What to do with a record that holds a key or a token.

    Examples:
        crdt-memory import claims.csv
        crdt-memory import chat.json --user dana
        crdt-memory import crm.csv --origin tool:crm --reconcile --every 5m
        crdt-memory import handbook/ --reconcile --every 5m
    """
    pause = None if every is None else arguments.seconds("--every", every)
    if pause and (not reconcile or _is_stream(file)):
        raise Invalid(
            "--every keeps a source current from a file that can be read again.\n"
            "hint: give a file's path, and --reconcile."
        )
    if (url is None) != (model is None):
        raise Invalid("An extractor needs an endpoint and a model.\nhint: give --url and --model.")
    extractor = extractor_at(url, model) if url and model else None
    with _on_disk(file) as path, scope.memory(create=True) as memory:
        view = scope.view_of(memory, origin=origin, secrets=secrets)

        def run() -> ImportReport:
            with output.progress("Importing") as progress:
                report = view.import_file(
                    path,
                    format=format,
                    encoding=encoding,
                    dates=dates,
                    reconcile=reconcile,
                    extractor=extractor,
                    progress=progress,
                )
            return replace(report, path=file)

        if pause:
            with until_stopped():
                _keep_current(run, pause, scope)
        else:
            report = run()
            if not scope.json:
                _remark_on(report)
            scope.show(report, _summary(report))


def export(
    file: OrDash,
    /,
    *,
    format: str | None = None,
    subject: str | None = None,
    everything: bool = False,
    scope: Reading = READING,
) -> None:
    """Write the standing claims and notes to a file, or the belief graph.

    JSON Lines, JSON, CSV and TSV import back. Users' records are left out unless --user selects
    one user's, and then only those are written.

    Args:
        file: Where to write. A dash is standard output.
        format: jsonl, json, csv, tsv, graphml or mermaid. Else the file's extension decides.
        subject: Only what is about this subject.
        everything: With --user or --tenant, all that erase would destroy, history and boards too.

    Examples:
        crdt-memory export memory.jsonl
        crdt-memory export dana.csv --user dana --everything
        crdt-memory export - --format mermaid --subject acme
    """
    named = scope.user is not None or scope.tenant is not None
    if everything and (not named or subject is not None):
        raise Invalid(
            "--everything is all that is held of one user or tenant.\n"
            "hint: give --user or --tenant, and no --subject."
        )
    with scope.memory() as memory, tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "export.jsonl") if file == "-" else file
        with output.progress("Exporting") as progress:
            if everything:
                report = memory.export_user(
                    path, user=scope.user, tenant=scope.tenant, format=format
                )
            else:
                report = scope.view_of(memory).export(
                    path, format=format, subject=subject, user=scope.user, progress=progress
                )
        for warning in report.warnings:
            output.note(f"warning: {warning}", "yellow")
        is_graph = report.format in ("graphml", "mermaid")
        if named:
            partial_view = is_graph or subject or scope.user is None
            _remark_on_user(memory, scope, None if partial_view else report.count)
        if everything and len(memory.fleet.members()) > 1:
            output.note("It has only what has reached this replica. Sync with the others first.")
        if file == "-":
            with open(path, "rb") as stream:
                shutil.copyfileobj(stream, sys.stdout.buffer)
        else:
            noun = "subject" if is_graph else "record"
            scope.show(report, f"Wrote {output.count(report.count, noun)} to {report.path}.")


def _remark_on_user(memory: Memory, scope: Scope, written: int | None) -> None:
    """Lest a mistyped name, or a part, pass for the answer to a request for a user's data."""
    held = users.records_held(memory, scope.user, scope.tenant)
    if not held:
        output.note(users.unknown_user(memory, scope.user, scope.tenant), "yellow")
    elif written is not None and held > written:
        more = output.count(held - written, "more record")
        output.note(f"This replica holds {more} of this user. --everything writes all.", "yellow")


def _keep_current(run: Callable[[], ImportReport], pause: float, scope: Scope) -> None:
    """A fault in the first round is the caller's to mend. A later one may pass by itself."""
    report = run()
    if not scope.json:
        _remark_on(report)
    _log(report, scope)
    while True:
        time.sleep(pause)
        try:
            known, report = report.problems, run()
        except (Invalid, NotFound) as error:
            output.say(output.lines(f"{_clock()} Skipped this round. {error}"), stderr=True)
        else:
            if report.added or report.revised or report.retracted or report.problems != known:
                if not scope.json:
                    _remark_on(report)
                _log(report, scope)


def _log(report: ImportReport, scope: Scope) -> None:
    if scope.json:
        output.print_json(report, one_line=True)
    else:
        output.say(f"{_clock()} {_summary(report)}")


def _clock() -> str:
    return output.moment(datetime.now(UTC))


def _summary(report: ImportReport) -> str:
    names = ("added", "revised", "retracted", "unchanged", "refused")
    counts = [f"{n:,} {name}" for name in names if (n := getattr(report, name)) or name == "added"]
    return f"{report.path} ({report.format}): {', '.join(counts)}."


def _remark_on(report: ImportReport) -> None:
    for warning in report.warnings:
        output.note(f"warning: {warning}", "yellow")
    for problem in report.problems[:_PROBLEMS_SHOWN]:
        output.note(f"{problem}." if problem.file else f"{report.path}, {problem}.", "red")
    if report.refused > _PROBLEMS_SHOWN:
        output.note(f"And {report.refused - _PROBLEMS_SHOWN:,} more, which --json lists.", "red")


def _is_stream(file: str) -> bool:
    return file == "-" or Path(file).is_fifo()


@contextmanager
def _on_disk(file: str) -> Iterator[str]:
    """A path that can be read more than once, as a pipe cannot."""
    if not _is_stream(file):
        if not os.path.lexists(os.path.expanduser(file)):  # Before a replica is made for it.
            raise NotFound(f"There is no file {file}.\nhint: check the path.")
        yield file
        return
    with tempfile.TemporaryDirectory() as folder:
        # With an unknown extension, a table with a wrong header is not taken for prose.
        path = str(Path(folder, "input.piped"))
        with open(path, "wb") as copy:
            if file == "-":
                shutil.copyfileobj(sys.stdin.buffer, copy)
            else:
                with open(file, "rb") as pipe:
                    shutil.copyfileobj(pipe, copy)
        try:
            yield path
        except Invalid as error:
            raise Invalid(str(error).replace(path, "the input")) from None
