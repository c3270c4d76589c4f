"""Checks of a simulation's arguments."""

from collections.abc import Iterable

from crdt_memory._errors import Invalid
from crdt_memory._store import arguments

_SECONDS_MAX = 10**10  # About 300 years.


def agent_names(agents: int | Iterable[str]) -> list[str]:
    if isinstance(agents, Iterable) and not isinstance(agents, str):
        names = [arguments.name("agent's name", name) for name in agents]
    else:
        names = [f"agent{n}" for n in range(arguments.whole("number of agents", agents))]
    if not names or len(set(names)) < len(names):
        raise Invalid("Each agent needs a name of its own.\nhint: give one or more, all different.")
    return names


def share(what: str, value: float) -> float:
    if type(value) not in (int, float) or not 0 <= value <= 1:
        raise Invalid(f"`{what}` cannot be {value!r:.60}.\nhint: give a share from 0 to 1.")
    return value


def number(what: str, value: float, *, signed: bool = False) -> float:
    if type(value) not in (int, float) or not -_SECONDS_MAX * signed <= value <= _SECONDS_MAX:
        raise Invalid(f"`{what}` cannot be {value!r:.60}.\nhint: give a number of seconds.")
    return value
