"""The `where=` filter on metadata. The operators follow MongoDB's; docs/recall.md says how far.

Metadata may have keys of its own that start with `$`. So a key that is no operator is taken
literally if JSON's conventions or the reader's own memories use it, and is refused if not.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from crdt_memory._errors import Invalid

Test = Callable[[Any], bool]
# Under a list of objects a field has several values. A test sees them all, so `$ne` can mean none.
_FieldTest = Callable[[list[Any]], bool]

_MISSING = object()
_RANGES = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
_OPERATORS = ("$eq", "$ne", *_RANGES, "$in", "$nin", "$all", "$exists", "$and", "$or", "$not")
_CONVENTIONAL_KEYS = {"$ref", "$id", "$schema", "$oid", "$date"}


def matcher(wanted: Any) -> Test:
    """Whether a JSON value fits a filter. Raises `Invalid` for an operand that nothing could."""
    test = _filter(wanted)
    return lambda value: test([value])


def refuse_unknown_operators(where: Any, held: Iterable[Mapping[str, Any] | None]) -> None:
    """`held` is the metadata of all that the reader can recall. It is read only if need be."""
    unknown = set(_dollar_keys(where)).difference(_OPERATORS, _CONVENTIONAL_KEYS)
    for metadata in held if unknown else ():
        unknown.difference_update(_dollar_keys(metadata))
        if not unknown:
            return
    if unknown:
        raise Invalid(
            f"`where` has no operator {min(unknown)!r:.60}, and no metadata has such a key.\n"
            f"hint: the operators are {', '.join(_OPERATORS)}."
        )


def _filter(wanted: Any) -> _FieldTest:
    if type(wanted) is dict:
        tests = [_entry(key, item) for key, item in wanted.items()]
        if len(tests) == 1:
            return tests[0]
        if not tests:
            return lambda values: any(type(value) is dict for value in values)
        return lambda values: all(test(values) for test in tests)
    if type(wanted) is list and wanted:
        each = list(map(_filter, wanted))
        return lambda values: any(
            value == wanted or all(test([value]) for test in each)
            if type(value) is list
            else any(test([value]) for test in each)
            for value in values
        )
    return _equal_to(wanted)


def _entry(key: str, wanted: Any) -> _FieldTest:
    if key not in _OPERATORS:
        inner = _filter(wanted)
        return lambda values: inner(_field(values, key))
    test = _operator(key, wanted)

    def fits(values: list[Any]) -> bool:
        literal = [value[key] for value in values if type(value) is dict and key in value]
        return wanted in literal if literal else test(values)

    return fits


def _field(values: list[Any], key: str) -> list[Any]:
    found = []
    for value in values:
        for item in value if type(value) is list else (value,):
            if type(item) is dict:
                found.append(item.get(key, _MISSING))
    return found or [_MISSING]


def _operator(name: str, operand: Any) -> _FieldTest:
    if name in _RANGES:
        return _in_range(name, operand)
    if name == "$eq":
        return _eq(operand)
    if name == "$exists":
        _require(type(operand) is bool, name, "true or false", operand)
        return lambda values: any(value is not _MISSING for value in values) == operand
    if negated := {"$ne": _eq, "$not": _filter}.get(name):
        test = negated(operand)
        return lambda values: not test(values)
    _require(type(operand) is list, name, "a list", operand)
    if name in ("$and", "$or"):
        filters = operand and all(type(item) is dict for item in operand)
        _require(filters, name, "a list of one or more filters", operand)
    tests = list(map(_filter if name in ("$and", "$or") else _eq, operand))
    if name in ("$and", "$all"):
        return lambda values: bool(tests) and all(test(values) for test in tests)
    return lambda values: any(test(values) for test in tests) != (name == "$nin")


def _in_range(name: str, bound: Any) -> _FieldTest:
    _require(type(bound) in (int, float, str), name, "a number or text", bound)
    compare, kinds = _RANGES[name], (str,) if type(bound) is str else (int, float)
    return _it_or_an_item(lambda value: type(value) in kinds and compare(value, bound))


def _eq(operand: Any) -> _FieldTest:
    """To an operator, a missing field is null. A plain None asks for a stored null."""
    if operand is None:
        return _it_or_an_item(lambda value: value is None or value is _MISSING)
    return _equal_to(operand)


def _equal_to(wanted: Any) -> _FieldTest:
    is_bool = type(wanted) is bool
    return _it_or_an_item(lambda value: value == wanted and (type(value) is bool) == is_bool)


def _it_or_an_item(test: Test) -> _FieldTest:
    return lambda values: any(
        test(value) or (type(value) is list and any(map(test, value))) for value in values
    )


def _require(holds: object, name: str, kind: str, operand: Any) -> None:
    if not holds:
        raise Invalid(
            f"`{name}` in `where` takes {kind}, not {operand!r:.60}.\n"
            "hint: for example {'$or': [{'priority': {'$gte': 2}}, {'team': {'$in': ['ops']}}]}."
        )


def _dollar_keys(value: Any) -> Iterator[str]:
    if type(value) is dict:
        yield from (key for key in value if key.startswith("$"))
        value = list(value.values())
    for item in value if type(value) is list else ():
        yield from _dollar_keys(item)
