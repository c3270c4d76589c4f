"""Loading a slot: all the claims on one subject and predicate, or all the notes with one key.

`ClaimStatuses` over a slot's whole history is the rule. A slot can be rewritten for a year, so
there are three shortcuts, each of which must give the same statuses. The fuzzer compares them.

Tips. While every uncovered op counts and is undated, all that they cover is replaced, unread.

A window. Where claims are dated, each voice's timeline is read backwards from the moment in
question, down to an *anchor*: a claim that succeeds all of that voice's earlier ones::

    Jan  Feb  Mar  Apr  May     now     Dec
              `--- loaded --'               May is retracted, so April is the anchor

Replacers. Links point only backwards, so but for dates, an op's status depends only on the ops that
name it. Only behind one that is hidden or less trusted must the search go further.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from crdt_memory._model.definitions import UNDEFINED, Definition
from crdt_memory._model.op import Op, name_hash, voice_of
from crdt_memory._model.source import SlotKey, tag
from crdt_memory._model.visibility import Viewer
from crdt_memory._model.walk import walk_ops
from crdt_memory_integrity.limits import TIME_MAX

from .statuses import FUTURE, LIVE, PROPOSED, ClaimStatuses, When, conforms, start_of


@dataclass(frozen=True, slots=True)
class SlotName:
    """Equal for claims that compete: aliases and the predicate's spelling are already applied."""

    topics: tuple[bytes, ...]  # Name hashes of the subject and its aliases, or of the key.
    predicate: str | None  # None for notes.
    columns: tuple[str, ...] = ("",)  # Where the store files the predicate and its aliases.


@dataclass(frozen=True, slots=True)
class Slot:
    name: SlotName
    definition: Definition
    ops: list[Op]  # Claims or notes, in the order of their ids. Hidden ones too: see `status`.
    status: dict[bytes, str]
    named: set[bytes]  # Those replaced by name.
    questions: list[Op]  # From `mark_open`.

    def current(self) -> list[Op]:
        """The live claims, and any proposals."""
        return [op for op in self.ops if self.status[op.id] in (LIVE, PROPOSED)]


class Slots:
    """Reads slots for one reader."""

    def __init__(self, viewer: Viewer, when: When) -> None:
        self._viewer = viewer
        self._source = viewer.source
        self.when = when

    def name(self, subject: str, predicate: str) -> SlotName:
        rules = self._viewer.rules
        resolved = rules.predicate(predicate)
        return SlotName(rules.aliases(subject), resolved.name, resolved.columns)

    def key_name(self, key: str) -> SlotName:
        return SlotName((name_hash(self._viewer.rules.fleet, key),), None)

    def name_of(self, op: Op) -> SlotName | None:
        if op.subject:
            return self.name(op.subject, op.predicate)
        return self.key_name(op.key) if op.kind == "note" and op.key else None

    def definition(self, name: SlotName) -> Definition:
        rules = self._viewer.rules
        return UNDEFINED if name.predicate is None else rules.definition(name.predicate)

    def assertion(self, claim: Op) -> tuple[SlotName | None, tuple[bytes, bool]]:
        """Equal for claims that say the same of one slot."""
        return self.name_of(claim), self._viewer.rules.definition(claim.predicate).content(claim)

    def needs_history(self, name: SlotName) -> bool:
        """Whether no shortcut applies."""
        return not self.when.present or self.definition(name).quorum > 1

    def read(self, name: SlotName, *, history: bool = False) -> Slot:
        """Unless `history`, ops that are not current may be left out."""
        if history or self.needs_history(name):
            return self.read_history(name)
        return self.read_part(name, until=self.when.now)

    def read_part(
        self,
        name: SlotName,
        *,
        until: int | None,
        voice: int | None = None,
        value: int | None = None,
    ) -> Slot:
        """The ops of one voice or value, by their tags. With `until`, a timeline is read only
        around that date."""
        definition = self.definition(name)
        found = [op for key in self._keys(name) for op in self._source.tips(key, voice, value)]
        ops = self._of_slot(name, found)
        # A timeline's one sample may be of another spelling of an exact predicate.
        if all(op.valid_from is None for op in found) and all(
            op.kind == "open" or self._keeps_buried(op, definition) for op in ops
        ):
            return self.judge(name, ops, tips=True)
        if until is None or definition.many or value is not None:
            return self.read_history(name, voice, value)
        return self._window(name, until, voice)

    def read_with_later(self, name: SlotName, moment: int) -> Slot:
        """As `read`, and with every op that starts after that moment."""
        source, later = self._source, []
        for key in self._keys(name):
            for voice in source.timeline_voices(key):
                count = 1
                while len(last := source.timeline(key, voice, TIME_MAX, count)) == count:
                    if start_of(last[-1]) <= moment:
                        break
                    count *= 8
                later += [op for op in last if start_of(op) > moment]
        if not later or self.definition(name).many or self.needs_history(name):
            return self.read(name)
        return self._window(name, self.when.now, None, later)

    def status(self, name: SlotName, op: Op) -> str:
        """One op's status, at no cost for the rest of its slot's history."""
        if op.valid_from is not None and not self.definition(name).many:
            return self._window(name, self.when.now, None, [op]).status[op.id]
        if op.action and op.valid_from is not None:
            return self.read_history(name).status[op.id]
        return self._with_replacers(name, [op], None).status[op.id]

    def changes_with_time(self, slot: Slot) -> bool:
        """Whether the clock alone can still start or end one of its claims."""
        source = self._source
        return (
            FUTURE in slot.status.values()
            or slot.definition.half_life is not None
            or any(op.expires is not None or op.valid_to is not None for op in slot.current())
            or any(
                start_of(last) > self.when.now
                for key in self._keys(slot.name)
                for voice in source.timeline_voices(key)
                for last in source.timeline(key, voice, TIME_MAX, 1)
            )
        )

    def judge(self, name: SlotName, ops: list[Op], *, tips: bool = False) -> Slot:
        definition = self.definition(name)
        if not ops:
            return Slot(name, definition, [], {}, set(), [])
        if len(ops) == 1 and tips and is_plain(ops[0]):  # Most slots. It has been seen to count.
            return Slot(name, definition, ops, {ops[0].id: LIVE}, set(), [])
        claims = [op for op in ops if op.kind != "open"]
        statuses = ClaimStatuses(self._viewer, claims, definition, self.when, tips=tips)
        return self._slot(name, ops, statuses)

    def read_history(
        self, name: SlotName, voice: int | None = None, value: int | None = None
    ) -> Slot:
        found = (op for key in self._keys(name) for op in self._source.history(key, voice, value))
        return self.judge(name, self._of_slot(name, list(found)))

    def _window(
        self, name: SlotName, until: int, voice: int | None, also: Sequence[Op] = ()
    ) -> Slot:
        source, keys = self._source, list(self._keys(name))
        undated = [op for key in keys for op in source.history(key, voice, None, timeline=False)]
        timelines = [
            (key, each)
            for key in keys
            for each in (source.timeline_voices(key) if voice is None else [voice])
        ]
        count = 2
        while True:
            windows = [source.timeline(key, each, until, count) for key, each in timelines]
            ops = self._of_slot(name, [*undated, *(op for some in windows for op in some), *also])
            statuses = self._with_replacers(name, [op for op in ops if op.kind != "open"], voice)
            if all(len(some) < count or self._anchored(some, statuses) for some in windows):
                return self._slot(name, ops, statuses)
            count *= 8

    def _anchored(self, window: list[Op], statuses: ClaimStatuses) -> bool:
        viewer = self._viewer
        return any(
            start_of(op) > start_of(window[-1])  # Others of that last date may not be loaded.
            and statuses.can_succeed(op)
            and viewer.trusted(op) == viewer.rules.trusts(op.origin)
            for op in window
        )

    def _with_replacers(self, name: SlotName, ops: list[Op], voice: int | None) -> ClaimStatuses:
        """Right for `ops`, though not for the replacers that it loads beside them."""
        viewer, definition = self._viewer, self.definition(name)

        def replacers(op: Op) -> list[Op]:
            return [
                new
                for new in self._of_slot(name, self._source.replacers_of(op))
                if (new.space, new.scope) == (op.space, op.scope)
                and voice in (None, tag(voice_of(viewer.rules.fleet, new)))
            ]

        direct = [(op, new) for op in ops for new in replacers(op)]
        weak = [
            new
            for op, new in direct
            if not conforms(viewer, definition, new) or viewer.trusted(new) < viewer.trusted(op)
        ]
        loaded = {op.id: op for op in (*(new for _, new in direct), *walk_ops(weak, replacers))}
        loaded.update((op.id, op) for op in ops)
        return ClaimStatuses(viewer, list(loaded.values()), definition, self.when, tips=False)

    def _slot(self, name: SlotName, ops: list[Op], statuses: ClaimStatuses) -> Slot:
        claims = [op for op in ops if op.kind != "open"]
        questions = [op for op in ops if op.kind == "open" and self._viewer.counts(op)]
        status = {op.id: statuses.status[op.id] for op in claims}
        return Slot(name, self.definition(name), claims, status, statuses.named, questions)

    def _keeps_buried(self, op: Op, definition: Definition) -> bool:
        """False for what can bring a buried claim back: an op that does not count, or one whose
        premises leave it less trusted than what it replaced may be."""
        viewer = self._viewer
        if not conforms(viewer, definition, op):
            return False
        if not (op.because and op.replaces):
            return True
        return viewer.trusted(op) or not viewer.rules.trusts(op.origin)

    def _keys(self, name: SlotName) -> Iterator[SlotKey]:
        viewer = self._viewer
        for topic, scope, column in product(name.topics, viewer.scopes, name.columns):
            yield SlotKey(viewer.space, scope, tag(topic), column)

    def _of_slot(self, name: SlotName, ops: list[Op]) -> list[Op]:
        known_at = self.when.known_at
        found = {
            op.id: op
            for op in ops
            if self.name_of(op) == name and (known_at is None or op.time <= known_at)
        }
        return [found[op_id] for op_id in sorted(found)]


def is_plain(op: Op) -> bool:
    """Whether nothing names it and no date ends it."""
    ending = op.expires is not None or op.valid_to is not None
    return not (op.cover or op.marked or ending or op.kind == "open")
