"""Commands that share experience, and check a tool call."""

from cyclopts import App

from . import output, wording
from .commands import GUARD, add
from .options import READING, SCOPE, Limit, Reading, Scope
from .output import Part, line
from .wording import short


def register(app: App) -> None:
    add(app, GUARD, learn, lessons, check_action)


def learn(
    request: str,
    response: str,
    /,
    *,
    failed: bool = False,
    vouched: bool = False,
    scope: Scope = SCOPE,
) -> None:
    """Record how a request was answered.

    With --user, other users get it only once enough users agree. Without, they get it at once.

    Args:
        request: What was asked.
        response: The query or command, or a call: {"tool": NAME, "arguments": {...}}.
        failed: It did not work, so do not offer it.
        vouched: You know this --user to be real, such as a paying customer.

    Examples:
        crdt-memory learn "Refund order 48213" "Call refund(order=48213)" --user dana
    """
    with scope.memory(create=True) as memory:
        view = scope.view_of(memory, vouched=vouched)
        claim = view.learn(request, response, success=not failed)
    scope.show(claim, line(short(claim.id), f" recorded, from {claim.origin}."))


def lessons(request: str, /, *, k: Limit = 4, scope: Reading = READING) -> None:
    """Show responses that worked for requests like this one.

    Args:
        request: What is being asked now.
        k: How many to show at most.

    Examples:
        crdt-memory lessons "Can you refund order 77120?" --user omar
    """
    with scope.view() as view:
        hits = list(view.lessons(request, k=k))
    rows: list[list[Part]] = [
        [short(h.id), f"{h.score:.2f}", h.origin, wording.markers(h.markers), h.text] for h in hits
    ]
    table = output.table(["id", "score", "origin", "markers", "response"], rows)
    scope.show(hits, table if hits else "No lesson matches.")


def check_action(arguments: str, /, *, request: str, scope: Reading = READING) -> None:
    """Check that a tool call's identifiers came from the request or a trusted claim.

    Exits with status 1 if any did not.

    Args:
        arguments: The call's arguments, as JSON or text.
        request: What the user asked for.

    Examples:
        crdt-memory check-action '{"order": 48213}' --request "Refund order 48213"
    """
    with scope.view() as view:
        check = view.check_action(arguments, request=request)
    rows: list[list[Part]] = [
        [name, path, short(check.sources[name]) if name in check.sources else ("nowhere", "red")]
        for name, path in check.paths.items()
    ]
    table = output.table(["identifier", "at", "from"], rows)
    scope.show(check, table if rows else "It holds no identifier.")
