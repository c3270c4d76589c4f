"""The `where=` filter on metadata. The operators are MongoDB's, and mean what they mean there.

Metadata may have keys of its own that start with `$`. So a key that is no operator is taken
literally if JSON's conventions or the reader's own memories use it, and is refused if not.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from crdt_memory._errors import Invalid

Test = Callable[[Any], bool]

_MISSING = object()
_RANGES = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
_OPERATORS = ("$eq", "$ne", *_RANGES, "$in", "$nin", "$all", "$exists", "$and", "$or", "$not")
_CONVENTIONAL_KEYS = {"$ref", "$id", "$schema", "$oid", "$date"}


def matcher(wanted: Any) -> Test:
    """Whether a JSON value fits a filter. Raises `Invalid` for an operand that nothing could."""
    if type(wanted) is dict:
        tests = [_entry(key, item) for key, item in wanted.items()]
        if len(tests) == 1:
            return tests[0]
        return lambda value: all(t(value) for t in tests) if tests else type(value) is dict
    if type(wanted) is list and wanted:
        each = list(map(matcher, wanted))
        return lambda value: (
            value == wanted or all(test(value) for test in each)
            if type(value) is list
            else any(test(value) for test in each)
        )
    return _equal_to(wanted)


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


def _entry(key: str, wanted: Any) -> Test:
    if key in _OPERATORS:
        test = _operator(key, wanted)
        return lambda value: (
            value[key] == wanted if type(value) is dict and key in value else test(value)
        )
    inner = matcher(wanted)

    def field_fits(value: Any) -> bool:
        if type(value) is list:
            return any(type(item) is dict and field_fits(item) for item in value)
        return inner(value.get(key, _MISSING) if type(value) is dict else _MISSING)

    return field_fits


def _operator(name: str, operand: Any) -> Test:
    if name in _RANGES:
        return _in_range(name, operand)
    if name == "$eq":
        return _equal_to(operand)
    if name == "$exists":
        _require(type(operand) is bool, name, "true or false", operand)
        return lambda value: (value is not _MISSING) == operand
    if negated := {"$ne": _equal_to, "$not": matcher}.get(name):
        test = negated(operand)
        return lambda value: not test(value)
    _require(type(operand) is list, name, "a list", operand)
    if name in ("$and", "$or"):
        filters = operand and all(type(item) is dict for item in operand)
        _require(filters, name, "a list of one or more filters", operand)
    tests = list(map(matcher if name in ("$and", "$or") else _equal_to, operand))
    if name in ("$and", "$all"):
        return lambda value: all(test(value) for test in tests)
    return lambda value: any(test(value) for test in tests) != (name == "$nin")


def _in_range(name: str, bound: Any) -> Test:
    _require(type(bound) in (int, float, str), name, "a number or text", bound)
    compare, kinds = _RANGES[name], (str,) if type(bound) is str else (int, float)
    return _it_or_an_item(lambda value: type(value) in kinds and compare(value, bound))


def _equal_to(wanted: Any) -> Test:
    is_bool = type(wanted) is bool
    return _it_or_an_item(lambda value: value == wanted and (type(value) is bool) == is_bool)


def _it_or_an_item(test: Test) -> Test:
    return lambda value: test(value) or (type(value) is list and any(map(test, value)))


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
