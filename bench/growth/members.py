"""Calls in a fleet that n members have joined and left. Each returns CPU seconds."""

import os

from crdt_memory import Memory
from crdt_memory_integrity.keys import SigningKey

from .timing import repeated, require


def new_key():
    return SigningKey(os.urandom(32)).public.hex()


def past_members(memory, n):
    for _ in range(n):
        memory.fleet.revoke(memory.fleet.admit(new_key()))


def admission(memory, n):
    past_members(memory, n)
    seconds, member = repeated(lambda turn: memory.fleet.admit(new_key()))
    require(not member.revoked, "a member")
    return seconds


def first_read(memory, n):
    """A replica opened anew shares no cache with another, as in a new process."""
    memory.fleet.trust("web:x", "trusted")
    memory.believe("acme", "plan", "pro", origin="web:x")
    past_members(memory, n)

    def read(turn):
        with Memory.open(memory.path) as reopened:
            return reopened.get("acme", "plan")

    seconds, belief = repeated(read)
    require(belief.value == "pro" and not belief.markers, "the claim, trusted")
    return seconds
