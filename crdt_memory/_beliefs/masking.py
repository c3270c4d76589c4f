"""`view(secrets=...)`: keeping keys and tokens out of a write, before it is signed."""

from collections.abc import Mapping
from typing import Any

from crdt_memory._errors import Denied
from crdt_memory_integrity.detectors.secrets import holds_secret, secrets_in

MASK = "[secret]"
_CONTENT = frozenset({"text", "value", "evidence", "metadata", "request", "response", "speaker"})


def screened(fields: Mapping[str, Any], mode: str) -> dict[str, Any]:
    """Those of an op's fields that hold a secret, masked. Raises `Denied`, which never quotes it.

    A secret in a name is refused in either mode: masked, two names would be one.
    """
    changed = {}
    for field, value in fields.items():
        label = fields.get("predicate", "") if field == "value" else ""
        if not holds_secret(value, label):
            continue
        if mode == "mask" and field in _CONTENT:
            changed[field] = masked(value, label)
        if field not in changed or holds_secret(changed[field], label):  # As a dict's key can.
            raise Denied(
                f"The {field} holds what looks like a key or a token, so it was not stored.\n"
                "hint: leave the secret out, and say where it is kept."
            )
    return changed


def masked(value: Any, label: str = "") -> Any:
    if isinstance(value, Mapping):
        return {key: masked(item, key) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [masked(item, label) for item in value]
    if not isinstance(value, str):
        return value
    kept, at = [], 0
    for start, end in secrets_in(value, label):
        kept.append(value[at:start])
        at = end
    return MASK.join([*kept, value[at:]])
