"""LangGraph's filters on values, and its conditions on namespaces."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

from langgraph.store.base import MatchCondition

from crdt_memory._errors import Invalid
from crdt_memory._store import arguments

from .items import Namespace


def _numeric(compare: Callable[[float, float], bool]) -> Callable[[Any, Any], bool]:
    def test(value: Any, bound: Any) -> bool:
        try:
            return compare(float(value), float(bound))
        except (TypeError, ValueError):  # One odd item, from any peer, must not fail a search.
            texts = isinstance(value, str) and isinstance(bound, str)
            return texts and compare(value, bound)

    return test


_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "$eq": operator.eq,
    "$ne": operator.ne,
    "$gt": _numeric(operator.gt),
    "$gte": _numeric(operator.ge),
    "$lt": _numeric(operator.lt),
    "$lte": _numeric(operator.le),
}


def checked_filter(given: object) -> Mapping[str, Any]:
    if given is not None and not isinstance(given, Mapping):
        raise Invalid("A filter must be a dict.\nhint: for example {'seats': {'$gt': 5}}.")
    wanted: Mapping[str, Any] = arguments.json_value("filter", given or {})
    return wanted


def passes(value: Mapping[str, Any], wanted: Mapping[str, Any]) -> bool:
    """Whether each field that the filter names is as it asks. A missing field is None."""
    return all(_fits(_at(value, field), test) for field, test in wanted.items())


def meets(namespace: Namespace, condition: MatchCondition) -> bool:
    side, size = condition.match_type, len(condition.path)
    labels = namespace[:size] if side == "prefix" else namespace[len(namespace) - size :]
    return size <= len(namespace) and all(
        wanted in ("*", label) for wanted, label in zip(condition.path, labels, strict=True)
    )


def _at(value: Any, field: str) -> Any:
    """The value under that very key, or else at the path that its dots spell."""
    if field in value:
        return value[field]
    for key in field.split("."):
        value = value.get(key) if type(value) is dict else None
    return value


def _fits(value: Any, test: Any) -> bool:
    if type(test) is list:
        return type(value) is list and len(value) == len(test) and all(map(_fits, value, test))
    if type(test) is not dict:
        return bool(value == test)
    if not any(name.startswith("$") for name in test):
        return type(value) is dict and passes(value, test)
    return all(
        _OPERATORS[arguments.choice("filter operator", name, _OPERATORS)](value, bound)
        for name, bound in test.items()
    )
