"""Writing the fleet's policy. `_model.policy` reads it."""

from collections.abc import Iterable, Mapping
from typing import Any

from crdt_memory._errors import Invalid
from crdt_memory._model import policy as rules
from crdt_memory._model.definitions import written_forms
from crdt_memory._model.op import name_hash
from crdt_memory._model.values import TYPES, spelling
from crdt_memory._store import arguments
from crdt_memory._store.replica import Replica
from crdt_memory_integrity import origins
from crdt_memory_integrity.names import CONTROL, PRIVATE, loose

from .aliases import carry_aliases_over
from .membership import find_voice
from .policy_writer import set_policy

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
    half_life: arguments.Duration | None,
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
    if half_life is not None:
        value["half_life"] = arguments.duration("half_life", half_life)
        replica.require_level(2, "A half-life")
    predicate = arguments.name("predicate", predicate)
    with replica.db.write():
        held = replica.rules()
        written: dict[str, Any] = {loose(predicate): value}
        if held.control.level >= 2:  # One definition for all its spellings and aliases.
            words = spelling(predicate)
            group = held.predicate_groups.get(words, (words,))
            forms = [*written, *(form for name in group for form in written_forms(name))]
            defined = held.topic(rules.DEFINE)
            outdated = [form for form in forms if name_hash(replica.fleet, form) in defined]
            # Each alias has its own copy, which it keeps if it is unlinked.
            written = dict.fromkeys(outdated) | dict.fromkeys(group, value)
        hashed = {name_hash(replica.fleet, form): each for form, each in written.items()}
        set_policy(replica, rules.DEFINE, hashed)


def trust(replica: Replica, origin: str, level: str) -> None:
    name = name_hash(replica.fleet, arguments.origin_name(origin))
    set_policy(replica, rules.TRUST, {name: arguments.choice("level", level, rules.TRUST_LEVELS)})


def retain(replica: Replica, space: str, history: arguments.Duration | None) -> None:
    if (space := arguments.space_name(space)) == PRIVATE:
        raise Invalid(
            "No checkpoint can name the private space, which only its own replica holds.\n"
            "hint: `erase` what it need not keep, or write such notes to a space of their own."
        )
    length = None
    if history is not None:
        length = round(arguments.seconds("history", history, may_be_zero=True) * 1e6)
    with replica.db.write():
        replica.grant_for(CONTROL)
        replica.require_level(2, "Retention")
        set_policy(replica, rules.RETAIN, {name_hash(replica.fleet, space): length})


def settings(replica: Replica, changes: Mapping[str, Any]) -> dict[str, Any]:
    for name, value in changes.items():
        _, check, wanted = rules.SETTINGS[arguments.choice("setting", name, rules.SETTINGS)]
        if not check(value):
            raise Invalid(f"`{name}` cannot be {value!r:.60}.\nhint: use {wanted}.")
    if changes:
        named = {name_hash(replica.fleet, name): value for name, value in changes.items()}
        with replica.db.write():
            if changes.get("names") == "loose":
                replica.require_level(2, 'names="loose"')
                carry_aliases_over(replica)
            if changes.get("lesson_vouching"):
                replica.require_level(2, "Vouching")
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
