"""Addresses are `host:port`, with an IPv6 host in brackets."""

import re
from ipaddress import IPv6Address, ip_address

_ADDRESS = re.compile(
    r"(?:\[([0-9A-Fa-f:.]{2,45}(?:%[\w.-]{1,32})?)\]|((?:[\w-]{1,63}\.){0,16}[\w-]{1,63}\.?))"
    r":(\d{1,5})",
    re.ASCII,
)
_ADDRESS_CHARS_MAX = 260
WILDCARDS = ("0.0.0.0", "::")


def split_address(address: str) -> tuple[str, int]:
    """The host and the port, or `ValueError`. An IPv6 host comes back in its shortest form."""
    found = _ADDRESS.fullmatch(address) if len(address) <= _ADDRESS_CHARS_MAX else None
    if found is None or int(found[3]) > 65535:
        raise ValueError(f"{address!r:.80} is not host:port")
    return found[2] or str(IPv6Address(found[1])), int(found[3])


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def is_address(text: str) -> bool:
    """Whether this could be dialled."""
    try:
        return split_address(text)[1] != 0
    except ValueError:
        return False


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def as_seen_from_here(address: str, source: str | None) -> str | None:
    """What an address means here, when the host `source` gave it. None if it is of no use."""
    host, port = split_address(address)
    if host in WILDCARDS:
        return source and join_address(source, port)
    if source is not None and is_loopback(host) and not is_loopback(source):
        return None
    return address
