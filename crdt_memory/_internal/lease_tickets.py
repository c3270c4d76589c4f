"""A lease as a line of text, for a caller that keeps no handle from one request to the next."""

import re

from crdt_memory._errors import Invalid
from crdt_memory._leases.contender import Contender
from crdt_memory._leases.lease import Lease
from crdt_memory._store import arguments
from crdt_memory._view import View
from crdt_memory_integrity.shapes import HASH_BYTES

_TICKET = re.compile(f"[0-9a-f]{{{2 * HASH_BYTES}}}")


def ticket_of(lease: Lease) -> str:
    return lease._contender._token.hex()


def lease_of(view: View, name: str, ticket: str, *, ttl: arguments.Duration) -> Lease:
    """The handle again, in any process on the replica that took it. `ttl` is for `renew`."""
    if not _TICKET.fullmatch(ticket):
        raise Invalid(
            f"{ticket!r:.80} is not a lease's ticket.\n"
            "hint: give the whole ticket that taking the lease returned."
        )
    name, length = arguments.name("lease's name", name), arguments.duration("ttl", ttl)
    return Lease(Contender(view._viewpoint, name, length, bytes.fromhex(ticket)))
