"""What a predicate may hold, and which predicates are one."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from crdt_memory_integrity import names, shapes

from .op import Op, name_hash, signer_id, voice_of
from .values import TYPES, spelling, value_key

T = TypeVar("T", bytes, str)


@dataclass(frozen=True, slots=True, kw_only=True)
class Definition:
    """What a predicate may hold, and who may say so."""

    many: bool | None = None  # None leaves it to the claims: relations hold many.
    exact: bool = False
    type: str | None = None
    choices: list[Any] | None = None
    quorum: int = 1
    owners: list[bytes] | None = None  # Agents' keys, and hashes of voices and origins.
    half_life: int | None = None  # Microseconds.
    lenient: bool = False  # From level 2. It is not stored.

    @property
    def restricts_writes(self) -> bool:
        unrestricted = self.type is None and self.choices is None and self.owners is None
        return self.quorum > 1 or not unrestricted

    def key(self, value: Any) -> bytes:
        """Equal for values that agree."""
        return value_key(value, exact=self.exact, lenient=self.lenient)

    def content(self, op: Op) -> tuple[bytes, bool]:
        """Equal for two claims of one slot, or two notes, that say the same."""
        if op.kind == "note":
            return value_key(op.text, exact=True), False
        return self.key(op.value), op.denial

    def holds_many(self, *, relation: bool) -> bool:
        """For a relation, or for a plain claim."""
        return relation if self.many is None else self.many

    def fits(self, value: Any) -> bool:
        if self.type is not None and not TYPES[self.type](value):
            return False
        return self.choices is None or self.key(value) in map(self.key, self.choices)

    def owned_by(self, fleet: bytes, op: Op) -> bool:
        if self.owners is None:
            return True
        named = (op.author, signer_id(fleet, op.signer), voice_of(fleet, op))
        return any(each in self.owners for each in named)


UNDEFINED = Definition()

FIELDS: dict[str, shapes.Check] = {
    "many": lambda many: type(many) is bool,
    "exact": lambda exact: type(exact) is bool,
    "type": shapes.one_of(*TYPES),
    "choices": lambda choices: type(choices) is list and shapes.json_value(choices),
    "quorum": lambda quorum: type(quorum) is int and quorum >= 1,
    "owners": shapes.list_of(shapes.digest, 4096),
}
LEVEL_2_FIELDS = {**FIELDS, "half_life": lambda time: type(time) is int and time > 0}


class Predicate(NamedTuple):
    name: str  # Equal for predicates whose claims compete.
    columns: tuple[str, ...]  # Where the store files those claims.
    definition: Definition


class Predicates:
    """At level 1 only case is ignored, as in 0.1. Level 2 also joins spellings and aliases."""

    def __init__(
        self,
        fleet: bytes,
        definitions: Mapping[bytes, Definition],
        aliases: Mapping[str, tuple[str, ...]],
        level: int,
    ) -> None:
        self._fleet = fleet
        self._definitions = definitions
        self._aliases = aliases
        self._level = level
        self._undefined = Definition(lenient=level >= 2)

    def resolve(self, predicate: str) -> Predicate:
        words = spelling(predicate)
        if self._level >= 2 and not (self._definitions or self._aliases):  # As is usual.
            return Predicate(words, (words,), self._undefined)
        folded, group = names.loose(predicate), self._aliases.get(words, (words,))
        own = self._definitions.get(name_hash(self._fleet, folded))
        shared = self._first(v for each in group for v in written_forms(each))
        # Spellings that 0.1 defined apart stay apart, or one would shed its owners or quorum.
        if self._level < 2 or own not in (None, shared):
            found = Predicate(folded, (words,), own or self._undefined)
        else:
            found = Predicate(group[0], group, shared or self._undefined)
        if found.definition.exact:
            return Predicate(names.exact(predicate), (words,), found.definition)
        return found

    def _first(self, forms: Iterable[str]) -> Definition | None:
        held = (self._definitions.get(name_hash(self._fleet, form)) for form in forms)
        return next(filter(None, held), None)


def written_forms(words: str) -> list[str]:
    """The usual ways to write a predicate. 0.1 filed a definition under the one it was given."""
    return list(dict.fromkeys(words.replace(" ", mark) for mark in " _-"))


def groups_of(pairs: Iterable[Iterable[T]]) -> dict[T, tuple[T, ...]]:
    """For each name, all that the pairs join it to, itself included, in order."""
    groups: dict[T, set[T]] = {}
    for pair in map(set, pairs):
        merged = pair.union(*(groups.get(name, ()) for name in pair))
        groups.update(dict.fromkeys(merged, merged))
    return {name: tuple(sorted(group)) for name, group in groups.items()}
