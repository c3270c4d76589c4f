"""The fleet's policy, in the form that readers use. A malformed setting is as good as none."""

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import Any

from crdt_memory_integrity import origins, shapes
from crdt_memory_integrity.control_state import ControlState, ControlSummary, Voice
from crdt_memory_integrity.names import loose

from .fusion import Calibration
from .op import Op, name_hash, signer_id, users_behind, voice_of
from .values import TYPES, value_key

# Policy topics, with what each one's name and value hold.
DEFINE = "define"  # The predicate's hash; a `Definition`'s fields.
ALIAS = "alias"  # A hash of the pair; the two subjects' hashes.
TRUST = "trust"  # The origin's hash; a level.
CALIBRATION = "calibration"  # Any hash; one shard.
SETTING = "setting"  # The setting's name's hash; its value.
QUARANTINE = "quarantine"  # A random id; an `Order`'s fields.
FORGET = "forget"  # The hash of a user to erase; the hash of that user's origin.

TRUST_LEVELS = ("trusted", "unverified")
_TRUSTED_KINDS = ("tool:", "source:")

SETTINGS: dict[str, tuple[Any, shapes.Check, str]] = {
    "lesson_quorum": (2, lambda q: type(q) is int and 2 <= q <= 1000, "a whole number from 2 up"),
    "lesson_agreement": ("response", shapes.one_of("response", "phrase"), "response or phrase"),
}
"""Each setting's default, its check, and that check in words."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Definition:
    """What a predicate may hold, and who may say so."""

    many: bool | None = None  # None leaves it to the claims: relations hold many.
    exact: bool = False
    type: str | None = None
    choices: list[Any] | None = None
    quorum: int = 1
    owners: list[bytes] | None = None  # Agents' keys and origins' hashes.

    def fits(self, value: Any) -> bool:
        if self.type is not None and not TYPES[self.type](value):
            return False
        if self.choices is None:
            return True
        key = value_key(value, exact=self.exact)
        return any(key == value_key(choice, exact=self.exact) for choice in self.choices)

    def owned_by(self, fleet: bytes, op: Op) -> bool:
        if self.owners is None:
            return True
        named = (op.author, signer_id(fleet, op.signer), voice_of(fleet, op))
        return any(each in self.owners for each in named)


UNDEFINED = Definition()

_DEFINITION: dict[str, shapes.Check] = {
    "many": lambda many: type(many) is bool,
    "exact": lambda exact: type(exact) is bool,
    "type": shapes.one_of(*TYPES),
    "choices": lambda choices: type(choices) is list and shapes.json_value(choices),
    "quorum": lambda quorum: type(quorum) is int and quorum >= 1,
    "owners": shapes.list_of(shapes.digest, 4096),
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Order:
    """A quarantine order. It hides the ops that match all that it names."""

    claims: list[bytes] | None = None
    user: bytes | None = None  # A name hash, like `origin`.
    origin: bytes | None = None
    agent: bytes | None = None  # A key.
    since: int | None = None
    reason: str = ""

    def hides(self, fleet: bytes, op: Op, keys: Container[bytes]) -> bool:
        """`keys` are the op's author and those that it was rotated from."""
        return (
            (self.claims is None or op.id in self.claims)
            and (self.agent is None or self.agent in keys)
            and (self.since is None or op.time >= self.since)
            and (self.origin is None or voice_of(fleet, op) == self.origin)
            and (self.user is None or self.user in users_behind(fleet, op))
        )


_ORDER: dict[str, shapes.Check] = {
    "claims": shapes.list_of(shapes.digest, 8192),
    "user": shapes.digest,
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

    def definition(self, predicate: str) -> Definition:
        if not self._definitions:
            return UNDEFINED
        return self._definitions.get(name_hash(self.fleet, loose(predicate)), UNDEFINED)

    def aliases(self, subject: str) -> tuple[bytes, ...]:
        """The hashes of every name for this subject, in order."""
        digest = name_hash(self.fleet, subject)
        return self.alias_groups.get(digest) or (digest,)

    def trusts(self, origin: str | None) -> bool:
        if origin is None:
            return True
        if self._trust:
            for name in origins.patterns(origin):
                if (level := self._trust.get(name_hash(self.fleet, name))) in TRUST_LEVELS:
                    return bool(level == "trusted")
        return origin.startswith(_TRUSTED_KINDS)

    def quarantines(self, op: Op) -> bool:
        """Whether an order names the op itself, whatever it rests on."""
        return bool(self.orders) and any(self.hides(order, op) for order in self.orders.values())

    def hides(self, order: Order, op: Op) -> bool:
        """An order on an agent follows it to any key that it rotates to."""
        keys = [op.author]
        while (earlier := self.control.predecessors.get(keys[-1])) and earlier not in keys:
            keys.append(earlier)
        return order.hides(self.fleet, op, keys)

    def is_admin(self, key: bytes) -> bool:
        return self.control.is_admin(key)

    def name(self, agent: Voice) -> str:
        """A key's name, or a voice's."""
        return agent if isinstance(agent, str) else self.control.names.get(agent) or agent.hex()[:8]

    def origin(self, op: Op) -> str:
        """On whose word an op was written, as readers see it."""
        return op.origin or origins.of_agent(self.name(op.signer))

    def writer(self, op: Op) -> str:
        """The user for whom an op was written, or else its agent."""
        return op.user or origins.of_agent(self.name(op.signer))

    def with_orders(self, orders: Mapping[bytes, Order]) -> "Rules":
        """These rules as they would be under other quarantine orders."""
        rules = Rules(self.fleet, self.control)
        rules.orders = dict(orders)
        return rules

    @cached_property
    def orders(self) -> dict[bytes, Order]:
        parsed = _parse(self.topic(QUARANTINE), _ORDER, Order)
        return {
            name: order
            for name, order in parsed.items()
            if order.claims or order.user or order.origin or order.agent
        }

    @property
    def can_hide(self) -> bool:
        """Whether an op that replaced another may not count, which brings the other back."""
        return bool(self.orders or self.control.has_revocations or self._definitions)

    @cached_property
    def fingerprint(self) -> bytes:
        """Changes with any policy that reads depend on. Grants and orders to erase are not such."""
        named = (names for topic, names in self.control.policy.items() if topic != FORGET)
        winners = sorted(ops[0].id for each in named for ops in each.values())
        return sha256(b"".join(winners)).digest()

    @cached_property
    def calibration(self) -> Calibration:
        return Calibration.from_policy(self.topic(CALIBRATION))

    @cached_property
    def alias_groups(self) -> dict[bytes, tuple[bytes, ...]]:
        groups: dict[bytes, set[bytes]] = {}
        for pair in self.topic(ALIAS).values():
            if shapes.list_of(shapes.digest, 2)(pair):
                merged = set(pair).union(*(groups.get(name, ()) for name in pair))
                groups.update(dict.fromkeys(merged, merged))
        return {name: tuple(sorted(group)) for name, group in groups.items()}

    @cached_property
    def _definitions(self) -> dict[bytes, Definition]:
        return _parse(self.topic(DEFINE), _DEFINITION, Definition)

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
