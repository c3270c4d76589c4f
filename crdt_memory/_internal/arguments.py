"""The library's own checks of an argument, for a program that must refuse one before it starts."""

from crdt_memory._guard.naming import pick
from crdt_memory._net.served_addresses import callable_address, host_and_port
from crdt_memory._recall.verbs import check_embedder
from crdt_memory._store.arguments import (
    duration,
    name,
    origin_name,
    seconds,
    space_name,
    to_datetime,
)

__all__ = [
    "callable_address",
    "check_embedder",
    "duration",
    "host_and_port",
    "name",
    "origin_name",
    "pick",
    "seconds",
    "space_name",
    "to_datetime",
]
