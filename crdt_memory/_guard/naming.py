"""Finding the alert or order that an operator means by the start of its id."""

from collections.abc import Mapping
from typing import TypeVar

from crdt_memory._beliefs.lens import ID_PREFIX_MIN
from crdt_memory._errors import Invalid, NotFound

T = TypeVar("T")


def pick(what: str, given: object, among: Mapping[str, T], command: str) -> T:
    """`given` is a record with an id, an id, or its start. `command` is the one that lists them."""
    digits = getattr(given, "id", given)
    if not isinstance(digits, str):
        raise Invalid(f"{given!r:.60} names no {what}.\nhint: pass an {what}, or its id.")
    digits = digits.strip().lower()
    found = [id for id in among if len(digits) >= ID_PREFIX_MIN and id.startswith(digits)]
    if not found:
        raise NotFound(
            f"There is no {what} {digits[:12]!r}.\nhint: `crdt-memory {command}` lists them; "
            f"give an id's first {ID_PREFIX_MIN} digits at least."
        )
    if len(found) > 1:
        raise Invalid(f"Several {what}s' ids start with {digits}.\nhint: give more digits.")
    return among[found[0]]
