"""The short way to write a claim: as a copy of one that the full path has accepted.

Most of `believe`'s work depends on the view, the options and the policy, and gives the same answer
each time. So an accepted claim is kept as a template. It serves for another subject, predicate and
value if nothing is left to decide about those: the predicate has no rules, neither name has an
alias, and the slot is empty. Any other claim takes the full path.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from crdt_memory._model.op import Op
from crdt_memory._model.policy import Rules
from crdt_memory._model.replacement.statuses import LIVE
from crdt_memory._model.source import SlotKey, tag, topics_of
from crdt_memory._store import arguments
from crdt_memory._store.replica import Replica
from crdt_memory._store.short_append import ShortAppend
from crdt_memory_sync.lru import Lru

from .exposure import Exposure
from .lens import Lens
from .present import to_claim
from .records import Claim
from .viewpoint import Writer

_OPTIONS = frozenset(("origin", "confidence", "layer"))
_TEMPLATES_MAX = 1024
_OF_ONE_CLAIM = ("replaces", "supersedes", "shown")


class Template:
    """Make it and use it in a write transaction."""

    def __init__(
        self, lens: Lens, accepted: Op, reader: bytes | None, column_of: Callable[[str], str | None]
    ) -> None:
        """Its claims carry what `reader` was shown."""
        self.rules = lens.rules
        self.body = {
            name: item for name, item in accepted.body.items() if name not in _OF_ONE_CLAIM
        }
        self.body.update(subject=None, predicate=None, value=None)
        self._space, self._scope, self._reader = lens.space, lens.scope, reader
        self._markers = lens.markers(accepted)
        self._exposure = lens.replica.service(Exposure)
        self._column = column_of
        model = Op(0, b"", lens.space, accepted.author, 0, 0, False, lens.scope, 0, 0, self.body)
        self._short = ShortAppend(lens.replica, model, reader)

    @property
    def is_outdated(self) -> bool:
        return self._short.is_outdated

    def write(self, subject: str, predicate: str, value: Any) -> Claim | None:
        """None if the full path must write it."""
        body, rules = self.body.copy(), self.rules
        body["subject"] = subject = arguments.name("subject", subject)
        body["predicate"] = predicate = arguments.name("predicate", predicate)
        body["value"] = arguments.json_value("value", value)
        topic, column = rules.subject_hash(subject), self._column(predicate)
        if column is None or topic in rules.alias_groups:
            return None
        if self._reader and (shown := self._exposure.carry(self._reader)):
            body["shown"] = shown
        op = self._short.append(body, SlotKey(self._space, self._scope, tag(topic), column))
        return to_claim(op, rules, LIVE, self._markers) if op else None


class Templates(Lru[tuple[Hashable, Hashable], Template]):
    """A service, by a viewpoint's terms and an options' key. Hosts often make a view for each call.

    Use it only in a write transaction.
    """

    def __init__(self, replica: Replica) -> None:
        super().__init__(_TEMPLATES_MAX)
        self._rules: Rules | None = None

    def keep(self, writer: Writer, key: Hashable | None, accepted: Op) -> None:
        """Take a claim that has passed the full path as a template, if one is needed and can be."""
        viewpoint, lens = writer.viewpoint, writer.lens
        if key is None or viewpoint.inspects_content or _may_be_hidden(lens.rules, accepted):
            return
        if self._rules is not lens.rules:
            self._rules = lens.rules
            self._column_of = lru_cache(maxsize=1024)(partial(plain_column, lens.rules))
            self.clear()
        held = self.get((viewpoint.terms, key))
        if held is None or held.is_outdated:
            reader = viewpoint.reader if viewpoint.exposed else None
            self.put((viewpoint.terms, key), Template(lens, accepted, reader, self._column_of))


def _may_be_hidden(rules: Rules, op: Op) -> bool:
    """Whether an order hides claims like this one, or will from some time on."""
    return any(rules.hides(replace(order, since=None), op) for order in rules.orders.values())


def options_key(options: Mapping[str, Any]) -> Hashable | None:
    """None for options that a template cannot stand for.

    True equals 1, so types are checked. A working claim's expiry depends on when it is written.
    """
    for name, item in options.items():
        if name not in _OPTIONS or type(item) not in (str, float) or item == "working":
            return None
    return tuple(options.items())


def plain_column(rules: Rules, predicate: str) -> str | None:
    """Where a predicate's claims are filed, or None if it has rules or aliases."""
    _, columns, definition = rules.predicate(predicate)
    return columns[0] if len(columns) == 1 and not definition.restricts_writes else None


def plain_topics(rules: Rules, subjects: Sequence[str]) -> list[int | None]:
    """Where each subject's claims are filed, or None if it has an alias."""
    hashes, aliased = rules.subject_hashes(subjects), rules.alias_groups
    if aliased:
        return [None if its in aliased else tag(its) for its in hashes]
    return [*topics_of(hashes)]
