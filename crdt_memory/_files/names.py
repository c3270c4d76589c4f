"""The columns and keys we know, however they are spelled."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from functools import lru_cache
from typing import Any

from crdt_memory_integrity.names import normalize

from .cells import is_blank

# A field's own name, then what else people call it.
_SPELLINGS = {
    "subject": ("entity",),
    "predicate": ("attribute", "property", "relation"),
    "value": ("object",),
    "value_type": (),
    "source": (),
    "origin": (),
    "user": ("user_id",),
    "tenant": ("tenant_id",),
    "confidence": (),
    "markers": (),
    "evidence": (),
    "valid_from": (),
    "valid_to": ("valid_until",),
    "layer": (),
    "metadata": (),
    "text": ("note",),
    "about": (),
    "thread": ("thread_id", "conversation_id", "session_id"),
    "speaker": (),
    "occurred_at": ("time", "timestamp", "date", "created_at"),
    "key": (),
    "entity_type": (),
    "relation_type": (),
    "updated_at": (),
    "expires_at": ("expiration_date",),
    "author_key": (),
    "agent_id": (),
    "run_id": (),
    "replaced_by": (),
    "written_at": (),
}

_ENDS = (("subject", "object"), ("head", "tail"), ("source", "target"), ("from", "to"))
CLAIM_FIELDS = ("subject", "predicate", "value")
OWNER_FIELDS = ("user", "tenant", "source", "origin")


@lru_cache(maxsize=1024)
def squeezed(name: str) -> str:
    """`Valid From`, `valid_from` and `validFrom` are one name."""
    return "".join(filter(str.isalnum, normalize("NFKC", name).casefold()))


_OWN = {squeezed(field): field for field in _SPELLINGS}
_OTHER = {squeezed(other): field for field, others in _SPELLINGS.items() for other in others}


def canonical(names: Iterable[str]) -> list[str]:
    """The field that each name stands for. A synonym yields to a field's own name."""
    fields = [_OWN.get(squeezed(name), squeezed(name)) for name in names]
    if ends := _ends(fields):
        fields = [{ends[0]: "subject", ends[1]: "value"}.get(name, name) for name in fields]
    for index, name in enumerate(fields):
        if name in _OTHER and _OTHER[name] not in fields:
            fields[index] = _OTHER[name]
    return fields


def field_of(name: str) -> str:
    """The field that a canonical name stands for, even if it is a synonym that had to yield."""
    return _OTHER.get(name, name)


def fill_from_synonyms(fields: dict[str, Any]) -> dict[str, Any]:
    """A blank field takes its synonym's value, so that an empty `user` does not hide `user_id`."""
    if not _OTHER.keys().isdisjoint(fields):
        for name in [name for name in fields if name in _OTHER]:
            if is_blank(fields.get(_OTHER[name])):
                fields[_OTHER[name]] = fields.pop(name)
    return fields


def is_triple(names: Iterable[str]) -> bool:
    """Whether these are the columns of a graph's edges, as `head, relation, tail` are."""
    return _ends([squeezed(name) for name in names]) is not None


def _ends(fields: list[str]) -> tuple[str, str] | None:
    if "relation" not in fields or "predicate" in fields or "value" in fields:
        return None
    return next((ends for ends in _ENDS if ends[0] in fields and ends[1] in fields), None)


def repeated(fields: list[str]) -> str | None:
    """A field that we read and that is named twice, if there is one."""
    if len(set(fields)) == len(fields):
        return None
    return next((name for name in fields if name in _SPELLINGS and fields.count(name) > 1), None)


def count_known(fields: Iterable[str]) -> int:
    return len(_SPELLINGS.keys() & fields) + len({"memory", "role", "content"}.intersection(fields))


def is_header(fields: Collection[str]) -> bool:
    """Whether a table with these columns holds claims or notes."""
    if "subject" in fields and ("predicate" in fields or "value" in fields):
        return all(name in fields for name in CLAIM_FIELDS)
    return "text" in fields or "memory" in fields or ("role" in fields and "content" in fields)
