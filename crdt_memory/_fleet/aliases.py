"""Saying that two names stand for one thing."""

from hashlib import sha256

from crdt_memory._errors import Invalid, NotFound
from crdt_memory._model import policy as rules
from crdt_memory._model.op import name_hash
from crdt_memory._model.subjects import subjects_of
from crdt_memory._model.values import spelling
from crdt_memory._store import arguments
from crdt_memory._store.queries.erasure import unjudged_on_subject
from crdt_memory._store.replica import Replica

from .policy_writer import set_policy


def alias(replica: Replica, a: str, b: str, *, linked: bool) -> None:
    given = [arguments.name("subject", name) for name in (a, b)]
    pair = sorted({name_hash(replica.fleet, name) for name in given})
    if len(pair) < 2:
        raise _itself(a)
    name = sha256(b"".join(pair)).digest()
    with replica.db.write():
        held = replica.rules()
        if not linked and name not in held.topic(rules.ALIAS):
            raise _not_aliases(a, b, "alias")
        set_policy(replica, rules.ALIAS, {name: pair if linked else None})
        if linked and held.control.level >= 2:
            loose = sorted(name_hash(replica.fleet, spelling(each)) for each in given)
            if loose != pair:
                set_policy(replica, rules.LOOSE_ALIAS, {name: loose})


def carry_aliases_over(replica: Replica) -> None:
    """Give each alias from level 1 its loose form. Policy has only hashes, so this finds the names
    in the claims. Call it before `names` turns loose."""
    held, fleet = replica.rules(), replica.fleet
    carried = {}
    for name, pair in held.alias_pairs.items():
        if name not in held.topic(rules.LOOSE_ALIAS):
            used = {s for op in unjudged_on_subject(replica.db, pair) for s in subjects_of(op)}
            loose = {name_hash(fleet, each): name_hash(fleet, spelling(each)) for each in used}
            if (respelt := sorted(loose.get(each, each) for each in pair)) != pair:
                carried[name] = respelt
    set_policy(replica, rules.LOOSE_ALIAS, carried)


def alias_predicate(replica: Replica, a: str, b: str, *, linked: bool) -> None:
    pair = sorted({spelling(arguments.name("predicate", name)) for name in (a, b)})
    name = sha256(b"".join(name_hash(replica.fleet, each) for each in pair)).digest()
    with replica.db.write():
        replica.require_level(2, "An alias of a predicate")
        if len(pair) < 2:
            raise _itself(a)
        held = replica.rules()
        if not linked and name not in held.topic(rules.PREDICATE_ALIAS):
            raise _not_aliases(a, b, "alias_predicate")
        definitions = [held.definition(each) for each in (a, b)]
        defined = [each for each in definitions if each.many is not None]
        if linked and (any(each.exact for each in defined) or defined[:1] != defined[-1:]):
            raise Invalid(
                f"{a!r} and {b!r} are defined differently, or as exact, so they cannot be one.\n"
                "hint: `define` them alike first, without `exact`."
            )
        set_policy(replica, rules.PREDICATE_ALIAS, {name: pair if linked else None})


def _itself(name: str) -> Invalid:
    return Invalid(f"{name!r} is already itself.\nhint: an alias joins two different names.")


def _not_aliases(a: str, b: str, verb: str) -> NotFound:
    return NotFound(
        f"{a!r} and {b!r} were not made aliases.\nhint: name the pair given to `{verb}`."
    )
