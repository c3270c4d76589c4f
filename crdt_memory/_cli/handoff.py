"""Commands that pass work to another agent."""

from cyclopts import App

from . import output
from .commands import RECALL, add
from .options import SCOPE, Embedder, OrDash, Scope, text_or_input


def register(app: App) -> None:
    add(app, RECALL, handoff, resume)


def handoff(to: str, /, *, about: list[str], note: str | None = None, scope: Scope = SCOPE) -> None:
    """Print a token with which another agent can resume this work.

    Args:
        to: That agent's name or key.
        about: A subject, or a question to recall. Repeat for more.
        note: What that agent should know or do first.

    Examples:
        crdt-memory handoff billing --about acme --note "They want an answer by Friday"
    """
    with scope.view() as view:
        token = view.handoff(to, about=about, note=note)
    scope.show({"token": token}, token)


def resume(
    token: OrDash,
    /,
    *,
    timeout: str = "10s",
    budget: int | None = None,
    embedder: Embedder = None,
    scope: Scope = SCOPE,
) -> None:
    """Print a handoff as prompt text, once this replica holds all that its sender had.

    Args:
        token: The line from `handoff`, or a dash to read it from standard input.
        timeout: How long to wait for `serve` or `sync` to bring it.
        budget: The most tokens to print. 2,000 unless given.

    Examples:
        crdt-memory handoff billing --about acme | crdt-memory resume - --dir billing
    """
    token = text_or_input(token)
    with scope.view(embedder=embedder or None) as view:
        taken = view.resume(token, timeout=timeout, budget=budget)
    scope.show(taken, output.lines(taken.render()))
