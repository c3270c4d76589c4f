"""The command that follows a view's changes."""

from collections.abc import Iterator
from itertools import chain

from cyclopts import App

from crdt_memory import Change, Watch

from . import output, wording
from .commands import READ, add
from .options import SCOPE, Scope
from .output import Line
from .stopping import until_stopped


def register(app: App) -> None:
    add(app, READ, watch)


def watch(
    subject: str | None = None,
    *,
    since: str | None = None,
    once: bool = False,
    scope: Scope = SCOPE,
) -> None:
    """Print each change as it happens, until Ctrl-C.

    It sees every process's writes. Peers' writes arrive while `serve` runs on this replica.

    Args:
        subject: Only changes to this subject.
        since: Go on from a cursor that an earlier watch printed, or from "start".
        once: Print what has changed so far, and stop.

    Examples:
        crdt-memory watch acme
        crdt-memory watch --since start --once --json
    """
    with scope.view() as view, view.watch(since=since, subject=subject) as changes:
        printed = changes.cursor  # The watch's own can be a page ahead when Ctrl-C comes.
        with until_stopped():
            if not once:
                output.note("Watching. Ctrl-C stops.")
            for change in _so_far(changes) if once else changes:
                if scope.json:
                    output.print_json(change, one_line=True)
                else:
                    output.say(_change_line(change))
                printed = change.cursor
        output.note(f"To go on from here: --since {printed}")


def _so_far(changes: Watch) -> Iterator[Change]:
    return chain.from_iterable(iter(changes.poll, []))


def _change_line(change: Change) -> Line:
    kind = (f"{change.kind:<10}", "green" if change.kind in ("written", "edited") else "yellow")
    if change.claim:
        return output.line(kind, wording.claim_line(change.claim))
    names = filter(None, [change.board, change.subject, change.predicate])
    text = output.line(kind, wording.short(change.id or ""), *(f" {name}" for name in names))
    return text.rstrip()
