"""Commands for saying who is working on what."""

from cyclopts import App

from crdt_memory import Lease
from crdt_memory._internal.leases import holder_of, resume_lease, token_of

from . import output
from .commands import WRITE, add_family
from .options import SCOPE, Scope
from .output import Failed


def register(app: App) -> None:
    summary = "Be the only one who works on something."
    add_family(app, WRITE, "lease", summary, take, renew, release, show)


def take(name: str, /, *, ttl: str, scope: Scope = SCOPE) -> None:
    """Take a lease and print its token, or exit with 1 if it is taken.

    To exclude other agents, and not only this one's processes, the replica must be being served.

    Args:
        name: What is to be worked on.
        ttl: How long it lasts unless it is renewed, such as 10m.

    Examples:
        crdt-memory lease take ticket-4211 --ttl 10m
    """
    with scope.view() as view:
        _report(scope, view.lease(name, ttl=ttl))


def renew(name: str, token: str, /, *, ttl: str, scope: Scope = SCOPE) -> None:
    """Keep a lease for longer, or exit with 1 if it has expired or was lost.

    Args:
        name: The lease.
        token: What `lease take` printed.
        ttl: How long it lasts from now.

    Examples:
        crdt-memory lease renew ticket-4211 TOKEN --ttl 10m
    """
    with scope.view() as view:
        lease = resume_lease(view, name, token, ttl)
        lease.renew()
        _report(scope, lease)


def release(name: str, token: str, /, *, scope: Scope = SCOPE) -> None:
    """Give a lease up, and exit with 1 if it had expired or was lost.

    Args:
        name: The lease.
        token: What `lease take` printed.

    Examples:
        crdt-memory lease release ticket-4211 TOKEN
    """
    with scope.view() as view, resume_lease(view, name, token) as lease:
        held = lease.held
    words = f"Released {name}." if held else f"{name} was not held under that token."
    scope.show({"name": name, "released": held}, words)
    if not held:
        raise Failed


def show(name: str, /, *, scope: Scope = SCOPE) -> None:
    """Say who holds a lease, as far as this replica knows.

    Args:
        name: The lease.

    Examples:
        crdt-memory lease show ticket-4211
    """
    with scope.view() as view:
        holder = holder_of(view, name)
    scope.show({"name": name, "holder": holder}, _standing(name, holder))


def _report(scope: Scope, lease: Lease) -> None:
    token, holder = token_of(lease) if lease.held else None, lease.holder
    result = {"name": lease.name, "held": token is not None, "holder": holder, "token": token}
    scope.show(result, token or [])
    if token is None:
        output.note(f"You do not hold it. {_standing(lease.name, holder)}")
        raise Failed


def _standing(name: str, holder: str | None) -> str:
    return f"{name} is free." if holder is None else f"{name} is held by {holder}."
