"""Which of a user's sentences are meant to last, judged by their wording. English only.

This only chooses what to show. It never replaces or ends a record.
"""

import re
from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

from crdt_memory._recall.query import keywords


class Kind(IntEnum):
    """What a statement is. When not all fit, the lower go first."""

    CONSTRAINT = 0
    INSTRUCTION = 1
    FLEET_RULE = 2
    PREFERENCE = 3
    FACT = 4
    REVERSAL = 5  # Shown only with what it may take back.


class Sentence(NamedTuple):
    start: int
    end: int
    kind: Kind


_OPENING = r"(?:^\W*|[,;:] |\b(?:and|but|so|also|just|please) )"
_I = r"\b(?:i|we)(?: (?:really|much|strongly|generally|also|still|just|do|would|actually))* "
_THEY = r"^\W*(?:[\w-]+ ){0,2}"  # As an agent notes it down: "Dana prefers tea".
_CUES = {
    Kind.CONSTRAINT: (
        r"(?:\b(?:i'm|i am|we're|we are)|\bmy \w+ is|" + _THEY + r"is) (?:\w+ ){0,2}"
        r"(?:allergic|intolerant|vegan|vegetarian|diabetic|pregnant|co?eliac|colou?r-?blind|deaf)\b",
        r"\b(?:i|we) have (?:\w+ ){0,3}(?:allerg(?:y|ies)|intolerance|disability|diabetes)\b",
        _I + r"(?:can't|cannot|don't|do not|mustn't|must not|can only|only) "
        r"(?:eat|drink|afford|drive|fly|travel|speak|spend)\b",
        r"\b(?:my|our) (?:\w+ )?(?:budget|limit) is\b|\b(?:i'm|i am|we're|we are) not allowed\b",
    ),
    Kind.INSTRUCTION: (
        _OPENING + r"(?:always|never) (?!mind\b|been\b|had\b|heard\b|seen\b|\w+[^e]ed\b)\w",
        r"\b(?:from now on|from here on|going forward|henceforth|in (?:all )?future)\b",
        r"\b(?:when(?:ever)?|every time|each time|any ?time) (?:i ask|i say|you)\b",
        r"\byou (?:should |must |to |please )(?:always|never)\b|\b(?:can|could|will) you always\b",
        r"(?:^\W*|\bplease )(?:don't|do not) (?!worry\b|know\b|think\b|understand\b)\w",
        _OPENING + r"(?:remember (?:to|that)|keep in mind|call me|address me|refer to me)\b",
        _OPENING + r"(?:(?:reply|respond|answer|speak|talk)(?: to me)?(?: only)? in|only use)\b",
        _OPENING + r"(?:keep|make) (?:all |your |the )*(?:answers|replies|responses)\b",
        r"(?:^\W*|\bplease )(?:stop \w+ing|avoid|no more)\b",
    ),
    Kind.PREFERENCE: (
        _I + r"(?:don't |do not |no longer )?(?:prefer|love|hate|dislike|enjoy|avoid|favou?r)\b",
        _I + r"(?:don't |do not |no longer )?(?<!would )like\b",
        _I + r"(?:always|never|usually) (?!had\b|was\b|\w+[^e]ed\b)\w",
        r"\b(?:i'd|i would) (?:much )?(?:rather|prefer)\b|\bi can't stand\b",
        r"\bmy (?:favou?rite|preferred|preference)\b|\b(?:i'm|i am) (?:not )?a (?:big )?fan\b",
        _THEY + r"(?:prefers|likes|dislikes|loves|hates)\b",
    ),
    Kind.REVERSAL: (
        r"\b(?:no longer|any ?more|changed my mind|never ?mind|no need|take (?:that|it) back)\b",
        _OPENING + r"(?:forget|ignore|disregard|scratch|cancel|drop|stop|actually)\b",
        r"\b(?:you (?:can|may)|feel free|(?:go|switch|change)(?:ed)? (?:back )?to|after all)\b",
        r"\b(?:is|are|'s) (?:fine|ok|okay|allowed)\b|\b(?:don't|do not) (?:need|have) to\b",
    ),
}
_PATTERNS = {kind: re.compile("|".join(cues)) for kind, cues in _CUES.items()}
_TAKES_BACK = r"\b(?:forget|ignore|disregard|scratch|cancel|drop|take) "
_THE_LAST = re.compile(
    _TAKES_BACK + r"(?:that|it|what i (?:just )?said|(?:my|the) (?:last|previous) \w+)\b"
    r"|\b(?:never ?mind|changed my mind|stop doing that)\b"
)
_ALL = re.compile(_TAKES_BACK + r"(?:everything|(?:\w+ ){0,4}(?:instructions|preferences|rules))\b")
# Code, block quotes and long quotations are what a user pasted, and not what they ask for.
_PASTED = re.compile(
    r'```.*?(?:```|\Z)|^[ \t]*>[^\n]*|"[^"\n]{40,}"|“[^”“]{40,}”', re.DOTALL | re.MULTILINE
)
_SENTENCE = re.compile(r"\S(?:[^.!?\n]|[.!?](?=\S))*[.!?]?")
_EXCEPTION = re.compile(r"(?:except|unless|but|only|however)\b", re.IGNORECASE)
_WORD = re.compile(r"[^\W_]{2,}")
# "Switch to English" shares no word with "Always answer in German", but is about the same thing.
_LANGUAGE = re.compile(
    r"\b(?:in|to|use|speak) (?:arabic|chinese|czech|danish|dutch|english|finnish|french|german"
    r"|greek|hebrew|hindi|hungarian|indonesian|italian|japanese|korean|norwegian|polish|portuguese"
    r"|romanian|russian|spanish|swedish|thai|turkish|ukrainian|vietnamese)\b",
    re.IGNORECASE,
)
_STEM_CHARS = 5
_NO_TOPIC = (
    "always never please now use using used don not no longer more anymore stop prefer like love"
    " want need ask actually forget ignore again just really make keep give going forward answer"
    " reply replies respond response user all ever can fine"
)


def unquoted(text: str) -> str:
    """The text with what was pasted into it blanked, and each other character in its place."""
    return _PASTED.sub(lambda found: "\n" * len(found[0]), text).replace("’", "'")


def lasting(text: str) -> Iterator[Sentence]:
    """The sentences of `unquoted` text that have a cue, each with any exception that follows."""
    last = None
    for found in _SENTENCE.finditer(text):
        if last and _EXCEPTION.match(found[0]):
            last = last._replace(end=found.end())
            continue
        if last:
            yield last
        lowered = found[0].lower()
        kinds = (kind for kind, pattern in _PATTERNS.items() if pattern.search(lowered))
        kind = next(kinds, Kind.REVERSAL if takes_back_last(lowered) else None)
        last = None if kind is None else Sentence(*found.span(), kind)
    if last:
        yield last


def takes_back_last(text: str) -> bool:
    return bool(_THE_LAST.search(text.lower()))


def takes_back_all(text: str) -> bool:
    return bool(_ALL.search(text.lower()))


def says_no_more_than(sentence: str, quotes: Iterable[str]) -> bool:
    """Whether it has one cue at most, or each of its cues lies in a quotation of its own."""
    lowered = sentence.lower().replace("’", "'")
    cues = [cue for kind in _CUES if kind < Kind.FACT for cue in _PATTERNS[kind].finditer(lowered)]
    words = (re.findall(r"\w+", quote.lower()) for quote in quotes)
    found = (re.search(r"\W+".join(each), lowered) for each in words)
    spans = {each.span() for each in found if each}
    touched = [
        {at for at, cue in enumerate(cues) if start < cue.end() and cue.start() < end}
        for start, end in spans
    ]
    return len(cues) < 2 or all({at} in touched for at in range(len(cues)))


def _stems(words: str) -> frozenset[str]:
    return frozenset(word.removesuffix("s")[:_STEM_CHARS] for word in _WORD.findall(words))


_GENERAL = _stems(_NO_TOPIC)


def topics(text: str) -> frozenset[str]:
    """The starts of the words that say what a text is about."""
    implied = " language" if _LANGUAGE.search(text) else ""
    return _stems(keywords(text).words + implied) - _GENERAL
