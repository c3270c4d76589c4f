"""`fleet.duplicates()`: names that may stand for one thing. It only suggests.

Names are grouped by keys that likely twins share, so the cost follows the number of beliefs.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import combinations

from crdt_memory._beliefs.lens import Lens
from crdt_memory._model.subjects import subjects_of
from crdt_memory._store.replica import Replica

from .records import Duplicate

_GROUP_MAX = 8  # More names than this under one key are a pattern, and not one thing.
_TYPO_LETTERS = range(7, 41)
_IDENTIFIER_CHARS_MIN = 6
_SHARED_SUBJECTS_MIN = 2
_AGREEMENT_MIN = 0.8
_WORD = re.compile(r"[^\W_]+|[+#]+")
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])")
_FILLER = {
    "subject": {"the", "inc", "ltd", "llc", "plc", "corp", "co", "gmbh", "ag", "mr", "ms", "dr"},
    "predicate": {"has", "is", "the", "a", "an", "in", "at", "of", "to", "on"},
}

_Reasons = defaultdict[tuple[str, str], list[str]]


def duplicates(replica: Replica, space: str) -> list[Duplicate]:
    with replica.db.read():
        lens = Lens(replica, space)
        subjects: dict[Hashable, str] = {}
        predicates: dict[Hashable, str] = {}
        facts: list[tuple[Hashable, Hashable, bytes]] = []
        for name in lens.slot_names():
            slot = lens.slot(name)
            for op in slot.current():
                for subject in subjects_of(op):
                    _keep_first(subjects, lens.rules.aliases(subject), subject)
                _keep_first(predicates, name.predicate, op.predicate)
                if not op.denial and lens.trusted(op):
                    facts.append((name.topics, name.predicate, slot.definition.key(op.value)))
    named = {
        (subjects[subject], predicates[predicate], value) for subject, predicate, value in facts
    }
    found = [
        *_suggest("subject", subjects.values(), _shared_identifiers(named)),
        *_suggest("predicate", predicates.values(), _shared_answers(named)),
    ]
    return sorted(found, key=lambda each: (-len(each.reasons), each.kind, each.names))


def _keep_first(names: dict[Hashable, str], identity: Hashable, name: str) -> None:
    names[identity] = min(name, names.get(identity, name))


def _suggest(kind: str, names: Iterable[str], reasons: _Reasons) -> Iterator[Duplicate]:
    words = {name: _words(name) for name in names}

    def core(name: str) -> list[str]:
        kept = [word for word in words[name] if word not in _FILLER[kind]]
        return [word.removesuffix("s") for word in kept] if kind == "predicate" else kept

    tests: dict[str, Callable[[str], Iterable[Hashable]]] = {
        "they differ only in case, accents, spacing or punctuation": lambda n: [_joined(words[n])],
        "they have the same main words": lambda name: [_bag(core(name))],
        "they differ by one letter": lambda name: _near_spellings(_joined(words[name])),
    }
    alike: dict[tuple[str, str], str] = {}
    for reason, keys in tests.items():
        for pair in _pairs((key, name) for name in words for key in keys(name) if key):
            alike.setdefault(pair, reason)
    for pair in alike.keys() | reasons.keys():
        spelt = [alike[pair]] if pair in alike else []
        yield Duplicate(kind=kind, names=pair, reasons=(*spelt, *sorted(reasons.get(pair, ()))))


def _words(name: str) -> list[str]:
    apart = unicodedata.normalize("NFKD", _CAMEL.sub(" ", name))
    plain = "".join(c for c in apart if not "\u0300" <= c <= "\u036f")
    return _WORD.findall(plain.casefold()) if plain.isascii() else plain.casefold().split()


def _joined(words: list[str]) -> str:
    """Numbers stay apart: 1.23 is not 12.3."""
    return "".join(f"{word}." if word[-1].isdigit() else word for word in words)


def _bag(words: list[str]) -> tuple[str, ...]:
    return tuple(words if any(word.isdigit() for word in words) else sorted(words))


def _near_spellings(letters: str) -> set[str]:
    """Two names one edit apart share one of these. Names with digits are ids, and have none."""
    if len(letters) not in _TYPO_LETTERS or not letters.isalpha():
        return set()
    return {letters, *(letters[:at] + letters[at + 1 :] for at in range(len(letters)))}


def _pairs(keyed: Iterable[tuple[Hashable, str]]) -> Iterator[tuple[str, str]]:
    groups = defaultdict(set)
    for key, name in keyed:
        groups[key].add(name)
    for group in groups.values():
        if len(group) <= _GROUP_MAX:
            yield from combinations(sorted(group), 2)


def _shared_identifiers(facts: set[tuple[str, str, bytes]]) -> _Reasons:
    """Subjects with one value of a predicate that otherwise tells subjects apart."""
    holders: defaultdict[str, defaultdict[bytes, list[str]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for subject, predicate, value in facts:
        holders[predicate][value].append(subject)
    reasons: _Reasons = defaultdict(list)
    for predicate, by_value in holders.items():
        unique = sum(len(subjects) == 1 for subjects in by_value.values())
        for value, subjects in by_value.items() if unique >= 0.8 * len(by_value) else ():
            if len(subjects) == 2 and len(value) > _IDENTIFIER_CHARS_MIN:
                reasons[min(subjects), max(subjects)].append(f"they have the same {predicate}")
    return reasons


def _shared_answers(facts: set[tuple[str, str, bytes]]) -> _Reasons:
    """Predicates that mostly give the same text, where a subject has both."""
    subjects = defaultdict(set)
    for subject, predicate, _ in facts:
        subjects[predicate].add(subject)
    texts = (((s, value), predicate) for s, predicate, value in facts if value.startswith(b'"'))
    reasons: _Reasons = defaultdict(list)
    for (a, b), count in Counter(_pairs(texts)).items():
        if count >= max(_SHARED_SUBJECTS_MIN, _AGREEMENT_MIN * len(subjects[a] & subjects[b])):
            reasons[a, b].append(f"they give the same value for {count:,} subjects")
    return reasons
