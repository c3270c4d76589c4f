"""A recall's arguments, checked, and the filter that they add up to."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from crdt_memory._errors import Invalid
from crdt_memory._model.policy import Rules
from crdt_memory._store import arguments
from crdt_memory_integrity.names import loose
from crdt_memory_integrity.ops import LAYERS

from .passage import Passage
from .records import Profile
from .relevance import THRESHOLD
from .where import matcher

Allowed = Callable[[Passage], bool]

QUERY_CHARS_MAX = 8192
DEFAULT_BUDGET = 2000  # Of a context or a handoff.
_TOKENS_PER_HIT = 25  # Fewer than most hits take, so that the budget is what ends the list.


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    query: str
    k: int
    budget: int | None = None
    layers: frozenset[str] | None = None
    predicates: frozenset[str] | None = None
    about: tuple[str, ...] = ()
    thread: str | None = None
    where: Mapping[str, Any] | None = None
    at: int | None = None
    exclude: tuple[str, ...] = ()
    min_relevance: float = 0.0

    def filters(self, rules: Rules) -> list[Allowed]:
        """The tests that a passage must pass, the cheapest first."""
        tests: list[Allowed] = []
        layers, predicates, thread, where = self.layers, self.predicates, self.thread, self.where
        if thread is not None:
            tests.append(lambda passage: passage.thread == thread)
        if layers is not None:
            tests.append(lambda passage: passage.layer in layers)
        if predicates is not None:
            is_wanted = predicate_test(predicates, rules)
            tests.append(lambda p: p.predicate is None or is_wanted(p.predicate))
        if self.at is not None:  # The lens dates claims. An event is dated by when it happened.
            at = self.at / 1e6
            tests.append(lambda p: p.when <= at or p.predicate is not None or _timeless(p))
        if where:
            fits = matcher(where)
            tests.append(lambda passage: fits(passage.metadata or {}))
        if self.about:
            tests.append(_concerns(self.about, rules))
        return tests


def filling(
    query: str, budget: int, profile: Profile | None, *, min_relevance: float = 0.0
) -> Request:
    """A request for as many hits as fit in the budget."""
    return Request(
        query=query,
        k=budget // _TOKENS_PER_HIT + 1,
        budget=budget,
        layers=layers_of(None, profile),
        predicates=predicates_of(profile),
        min_relevance=min_relevance,
    )


def predicate_test(predicates: frozenset[str], rules: Rules) -> Callable[[str], bool]:
    """Whether a predicate is one of these, by any spelling or alias."""
    wanted = {rules.predicate(each).name for each in predicates}
    return cache(lambda predicate: rules.predicate(loose(predicate)).name in wanted)


def all_of(tests: list[Allowed]) -> Allowed | None:
    """One test for all of these, or None if there are none."""
    if len(tests) < 2:
        return tests[0] if tests else None
    first, rest = tests[0], all_of(tests[1:])
    assert rest is not None
    return lambda passage: first(passage) and rest(passage)


def _timeless(passage: Passage) -> bool:
    return passage.layer in ("semantic", "procedural") and passage.when == passage.written


def _concerns(subjects: Iterable[str], rules: Rules) -> Allowed:
    names = set(subjects)
    aliases = {alias for name in names for alias in rules.aliases(name)}
    if len(aliases) == len(names) and not rules.loose_subjects:
        return lambda passage: passage.other in names or not names.isdisjoint(passage.subjects)
    return lambda passage: any(
        name and rules.subject_hash(name) in aliases for name in (*passage.subjects, passage.other)
    )


def query_text(query: object) -> str:
    """Any text will do. A long one is cut, as the end of a pasted page adds nothing."""
    if not isinstance(query, str):
        raise Invalid(f"The query must be text, not {query!r:.60}.\nhint: pass a string.")
    return query[:QUERY_CHARS_MAX].encode(errors="replace").decode().replace("\0", "?")


def budget_of(budget: object, profile: Profile | None) -> int | None:
    budget = profile.budget if budget is None and profile else budget
    return None if budget is None else arguments.whole("budget", budget, least=0)


def relevance_of(least: object) -> float:
    if least is None:
        return 0.0
    if isinstance(least, bool) or not isinstance(least, (int, float)) or not 0 <= least <= 1:
        raise Invalid(
            f"`min_relevance` is a number from 0 to 1, not {least!r:.60}.\n"
            f"hint: {THRESHOLD} drops most hits on another subject."
        )
    return float(least)


def layers_of(layers: object, profile: Profile | None = None) -> frozenset[str] | None:
    layers = profile.layers if layers is None and profile else layers
    if layers is None:
        return None
    return frozenset(
        arguments.choice("layer", x, LAYERS) for x in arguments.several("layers", layers)
    )


def predicates_of(profile: Profile | None) -> frozenset[str] | None:
    if profile is None or profile.predicates is None:
        return None
    given = arguments.several("predicates", profile.predicates)
    return frozenset(loose(arguments.name("predicate", name)) for name in given)


def subjects_of(about: object) -> tuple[str, ...]:
    given = () if about is None else arguments.several("subjects in `about`", about)
    return tuple(dict.fromkeys(arguments.name("subject", subject) for subject in given))


def where_of(where: object) -> Mapping[str, Any] | None:
    if where is not None and not isinstance(where, Mapping):
        raise Invalid("`where` must be a dict.\nhint: for example {'ticket': 4211}.")
    checked: Mapping[str, Any] | None = arguments.json_value("`where` filter", where)
    return checked


def references_of(exclude: object) -> tuple[str, ...]:
    """`Hit.ref`s, from hits, claims, ids or refs."""
    given = [exclude] if hasattr(exclude, "id") else arguments.several("exclusions", exclude or ())
    named = (getattr(item, "ref", None) or getattr(item, "id", item) for item in given)
    return tuple(ref for name in named for ref in arguments.text("excluded id", name).split(","))
