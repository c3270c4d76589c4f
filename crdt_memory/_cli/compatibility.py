"""Wording what may keep members from understanding each other: releases and clocks."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from crdt_memory import Member

from .output import count

_NAMED_MAX = 5
_UNITS = (("year", 365.25 * 86400), ("day", 86400), ("hour", 3600), ("minute", 60))


def some_names(members: Sequence[Member]) -> str:
    names = ", ".join(member.name for member in members[:_NAMED_MAX])
    return f"{names} and {len(members) - _NAMED_MAX:,} more" if members[_NAMED_MAX:] else names


def versions(members: Iterable[Member]) -> str:
    """For example: 0.1 (billing); 0.2 (audit, intake); not seen (kit)."""
    groups = defaultdict(list)
    for member in members:
        if not member.revoked:
            groups[member.version or "not seen"].append(member)
    return "; ".join(f"{version} ({some_names(groups[version])})" for version in sorted(groups))


def skew(seconds: float) -> str:
    """For example: 5 years behind."""
    unit, size = next(((u, s) for u, s in _UNITS if abs(seconds) >= 2 * s), ("second", 1))
    return f"{count(round(abs(seconds) / size), unit)} {'ahead' if seconds > 0 else 'behind'}"
