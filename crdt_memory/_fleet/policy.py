"""Writing the fleet's policy. `_model.policy` reads it."""

from collections.abc import Iterable, Mapping
from hashlib import sha256
from typing import Any

from crdt_memory._errors import Invalid, NotFound
from crdt_memory._model import policy as rules
from crdt_memory._model.op import name_hash
from crdt_memory._model.values import TYPES
from crdt_memory._store import arguments
from crdt_memory._store.replica import Replica
from crdt_memory_integrity import origins
from crdt_memory_integrity.names import loose

from .membership import find_voice
from .policy_writer import set_policy

__all__ = ["alias", "define", "set_policy", "settings", "trust"]

_PYTHON_TYPES = {
    str: "text",
    int: "integer",
    float: "number",
    bool: "boolean",
    list: "list",
    dict: "object",
}
_TYPE_NAMES = {"string": "text", **{kind.__name__: name for kind, name in _PYTHON_TYPES.items()}}


def define(
    replica: Replica,
    predicate: str,
    *,
    many: bool,
    exact: bool,
    kind: str | type | None,
    choices: Iterable[Any] | None,
    quorum: int,
    owners: Iterable[Any] | None,
) -> None:
    value: dict[str, Any] = {"many": bool(many), "exact": bool(exact)}
    value["quorum"] = arguments.whole("quorum", quorum)
    if kind is not None:
        named = _TYPE_NAMES.get(str(getattr(kind, "__name__", kind)), kind)
        value["type"] = arguments.choice("type", named, TYPES)
    if choices is not None:
        value["choices"] = arguments.json_value("choices", _some("choices", choices))
    if owners is not None:
        value["owners"] = sorted({_owner(replica, owner) for owner in _some("owners", owners)})
    name = name_hash(replica.fleet, loose(arguments.name("predicate", predicate)))
    set_policy(replica, rules.DEFINE, {name: value})


def alias(replica: Replica, a: str, b: str, *, linked: bool) -> None:
    pair = sorted({name_hash(replica.fleet, arguments.name("subject", name)) for name in (a, b)})
    if len(pair) < 2:
        raise Invalid(f"{a!r} is already itself.\nhint: an alias joins two different names.")
    name = sha256(b"".join(pair)).digest()
    with replica.db.write():
        if not linked and name not in replica.rules().topic(rules.ALIAS):
            raise NotFound(
                f"{a!r} and {b!r} were not made aliases.\nhint: name the pair given to `alias`."
            )
        set_policy(replica, rules.ALIAS, {name: pair if linked else None})


def trust(replica: Replica, origin: str, level: str) -> None:
    name = name_hash(replica.fleet, arguments.origin_name(origin))
    set_policy(replica, rules.TRUST, {name: arguments.choice("level", level, rules.TRUST_LEVELS)})


def settings(replica: Replica, changes: Mapping[str, Any]) -> dict[str, Any]:
    for name, value in changes.items():
        _, check, wanted = rules.SETTINGS[arguments.choice("setting", name, rules.SETTINGS)]
        if not check(value):
            raise Invalid(f"`{name}` cannot be {value!r:.60}.\nhint: use {wanted}.")
    if changes:
        named = {name_hash(replica.fleet, name): value for name, value in changes.items()}
        set_policy(replica, rules.SETTING, named)
    with replica.db.read():
        return {name: replica.rules().setting(name) for name in rules.SETTINGS}


def _some(what: str, values: object) -> list[Any]:
    if found := arguments.several(what, values):
        return found
    raise Invalid(f"With no {what}, nothing could be written.\nhint: name some, or leave them out.")


def _owner(replica: Replica, owner: Any) -> bytes:
    if not isinstance(owner, str) or ":" not in owner:
        return find_voice(replica, owner)
    if agent := origins.agent_in(owner):
        return find_voice(replica, agent)
    return name_hash(replica.fleet, arguments.origin_name(owner))
