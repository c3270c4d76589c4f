"""What must hold among any fleet's members once its network has healed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields, is_dataclass
from typing import Any, NamedTuple

from crdt_memory._beliefs.records import Belief
from crdt_memory._memory import Memory
from crdt_memory._store.queries import inspection
from crdt_memory._view import View
from crdt_memory_integrity.authority import Authority, Grant
from crdt_memory_integrity.entry import Entry, decode_entry
from crdt_memory_integrity.names import CONTROL, PRIVATE
from crdt_memory_integrity.refusal import Refused

from ._agent import Agent
from ._replicas import entries_of, query

Answers = dict[str, Any]
"""What one view replied, by question."""

Ask = Callable[[View], Answers]

_USERS_ASKED_MAX = 8


class InTenant(NamedTuple):
    tenant: str
    user: str | None


Who = str | InTenant | None
"""A user with no tenant, a tenant or one of its users, or nobody."""


def names_of(who: Who) -> tuple[str | None, str | None]:
    """The tenant and the user."""
    return who if isinstance(who, InTenant) else (None, who)


def beliefs(view: View) -> Answers:
    return {f"get({b.subject!r}, {b.predicate!r})": b for b in view.beliefs()}


def view_of(memory: Memory, space: str, who: Who) -> View:
    tenant, user = names_of(who)
    if user is None:
        return memory.view(space=space, tenant=tenant)
    return memory.view(space=space, tenant=tenant, user=user)


def spaces_of(memory: Memory) -> list[str]:
    with memory._replica.db.read():
        return sorted(memory._replica.log.spaces())


def users_of(memory: Memory, space: str) -> list[Who]:
    """The agent's own view, and some of the users and tenants who have written in a space."""
    if space == CONTROL:
        return []
    ops = query(memory, inspection.unjudged_first_of_each_scope, space)
    found = (InTenant(op.tenant, op.user) if op.tenant else op.user for op in ops)
    return [None, *sorted(filter(None, found), key=str)[:_USERS_ASKED_MAX]]


def members(agents: Sequence[Agent]) -> list[Agent]:
    """As the founder, who comes first and cannot be revoked, sees them."""
    control = agents[0].replica.control()
    return [agent for agent in agents if agent.key.public in control.members]


def readers(agents: Sequence[Agent]) -> Iterator[tuple[str, list[Agent]]]:
    """Each shared space, and the members that may read it."""
    control, current = agents[0].replica.control(), members(agents)
    for space in sorted({s for agent in current for s in spaces_of(agent.memory)} - {PRIVATE}):
        yield space, [agent for agent in current if control.reads(agent.key.public, space)]


def in_step(agents: Sequence[Agent]) -> bool:
    for space, (first, *others) in readers(agents):
        held = _holdings(first, space)
        if any(_holdings(other, space) != held for other in others):
            return False
    return not _unknown_to_founder(agents)


def check_agreement(agents: Sequence[Agent], ask: Ask) -> None:
    """Equal answers, then equal entries and digests: a belief tells the reader more than a hash."""
    for agent in _unknown_to_founder(agents):
        raise AssertionError(f"{agent.name} is a member, and {agents[0].name} has not heard of it.")
    groups = list(readers(agents))
    for space, (first, *others) in groups:
        for user in users_of(first.memory, space):
            ours = ask(view_of(first.memory, space, user))
            for other in (other for other in others if _holds(other, space)):
                theirs = ask(view_of(other.memory, space, user))
                problem = f"The agents differ {where(space, user)}"
                check_same(problem, first.name, ours, other.name, theirs)
    for space, (first, *others) in groups:
        held, digest = _holdings(first, space), _digest(first, space)
        for other in others:
            pair = f"{first.name} and {other.name}"
            if _holdings(other, space) != held:
                raise AssertionError(f"{pair} hold different entries of {space!r}.")
            if _digest(other, space) != digest:
                raise AssertionError(f"{pair} hold the same of {space!r}, with different digests.")


def check_nothing_lost(agents: Sequence[Agent], excused: set[bytes]) -> None:
    """Each agent holds all it wrote. Members agree, so they hold it too. Ids can be `excused`."""
    for agent in agents:
        held = query(agent.memory, inspection.entry_hashes)
        bodiless = query(agent.memory, inspection.ids_without_body)
        lost = [entry for entry in agent.acknowledged if entry not in held]
        lost += [op_id for op_id in bodiless if op_id not in excused]
        if lost:
            raise AssertionError(f"{agent.name} has lost the write {lost[0].hex()[:8]}.")


def check_same(problem: str, one: str, ours: Answers, other: str, theirs: Answers) -> None:
    """Raise with the first answer that differs."""
    for question in sorted(ours.keys() | theirs.keys()):
        a, b = ours.get(question), theirs.get(question)
        if a != b:
            plain = isinstance(a, Belief) and str(a) != str(b)
            path, a, b = ("", a, b) if plain else _narrow(a, b)
            raise AssertionError(
                f"{problem}, on {question}{path}:\n  {one}: {a!s:.600}\n  {other}: {b!s:.600}"
            )


def where(space: str, who: Who) -> str:
    tenant, user = names_of(who)
    return (
        f"in {space!r}" + f" for the user {user!r}" * bool(user) + f" of {tenant!r}" * bool(tenant)
    )


def _unknown_to_founder(agents: Sequence[Agent]) -> list[Agent]:
    """Those that can prove a grant which the founder lacks, and which nobody has revoked.

    Without this, a founder that had lost its replica would agree with itself at once.
    """
    known = agents[0].replica.control().names
    unheard = [agent for agent in agents if agent.key.public not in known]
    if not unheard:
        return []
    fleet, held = agents[0].fleet, [entries_of(agent.memory) for agent in agents]
    pooled = _members(fleet, [entry for entries in held for entry in entries])
    # A thief's departure may wait at the founder for the very entries of a proof, and void it.
    raws = query(agents[0].memory, inspection.pending_entries, CONTROL)
    pending = [decode_entry(raw, None) for raw in raws]

    def can_prove(agent: Agent) -> bool:
        key = agent.key.public
        with agent.replica.db.read():
            chain = set(agent.replica.authority().chain(key))
        proof = [entry for entry in entries_of(agent.memory) if entry.hash in chain]
        believed = _members(fleet, [*held[0], *proof, *pending])
        grants = agent.replica.control().members.get(key, ())[:1]
        return key in believed and any(grant in pooled.get(key, ()) for grant in grants)

    return list(filter(can_prove, unheard))


def _members(fleet: bytes, entries: Sequence[Entry]) -> Mapping[bytes, Sequence[Grant]]:
    authority = Authority(fleet)
    waiting = [entry for entry in entries if entry.header.space == CONTROL]
    while ready := [entry for entry in waiting if entry.header.grant in authority.grants]:
        waiting = [entry for entry in waiting if entry.header.grant not in authority.grants]
        for entry in ready:
            with suppress(Refused):
                authority.admits(entry)
                authority.add(entry)
    return authority.state().members


def _holdings(agent: Agent, space: str) -> list[bytes]:
    return query(agent.memory, inspection.heads_and_gaps, space)


def _holds(agent: Agent, space: str) -> bool:
    with agent.replica.db.read():
        return agent.replica.holds(space)


def _digest(agent: Agent, space: str) -> str:
    with agent.replica.db.read():
        return agent.replica.log.digest(space)


def _narrow(a: Any, b: Any, path: str = "") -> tuple[str, Any, Any]:
    """The innermost part in which two records differ."""
    if type(a) is type(b) and is_dataclass(a):
        parts = [(f".{f.name}", getattr(a, f.name), getattr(b, f.name)) for f in fields(a)]
    elif type(a) is type(b) and isinstance(a, list | tuple) and len(a) == len(b):
        parts = [(f"[{at}]", a[at], b[at]) for at in range(len(a))]
    else:
        parts = []
    return next((_narrow(x, y, path + step) for step, x, y in parts if x != y), (path, a, b))
