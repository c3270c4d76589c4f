"""Finding a time or a version in one replica's own history, or saying why it cannot be found.

Entries are numbered as they arrive, so what a replica once held is its first so many entries, with
the bodies that it had by then. Nothing here reads an author's clock, but this agent's own.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from crdt_memory._errors import Invalid, NotFound
from crdt_memory_integrity.names import PRIVATE, SHARED

from . import arrivals
from .arguments import to_datetime
from .arrivals import BodyChange, Unknown
from .delta import Version
from .horizon import entry_was_dropped
from .replica import Replica

_CAUSES = {
    arrivals.MIGRATED: "crdt-memory 0.1 did not record when entries arrived",
    arrivals.REPAIRED: "its store was damaged, and the record of arrivals was lost",
    arrivals.RESTORED: "it is from a backup, or had lost its last writes",
    arrivals.COMPACTED: "that is behind a checkpoint, which dropped what was dead",
}
_PRIVATE_UNKNOWN = (
    "A version does not cover the private space, which changed during this one.\n"
    "hint: give `as_of` a time instead."
)


class Point(NamedTuple):
    last: int  # The number of the last entry held.
    time: int
    withheld: set[bytes]  # Ops whose bodies were absent then.
    erased: list[BodyChange]  # Of the ops whose bodies were there then, and went later.
    unknown: dict[str, str]  # The spaces that cannot be read there, each with its error.


class _Arrival(NamedTuple):
    n: int
    hash: bytes
    parent: bytes | None
    private: bool
    own: bool  # Under one of this agent's keys.
    signed: int
    time: int | None

    @property
    def written_here(self) -> bool:
        return self.own and self.time == self.signed


def at_time(replica: Replica, time: int) -> Point:
    if time > (now := replica.world.now()):
        raise Invalid(
            f"{_text(time)} is still to come: this replica's clock says {_text(now)}.\n"
            "hint: a time with no offset is in UTC."
        )
    log = _arrivals(replica)
    unknown = _refuse(_unknown_spells(replica, log), time, f"at {_text(time)}")
    held = [each for each in log if each.time is None or each.time <= time]
    if not held:
        raise NotFound(
            f"This replica held nothing at {_text(time)}: it is younger than that.\n"
            "hint: ask an agent that was there."
        )
    if held[-1] is not log[len(held) - 1]:
        raise NotFound(
            f"This replica's clock was set back past {_text(time)}, so that names no one moment.\n"
            "hint: give a version instead."
        )
    changes = arrivals.body_changes(replica.db)
    return Point(
        held[-1].n, time, *_bodies(changes, lambda change: _is_done(change, time)), unknown
    )


def at_version(replica: Replica, version: Version) -> Point:
    """The first moment at which the replica had this version."""
    log = _arrivals(replica)
    spells = _unknown_spells(replica, log)
    held, later = _split(replica, log, version, spells)
    following = next((each for each in later if not each.private), None)
    time = held[-1].time
    # Before a spell that starts with the store, only the version that it ended with is sure.
    early = [spell for spell in spells if spell.since is None]
    for spell in early:
        until = spell.until or 0
        outlasted = following is None or (following.time or 0) >= until
        if spell.cause != arrivals.COMPACTED and outlasted:
            time = max(time or until, until)
    unknown = _refuse(early, time or 0, "at that version")
    if time is None:
        raise _never_held(spells)
    if later and later[0].private:
        unknown[PRIVATE] = _PRIVATE_UNKNOWN
    changes, lacking = arrivals.body_changes(replica.db), _ops_of(replica, version.incomplete)
    arrived, ended = time, following.time if following else None
    for change in changes:  # The version says that these bodies had come.
        came = change.held and change.id not in lacking and (ended is None or change.time < ended)
        time = max(time, change.time) if came else time

    def is_done(change: BodyChange) -> bool:
        waiting = change.held and change.id in lacking and change.time >= arrived
        return _is_done(change, time) and not waiting

    return Point(held[-1].n, time, *_bodies(changes, is_done), unknown)


def _refuse(spells: list[Unknown], time: int, when: str) -> dict[str, str]:
    """Raise if a spell covers the time. For a space that needs a view, return the error instead."""
    unknown = {}
    for spell in spells:
        began = spell.since is None or spell.since < time
        if began and (spell.until is None or time < spell.until):
            if spell.space is None or spell.space == SHARED:
                raise NotFound(_cannot_tell(when, spell))
            unknown[spell.space] = _cannot_tell(f"of {spell.space!r} {when}", spell)
    return unknown


def _split(
    replica: Replica, log: list[_Arrival], version: Version, spells: list[Unknown]
) -> tuple[list[_Arrival], list[_Arrival]]:
    """The entries up to a version and those after it, if the replica ever stopped just there."""
    named = {h for chains in version.held.values() for hashes in chains.values() for h in hashes}
    places = [at for at, each in enumerate(log) if each.hash in named]
    absent = named.difference(log[at].hash for at in places)
    if not places or not all(entry_was_dropped(replica, each) for each in absent):
        raise _never_held(spells)
    held, later = log[: places[-1] + 1], log[places[-1] + 1 :]
    unnamed = {each.hash for each in held if not each.private} - named
    unnamed.difference_update(each.parent for each in held)
    unnamed.difference_update(_before_bridges(replica, version))
    together = [each for each in (held[-1], *later[:1]) if not each.written_here and each.time]
    if unnamed or (len(together) == 2 and together[0].time == together[1].time):
        raise _never_held(spells)
    return held, later


def _before_bridges(replica: Replica, version: Version) -> set[bytes]:
    """The version's entries in chains that have bridges, where a parent may not be held."""
    checkpoints, found = replica.authority().checkpoints(), set()
    for space, author in checkpoints.chains:
        ancestry = replica.log.ancestry(space, author, checkpoints)
        found |= ancestry.reachable(version.held.get(space, {}).get(author, ()))
    return found


def _arrivals(replica: Replica) -> list[_Arrival]:
    keys = replica.rules().control.keys_of(replica.key.public)
    query = "SELECT n, hash, parent, space, author, valid, time, arrived FROM entries_by_arrival"
    return [
        # Whoever has an old key can sign with it, so only what still counts is this agent's.
        _Arrival(n, hash_, parent, space == PRIVATE, by in (keys if valid else keys[-1:]), *times)
        for n, hash_, parent, space, by, valid, *times in replica.db.rows(f"{query} ORDER BY n")
    ]


def _unknown_spells(replica: Replica, log: list[_Arrival]) -> list[Unknown]:
    times = [each.time for each in log if each.time is not None]
    spells = [
        spell._replace(until=next((time for time in times if time > spell.since), None))
        if spell.since is not None
        else spell
        for spell in arrivals.unknown_spells(replica.db)
    ]
    return [*spells, *_losses(log, times)]


def _losses(log: list[_Arrival], times: list[int]) -> Iterator[Unknown]:
    """Its own writes came from a peer, so the store is an older copy of the one that made them."""
    returned: dict[int, int] = {}
    for each in log:
        if each.own and each.time is not None and not each.written_here:
            returned[each.time] = min(each.signed, returned.get(each.time, each.signed))
    for until, signed in returned.items():
        since = max((time for time in times if time < min(signed, until)), default=None)
        yield Unknown(since, until, arrivals.RESTORED)


def _is_done(change: BodyChange, time: int) -> bool:
    """An erasure of that very moment is among the entries, and the fold will carry it out."""
    return change.time <= time if change.held else change.time < time


def _bodies(
    changes: list[BodyChange], is_done: Callable[[BodyChange], bool]
) -> tuple[set[bytes], list[BodyChange]]:
    """The first change to an op after the point says whether it had its body there."""
    following: dict[bytes, BodyChange] = {}
    for change in changes:
        if not is_done(change):
            following.setdefault(change.id, change)
    withheld = {change.id for change in following.values() if change.held}
    return withheld, [change for change in following.values() if not change.held]


def _ops_of(replica: Replica, entries: list[bytes]) -> set[bytes]:
    numbers = filter(None, map(replica.log.number, entries))
    return {op_id for n in numbers for op_id in replica.log.entry(n).op_ids()}


def _cannot_tell(when: str, spell: Unknown) -> str:
    way = f"from {_text(spell.until)} on" if spell.until else f"up to {_text(spell.since or 0)}"
    return (
        f"This replica cannot tell what it held {when}: {_CAUSES[spell.cause]}.\n"
        f"hint: ask about a time {way}, or ask a backup or another agent."
    )


def _never_held(spells: list[Unknown]) -> NotFound:
    causes = sorted({_CAUSES[each.cause] for each in spells if each.cause != arrivals.MIGRATED})
    return NotFound(
        "This replica never had that version"
        + "".join(f", or cannot tell because {cause}" for cause in causes)
        + ".\nhint: each replica has a history of its own. Ask the one that gave the version."
    )


def _text(time: int) -> str:
    return to_datetime(time).isoformat()
