"""Carrying a lease from one process to the next, as commands must."""

import re

from crdt_memory._errors import Invalid
from crdt_memory._leases.contender import Contender
from crdt_memory._leases.lease import Lease
from crdt_memory._store import arguments
from crdt_memory._view import View


def token_of(lease: Lease) -> str:
    return lease._contender.token.hex()


def resume_lease(view: View, name: str, token: str, ttl: arguments.Duration = 1) -> Lease:
    """A handle on the lease that this agent took under a token. `ttl` is for its renewals."""
    if not re.fullmatch(r"[0-9a-f]{64}", token := token.strip()):
        raise Invalid(
            f"{token!r:.80} is no lease's token.\nhint: give the one that taking it returned."
        )
    return Lease(Contender(view._viewpoint, name, ttl, bytes.fromhex(token)))


def holder_of(view: View, name: str) -> str | None:
    """As far as this replica knows. It makes no bid."""
    return Contender(view._viewpoint, name, 1).look()[1]
