"""Reading what `believe_many` is given, a few thousand claims at a time, as checked columns."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from crdt_memory._errors import CrdtMemoryError, Invalid
from crdt_memory._store import arguments

from .writing import CLAIM_OPTIONS

_CHUNK_CLAIMS_MAX = 5000
_CHUNK_CHARS_MAX = 4_000_000
_SLOT_AND_VALUE = ("subject", "predicate", "value")
_EXAMPLE = "(subject, predicate, value), or a dict with those keys and any of `believe`'s options"

_Row = tuple[Any, Any, Any]


class BadClaim(Exception):
    """Its cause is the error that `believe` would raise for the claim after those written."""


class Chunk(NamedTuple):
    subjects: Sequence[str]
    predicates: Sequence[str]
    values: Sequence[Any]
    options: dict[int, dict[str, Any]]  # By row, for those that have any.

    def row(self, at: int) -> tuple[str, str, Any, dict[str, Any]]:
        return self.subjects[at], self.predicates[at], self.values[at], self.options.get(at, {})


def chunks(claims: Iterable[Any]) -> Iterator[Chunk]:
    """It gives every claim before a bad one, or before the iterable fails, and then raises."""
    rows: list[_Row] = []
    options: dict[int, dict[str, Any]] = {}
    chars, failure = 0, None
    claims = iter(claims)
    while True:
        try:
            for claim in claims:
                if type(claim) is tuple and len(claim) == 3 and type(claim[2]) is str:
                    rows.append(claim)
                    chars += len(claim[2])
                else:
                    row, its_options = _copy(claim)
                    if its_options:
                        options[len(rows)] = its_options
                    rows.append(row)
                    chars += len(repr((row[2], its_options)))
                if len(rows) == _CHUNK_CLAIMS_MAX or chars > _CHUNK_CHARS_MAX:
                    break
        except Exception as error:
            failure = error
        if rows:
            yield from _checked(rows, options)
        if failure:
            raise failure
        if len(rows) < _CHUNK_CLAIMS_MAX and chars <= _CHUNK_CHARS_MAX:
            return
        rows, options, chars = [], {}, 0


def check_iterable(claims: object) -> None:
    if not isinstance(claims, Iterable) or isinstance(claims, str | bytes | Mapping):
        raise Invalid(f"The claims must be a list, not {claims!r:.60}.\nhint: each is {_EXAMPLE}.")


def _checked(rows: list[_Row], options: dict[int, dict[str, Any]]) -> Iterator[Chunk]:
    subjects, predicates, values = zip(*rows, strict=True)
    texts = [value for value in values if type(value) is str]  # The others have been copied.
    if arguments.are_plain_names(subjects + predicates) and arguments.are_plain_texts(texts):
        yield Chunk(subjects, predicates, values, options)
        return
    good, refusal = [], None
    try:
        for subject, predicate, value in rows:
            names = arguments.name("subject", subject), arguments.name("predicate", predicate)
            good.append((*names, arguments.json_value("value", value)))
    except CrdtMemoryError as error:
        refusal = error
    if good:
        subjects, predicates, values = zip(*good, strict=True)
        yield Chunk(subjects, predicates, values, options)
    if refusal:
        raise BadClaim from refusal


def _copy(claim: Any) -> tuple[_Row, dict[str, Any]]:
    """An iterable may fill one object again and again."""
    try:
        (subject, predicate, value), options = _parts(claim)
        return (subject, predicate, arguments.json_value("value", value)), options
    except CrdtMemoryError as error:
        raise BadClaim from error


def _parts(claim: Any) -> tuple[Sequence[Any], dict[str, Any]]:
    if isinstance(claim, tuple | list) and len(claim) == 3:
        return claim, {}
    if not isinstance(claim, Mapping):
        raise Invalid(f"{claim!r:.60} is not a claim.\nhint: give {_EXAMPLE}.")
    options = dict(claim)
    try:
        row = [options.pop(key) for key in _SLOT_AND_VALUE]
    except KeyError as missing:
        raise Invalid(f"It has no {missing}.\nhint: give {_EXAMPLE}.") from None
    for key, item in options.items():
        if key not in CLAIM_OPTIONS:
            known = ", ".join(sorted(CLAIM_OPTIONS))
            raise Invalid(f"There is no option {key!r:.60}.\nhint: use {known}.")
        if key == "metadata" and isinstance(item, Mapping):
            options[key] = arguments.json_value(key, item)
        elif isinstance(item, list | set):
            options[key] = list(item)
    return row, options
