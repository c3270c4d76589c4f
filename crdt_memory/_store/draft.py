"""Turning a caller's op into bytes that every peer will accept, or saying why it cannot be."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from crdt_memory._errors import CrdtMemoryError, Invalid, LimitExceeded
from crdt_memory_integrity import limits
from crdt_memory_integrity.control_state import Voice
from crdt_memory_integrity.entry import BODY_OFFSET, SALT_BYTES, commit, op_id
from crdt_memory_integrity.ops import VOICED_KINDS, Body, bad_field, encode_payload

# Room for the header, with the longest name a space can have, and for the signature.
_ENTRY_OVERHEAD_BYTES = 2048
# An op's length prefix, and its growth if a tiny body is later swapped for its commitment.
_OP_OVERHEAD_BYTES = 16
_NAMES = frozenset(
    (
        "subject",
        "predicate",
        "origin",
        "voice",
        "user",
        "tenant",
        "thread",
        "speaker",
        "key",
        "name",
        "about",
    )
)


class Draft(NamedTuple):
    """An op that has its id, and is ready to be signed."""

    id: bytes
    body: Body
    payload: bytes


def set_voice(body: Body, voice: Voice | None) -> None:
    """An op counts only with the voice of its author's grant, even if it is a copy of another's."""
    if body["kind"] in VOICED_KINDS:
        body.pop("voice", None)
        if voice is not None:
            body["voice"] = voice


def draft(author: bytes, space: str, body: Body, random: Callable[[int], bytes]) -> Draft:
    try:
        if field := bad_field(body):
            raise _fault(field, body[field])
        payload = encode(body, random(SALT_BYTES))
    except UnicodeEncodeError:
        raise Invalid(
            "The text holds a lone surrogate, which is not Unicode.\n"
            "hint: decode its bytes with the right encoding."
        ) from None
    except OverflowError:
        raise Invalid("An integer does not fit in 64 bits.\nhint: store it as text.") from None
    return Draft(op_id(author, space, commit(payload)), body, payload)


def encode(body: Body, salt: bytes) -> bytes:
    """The payload of a body whose fields have been checked."""
    payload = encode_payload(body, salt)
    if (size := len(payload) - BODY_OFFSET) > limits.OP_BYTES_MAX:
        raise LimitExceeded(
            f"This write takes {size:,} bytes, and the limit for one op is 256 KiB.\n"
            "hint: split it; `import_file` splits long documents."
        )
    return payload


def fill_entries(payloads: Sequence[bytes]) -> list[Sequence[bytes]]:
    """Deal ops, in order, into as few entries as the limits allow."""
    entries, start, size = [], 0, _ENTRY_OVERHEAD_BYTES
    for index, payload in enumerate(payloads):
        cost = len(payload) + _OP_OVERHEAD_BYTES
        if size + cost > limits.ENTRY_BYTES_MAX or index - start == limits.ENTRY_OPS_MAX:
            entries.append(payloads[start:index])
            start, size = index, _ENTRY_OVERHEAD_BYTES
        size += cost
    return [*entries, payloads[start:]]


def _fault(field: str, value: Any) -> CrdtMemoryError:
    items = value if type(value) is list else [value]
    if field in _NAMES and any(
        type(item) is str and len(item.encode()) > limits.NAME_BYTES_MAX for item in items
    ):
        return LimitExceeded(f"The {field} is over the limit of 1 KiB.\nhint: use a shorter name.")
    if field == "because":
        return LimitExceeded(
            f"A claim can rest on at most {limits.PREMISES_MAX} premises, not {len(items)}.\n"
            "hint: summarise them in groups, and cite the summaries."
        )
    if field in ("replaces", "supersedes", "targets", "seen"):
        return LimitExceeded(
            f"One op can name at most {limits.TARGETS_MAX:,} others, not {len(items):,}.\n"
            "hint: retract some of them first."
        )
    return Invalid(f"The {field} cannot be {value!r:.80}.\nhint: see the verb's documentation.")
