"""The fleet's policy, in the form that readers use.

A policy op sets a value under a *topic* and a 32-byte name. `crdt_memory_integrity.derivation`
decides which op wins each name, and knows nothing of what the values mean. That is decided here.

Policy can never be erased, so it names users, origins and subjects only by hash. A malformed
setting is as good as none. So is, in a level-1 fleet, one that 0.1 would pass over: there both
releases must give the same answers.
"""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from hashlib import sha256
from typing import Any

from crdt_memory_integrity import origins, shapes
from crdt_memory_integrity.control_state import ControlState, ControlSummary, Setting, Voice
from crdt_memory_integrity.names import name_hashes

from .definitions import FIELDS, LEVEL_2_FIELDS, Definition, Predicate, Predicates, groups_of
from .fusion import Calibration
from .op import Op, Party, name_hash, voice_of
from .values import spelling

# Policy topics, with what each one's name and value hold.
DEFINE = "define"  # The predicate's hash; a `Definition`'s fields.
ALIAS = "alias"  # A hash of the pair; the two subjects' hashes.
LOOSE_ALIAS = "loose alias"  # An alias's name; the hashes of its two subjects' spellings.
PREDICATE_ALIAS = "predicate alias"  # A hash of the pair; the two predicates' spellings.
TRUST = "trust"  # The origin's hash; a level.
CALIBRATION = "calibration"  # Any hash; one shard.
SETTING = "setting"  # The setting's name's hash; its value.
QUARANTINE = "quarantine"  # A random id; an `Order`'s fields.
RETAIN = "retain"  # The hash of a space; the microseconds for which its dead ops are kept.
FORGET = "forget"  # The hash of a user to erase; the hash of that user's origin.
FORGET_TENANT = "forget tenant"  # A hash of the value; the tenant's hash, and perhaps a user's.

TRUST_LEVELS = ("trusted", "unverified")
_TRUSTED_KINDS = ("tool:", "source:")

SETTINGS: dict[str, tuple[Any, shapes.Check, str]] = {
    "lesson_quorum": (2, lambda q: type(q) is int and 2 <= q <= 1000, "a whole number from 2 up"),
    "lesson_agreement": ("response", shapes.one_of("response", "phrase"), "response or phrase"),
    "lesson_vouching": (False, lambda on: type(on) is bool, "True or False"),
    "names": ("exact", shapes.one_of("exact", "loose"), "exact or loose"),
}
"""Each setting's default, its check, and that check in words."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Order:
    """A quarantine order. It hides the ops that match all that it names."""

    claims: list[bytes] | None = None
    user: bytes | None = None  # A name hash, like `tenant` and `origin`.
    tenant: bytes | None = None
    origin: bytes | None = None
    agent: bytes | None = None  # A key.
    since: int | None = None
    reason: str = ""

    @property
    def party(self) -> Party:
        return Party(self.tenant, self.user)

    @property
    def has_target(self) -> bool:
        return bool(self.claims or self.user or self.tenant or self.origin or self.agent)

    def hides(self, fleet: bytes, op: Op, keys: Container[bytes]) -> bool:
        """`keys` are the op's author and those that it was rotated from."""
        return (
            (self.claims is None or op.id in self.claims)
            and (self.agent is None or self.agent in keys)
            and (self.since is None or op.time >= self.since)
            and (self.origin is None or voice_of(fleet, op) == self.origin)
            and self.party.is_behind(fleet, op)
        )


_HASH_PAIR = shapes.list_of(shapes.digest, 2)
_NAME_PAIR = shapes.list_of(shapes.name, 2)
_ORDER: dict[str, shapes.Check] = {
    "claims": shapes.list_of(shapes.digest, 8192),
    "user": shapes.digest,
    "tenant": shapes.digest,
    "origin": shapes.digest,
    "agent": shapes.digest,
    "since": shapes.instant,
    "reason": shapes.text,
}


class Rules:
    """One control state's policy. Each part is parsed when it is first needed."""

    def __init__(self, fleet: bytes, control: ControlState | ControlSummary) -> None:
        self.fleet = fleet
        self.control = control

    def topic(self, topic: str) -> dict[bytes, Any]:
        """The winning value under each name, but for those withdrawn."""
        named = self.control.policy.get(topic, {})
        return {name: ops[0].value for name, ops in named.items() if ops[0].value is not None}

    def setting(self, name: str) -> Any:
        default, check, _ = SETTINGS[name]
        value = self.topic(SETTING).get(name_hash(self.fleet, name))
        return value if check(value) else default

    def history(self, space: str) -> int | None:
        """For how long a space keeps its dead ops. None is for ever."""
        value = self.topic(RETAIN).get(name_hash(self.fleet, space))
        return value if self.control.level >= 2 and type(value) is int and value >= 0 else None

    def predicate(self, predicate: str) -> Predicate:
        return self._predicates.resolve(predicate)

    def definition(self, predicate: str) -> Definition:
        return self._predicates.resolve(predicate).definition

    def subject_hash(self, subject: str) -> bytes:
        """What the store files a subject under."""
        return name_hash(self.fleet, spelling(subject) if self.loose_subjects else subject)

    def subject_hashes(self, subjects: Iterable[str]) -> list[bytes]:
        return name_hashes(self.fleet, map(spelling, subjects) if self.loose_subjects else subjects)

    def aliases(self, subject: str) -> tuple[bytes, ...]:
        """The hashes of every name for this subject, in order."""
        digest = self.subject_hash(subject)
        return self.alias_groups.get(digest) or (digest,)

    def trusts(self, origin: str | None) -> bool:
        if origin is None:
            return True
        if self._trust:
            for name in origins.patterns(origin):
                if (level := self._trust.get(name_hash(self.fleet, name))) in TRUST_LEVELS:
                    return bool(level == "trusted")
        return origin.startswith(_TRUSTED_KINDS) or self.is_model(origin)

    def is_model(self, origin: str | None) -> bool:
        """Whether it is a model's word. At level 1 that is an origin like any other, as in 0.1."""
        return origins.is_model(origin) and self.control.level >= 2

    def quarantines(self, op: Op) -> bool:
        """Whether an order names the op itself, whatever it rests on."""
        return bool(self.orders) and any(self.hides(order, op) for order in self.orders.values())

    def hides(self, order: Order, op: Op) -> bool:
        """An order on an agent follows it to any key that it rotates to."""
        return order.hides(self.fleet, op, self.control.keys_of(op.author))

    def is_admin(self, key: bytes) -> bool:
        return self.control.is_admin(key)

    def name(self, agent: Voice) -> str:
        """A key's name, or a voice's."""
        return agent if isinstance(agent, str) else self.control.names.get(agent) or agent.hex()[:8]

    def distinct_name(self, agent: Voice) -> str:
        """Its name, with the start of its key if another member has that name too."""
        name, control = self.name(agent), self.control
        rotated = {key for keys in control.predecessors.values() for key in keys}
        namesakes = {key for key, its in control.names.items() if its == name} - rotated
        if isinstance(agent, str) or all(agent in control.keys_of(key) for key in namesakes):
            return name
        return f"{name}/{agent.hex()[:8]}"

    def origin(self, op: Op) -> str:
        """On whose word an op was written, as readers see it."""
        return op.origin or origins.of_agent(self.name(op.signer))

    def writer(self, op: Op) -> str:
        """The user for whom an op was written, or else its tenant, or else its agent."""
        if op.tenant and not op.user:
            return origins.of_tenant(op.tenant)
        return op.user or origins.of_agent(self.name(op.signer))

    def erasure_orders(self) -> Iterator[tuple[Party, list[Setting]]]:
        """Each party that an admin has erased, with the orders. Each op is a new order."""
        for user, orders in self.control.policy.get(FORGET, {}).items():
            yield Party(None, user), list(orders)
        for orders in self.control.policy.get(FORGET_TENANT, {}).values():
            if _HASH_PAIR(names := orders[0].value) and names:
                yield Party(names[0], names[1] if len(names) > 1 else None), list(orders)

    def with_orders(self, orders: Mapping[bytes, Order]) -> "Rules":
        """These rules as they would be under other quarantine orders."""
        rules = Rules(self.fleet, self.control)
        rules.orders = dict(orders)
        return rules

    @cached_property
    def without_orders(self) -> "Rules":
        """As they would be once every quarantine is released."""
        return self.with_orders({})

    @cached_property
    def orders(self) -> dict[bytes, Order]:
        parsed = _parse(self.topic(QUARANTINE), _ORDER, Order)
        return {
            name: order
            for name, order in parsed.items()
            if order.has_target and (order.tenant is None or self.control.level >= 2)
        }

    @property
    def can_hide(self) -> bool:
        """Whether an op that replaced another may not count, which brings the other back."""
        return bool(self.orders or self.control.has_revocations or self._definitions)

    @property
    def parts_spellings(self) -> bool:
        """Whether two spellings of a predicate may be two predicates."""
        return self.control.level < 2 or bool(self._definitions)

    @cached_property
    def fingerprint(self) -> bytes:
        """Changes with any policy that reads depend on: no grant, retention or order to erase."""
        policy = self.control.policy
        named = (policy[topic] for topic in policy.keys() - {FORGET, FORGET_TENANT, RETAIN})
        winners = sorted(ops[0].id for each in named for ops in each.values())
        return sha256(b"".join(winners) + b"+" * (self.control.level - 1)).digest()

    @cached_property
    def calibration(self) -> Calibration:
        return Calibration.from_policy(self.topic(CALIBRATION), self.control.level)

    @cached_property
    def loose_subjects(self) -> bool:
        return self.control.level >= 2 and self.setting("names") == "loose"

    @cached_property
    def alias_pairs(self) -> dict[bytes, list[bytes]]:
        return {name: pair for name, pair in self.topic(ALIAS).items() if _HASH_PAIR(pair)}

    @cached_property
    def alias_groups(self) -> dict[bytes, tuple[bytes, ...]]:
        loose = self.topic(LOOSE_ALIAS) if self.loose_subjects else {}
        return groups_of(
            loose[name] if _HASH_PAIR(loose.get(name)) else pair
            for name, pair in self.alias_pairs.items()
        )

    @cached_property
    def predicate_groups(self) -> dict[str, tuple[str, ...]]:
        pairs = self.topic(PREDICATE_ALIAS).values() if self.control.level >= 2 else ()
        return groups_of(map(spelling, pair) for pair in pairs if _NAME_PAIR(pair))

    @cached_property
    def _predicates(self) -> Predicates:
        return Predicates(self.fleet, self._definitions, self.predicate_groups, self.control.level)

    @cached_property
    def _definitions(self) -> dict[bytes, Definition]:
        if self.control.level < 2:
            return _parse(self.topic(DEFINE), FIELDS, Definition)
        return _parse(self.topic(DEFINE), LEVEL_2_FIELDS, partial(Definition, lenient=True))

    @cached_property
    def _trust(self) -> dict[bytes, Any]:
        return self.topic(TRUST)


def _parse(
    values: dict[bytes, Any], checks: dict[str, shapes.Check], make: Callable[..., Any]
) -> dict[bytes, Any]:
    return {
        name: make(**value)
        for name, value in values.items()
        if type(value) is dict and all(f in checks and checks[f](v) for f, v in value.items())
    }
