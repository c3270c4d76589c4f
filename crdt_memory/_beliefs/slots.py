"""Loading all the claims on one subject and predicate, or all the notes with one key."""

from dataclasses import dataclass

from crdt_memory._store.op import Op, name_hash, tag
from crdt_memory._store.schema import Cover
from crdt_memory_integrity import names

from .access import Access
from .batch import Batch
from .fates import LIVE, PROPOSED, Fates, When, conforms
from .rules import UNDEFINED, Definition


@dataclass(frozen=True, slots=True)
class SlotName:
    """Equal for claims that compete: aliases and the predicate's case are already applied."""

    topics: tuple[bytes, ...]  # Name hashes of the subject and its aliases, or of the key.
    predicate: str | None  # None for notes.

    @property
    def column(self) -> str:
        return names.loose(self.predicate or "")


@dataclass(frozen=True, slots=True)
class Slot:
    name: SlotName
    definition: Definition
    ops: list[Op]  # Claims or notes, in the order of their ids.
    status: dict[bytes, str]
    displaced: set[bytes]
    questions: list[Op]  # From `mark_open`.

    def current(self) -> list[Op]:
        """The live claims, and any proposals."""
        return [op for op in self.ops if self.status[op.id] in (LIVE, PROPOSED)]


class Slots:
    """Reads slots for one reader. A writer's also see its batch."""

    def __init__(self, access: Access, when: When, batch: Batch) -> None:
        self._access = access
        self.when = when
        self._batch = batch

    def name(self, subject: str, predicate: str) -> SlotName:
        rules = self._access.rules
        fold = names.exact if rules.definition(predicate).exact else names.loose
        return SlotName(rules.aliases(subject), fold(predicate))

    def key_name(self, key: str) -> SlotName:
        return SlotName((name_hash(self._access.rules.fleet, key),), None)

    def name_of(self, op: Op) -> SlotName | None:
        if "subject" in op.body:
            return self.name(op.body["subject"], op.body["predicate"])
        return self.key_name(op.body["key"]) if op.kind == "note" and "key" in op.body else None

    def read(
        self,
        name: SlotName,
        *,
        history: bool = False,
        voice: bytes | None = None,
        value: int | None = None,
    ) -> Slot:
        """A slot now. Unless `history`, ops replaced long ago may be left out.

        A writer that only needs one origin's claims, or one value's, can narrow it by their tags.
        """
        definition = self.definition(name)
        if not history and self.when.present and definition.quorum == 1:
            ops = self._load(name, Cover.COVERED, voice, value)
            if all(op.kind == "open" or self._keeps_buried(op, definition) for op in ops):
                return self.judge(name, ops, tips=True)
        return self.judge(name, self._load(name, Cover.BURIED, voice, value))

    def judge(self, name: SlotName, ops: list[Op], *, tips: bool = False) -> Slot:
        access, definition = self._access, self.definition(name)
        claims = [op for op in ops if op.kind != "open"]
        if not ops:
            return Slot(name, definition, [], {}, set(), [])
        if len(ops) == 1 and tips and _is_plain(ops[0]):  # Most slots. `read` has seen it count.
            return Slot(name, definition, ops, {ops[0].id: LIVE}, set(), [])
        fates = Fates(access, claims, definition, self.when, tips=tips)
        questions = [op for op in ops if op.kind == "open" and access.counts(op)]
        return Slot(name, definition, claims, fates.status, fates.displaced, questions)

    def definition(self, name: SlotName) -> Definition:
        return (
            UNDEFINED if name.predicate is None else self._access.rules.definition(name.predicate)
        )

    def _keeps_buried(self, op: Op, definition: Definition) -> bool:
        """False for what can bring a buried claim back: a start date, an op that does not count,
        or one whose premises leave it less trusted than what it replaced may be."""
        access, body = self._access, op.body
        if "valid_from" in body or not conforms(access, definition, op):
            return False
        if "because" not in body or "replaces" not in body:
            return True
        return access.trusted(op) or not access.rules.trusts(body.get("origin"))

    def _load(
        self, name: SlotName, cover: Cover, voice: bytes | None, value: int | None
    ) -> list[Op]:
        access, known_at = self._access, self.when.known_at
        where = "space = ? AND scope = ? AND topic = ? AND predicate = ? AND cover <= ?"
        narrowing: list[int] = []
        if voice is not None:
            where, narrowing = where + " AND voice = ?", [tag(voice)]
        if value is not None:
            where, narrowing = where + " AND value = ?", [*narrowing, value]
        ops: list[Op] = []
        for topic in name.topics:
            place = (tag(topic), name.column)
            for scope in access.scopes:
                ops += access.load(where, access.space, scope, *place, cover, *narrowing)
            drafts = self._batch.at(place, voice, cover, value)
            ops += [op for op in drafts if op.scope in access.scopes]
        if cover < Cover.BURIED:
            ops = self._batch.unburied(ops)
        ops = [
            op
            for op in ops
            if self.name_of(op) == name and (known_at is None or op.time <= known_at)
        ]
        ops.sort(key=lambda op: op.id)
        return ops


def _is_plain(op: Op) -> bool:
    """Whether nothing names it and no date ends it."""
    ending = "expires" in op.body or "valid_to" in op.body
    return not (op.cover or op.marked or ending or op.kind == "open")
