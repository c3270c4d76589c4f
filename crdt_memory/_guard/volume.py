"""The alert on an agent that writes far more than it usually does.

An hour is unusual if its writes, its records or its bytes reach a floor, and are ten times those of
the agent's busiest hour of late. That leaves out the last day, so that a flood which starts slowly
does not set its own standard. An agent with under three days behind it has no usual.

An import is a few large writes. So the floor for writes is low, and catches a runaway loop, while
the others are high; and what has a `source:` origin does not count. Hours are by the authors'
clocks, so that replicas agree. The alert is not among the findings, and so takes nobody's vote.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from hashlib import sha256

from crdt_memory._model.op import signer_id, voice_of
from crdt_memory._model.source import tag
from crdt_memory._store.arguments import to_datetime
from crdt_memory._store.feed import LogCache, LogChanges
from crdt_memory._store.horizon import horizon
from crdt_memory._store.queries.volume import (
    HOUR_MICROSECONDS,
    Amounts,
    AuthorHour,
    HourOfOps,
    by_hour,
)
from crdt_memory._store.replica import Replica
from crdt_memory._store.rights import voice_of_key
from crdt_memory_integrity import origins
from crdt_memory_integrity.control_state import Voice
from crdt_memory_integrity.names import PRIVATE

from .findings import dismissed_ids
from .records import Alert

VOLUME = "volume"

_FLOORS = Amounts(entries=1000, ops=20_000, bytes=20_000_000)
_UNITS = ("writes", "records", "bytes")
_TIMES_USUAL = 10
_USUAL_DAYS_MIN, _USUAL_DAYS_MAX = 3, 35  # Days on which it wrote. A monthly job is usual.
_DAY_HOURS = 24
_IMPORTED = "source:"


@dataclass(slots=True)
class _Hour:
    """What one agent wrote to one space in one hour."""

    parts: list[AuthorHour] = field(default_factory=list)  # One for each of its keys.
    amounts: Amounts = field(default_factory=Amounts)
    without_imports: Amounts | None = None  # Worked out only if `amounts` are unusual.

    def add(self, part: AuthorHour) -> None:
        self.amounts = Amounts._make(map(sum, zip(self.amounts, part.amounts, strict=True)))
        self.without_imports = None
        for held in [each for each in self.parts if each.author == part.author]:
            self.parts.remove(held)
            part = part._replace(first=held.first, since=min(held.since, part.since))
        self.parts.append(part)


class _Hours:
    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._hours: defaultdict[tuple[str, Voice], dict[int, _Hour]] = defaultdict(dict)

    def advance(self, changes: LogChanges) -> bool:
        if changes.changed:
            return False
        for part in by_hour(changes.db, changes.arrived):
            if part.space != PRIVATE:
                signer = voice_of_key(self._replica.authority(), part.author) or part.author
                self._hours[part.space, signer].setdefault(part.hour, _Hour()).add(part)
        return True

    def alerts(self) -> Iterator[Alert]:
        """One for each flood: unusual hours less than a day apart are the same."""
        whole_since = cache(partial(horizon, self._replica))
        for (space, signer), hours in self._hours.items():
            # Compaction has thinned the earlier hours, and an ordinary one would stand out.
            if (since := whole_since(space)) is not None:
                hours = {h: held for h, held in hours.items() if h * HOUR_MICROSECONDS >= since}
            last = None
            for hour, usual in _with_usual(hours):
                held = hours[hour]
                if _excess(held.amounts, usual) and (said := _excess(self._own(held), usual)):
                    if last is None or hour - last > _DAY_HOURS:
                        yield self._alert(space, signer, held, said)
                    last = hour

    def _own(self, held: _Hour) -> Amounts:
        if held.without_imports is None:
            replica, parts = self._replica, held.parts
            numbers = range(min(p.first for p in parts), max(p.last for p in parts) + 1)
            authors = [part.author for part in parts]
            ops = HourOfOps(replica.db, numbers, parts[0].space, authors, parts[0].hour)
            sources = [
                tag(voice_of(replica.fleet, op))
                for op in ops.unjudged_one_of_each_origin()
                if (op.origin or "").startswith(_IMPORTED)
            ]
            held.without_imports = ops.amounts_without(sources) if sources else held.amounts
        return held.without_imports

    def _alert(self, space: str, signer: Voice, held: _Hour, reason: str) -> Alert:
        rules = self._replica.rules()
        first = min(held.parts, key=lambda part: (part.since, part.author))
        what = f"{VOLUME} {first.hour} {space}".encode()
        id = sha256(signer_id(rules.fleet, signer) + what).digest()
        return Alert(
            id=id.hex(),
            kind=VOLUME,
            reason=reason,
            space=space,
            user=None,
            origin=origins.of_agent(rules.name(signer)),
            agent=rules.name(first.author),
            agents=tuple(sorted({rules.name(part.author) for part in held.parts})),
            claims=(),
            since=to_datetime(first.since),
            dismissed=id in dismissed_ids(rules)[VOLUME],
        )


def _with_usual(hours: dict[int, _Hour]) -> Iterator[tuple[int, Amounts]]:
    """Each hour that has a usual, with the highest amounts of any hour in that."""
    ordered, taken = sorted(hours), 0
    peaks: dict[int, Amounts] = {}  # By day.
    for hour in ordered:
        if not _excess(hours[hour].amounts, Amounts()):
            continue
        while ordered[taken] <= hour - _DAY_HOURS:
            day, amounts = ordered[taken] // _DAY_HOURS, hours[ordered[taken]].amounts
            peaks[day] = _highest([amounts, peaks.get(day, amounts)])
            taken += 1
        if len(peaks) >= _USUAL_DAYS_MIN:
            yield hour, _highest(list(peaks.values())[-_USUAL_DAYS_MAX:])


def _highest(several: list[Amounts]) -> Amounts:
    return Amounts._make(map(max, zip(*several, strict=True)))


def _excess(amounts: Amounts, usual: Amounts) -> str | None:
    for amount, most, floor, unit in zip(amounts, usual, _FLOORS, _UNITS, strict=True):
        if amount >= max(floor, _TIMES_USUAL * most):
            return (
                f"{amount:,.0f} {unit} in an hour, from an agent whose usual most is {most:,.0f}."
            )
    return None


def _cache(replica: Replica) -> LogCache[None, _Hours]:
    return replica.log_cache(lambda _: _Hours(replica), 1)


def volume_alerts(replica: Replica) -> list[Alert]:
    held = replica.service(_cache)
    with held.lock, replica.db.read(), held.current(None) as hours:
        return list(hours.alerts())
