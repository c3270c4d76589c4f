"""What a query asks for: words, exact phrases and a speaker.

A query is plain text. No character in it is an operator, so none can be an error.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

from crdt_memory._store.text import UNSPACED, fold, spell_symbols, split_identifiers

from . import languages

# English, where the library's list has 1,300 words, "length" and "announce" among them.
_STOP_WORDS = re.compile(
    r"\b(?<![\w-])(?:a|about|after|also|am|an|and|any|are|as|at|be|been|before|being|both|but|by"
    r"|can|could|did|do|does|doing|during|for|from|had|has|have|having|he|her|hers|him|his|how|i"
    r"|if|in|into|is|it|its|me|my|of|on|or|our|she|should|so|some|than|that|the|their|them|then"
    r"|there|these|they|this|those|to|us|was|we|were|what|when|where|which|while|who|whom|whose"
    r"|why|will|with|would|you|your)\b(?![-'’]t\b|-)|(?<=\w)['’](?:s|d|m|ll|re|ve)\b"
)
# A question has "did she buy" where its answer has "bought", and no stemmer joins the two.
_PAST_FORMS = dict(
    pair.split(":")
    for pair in re.findall(
        r"\S+",
        "become:became begin:began break:broke bring:brought build:built buy:bought catch:caught"
        " choose:chose come:came draw:drew drink:drank drive:drove eat:ate fall:fell feel:felt"
        " fight:fought find:found fly:flew forget:forgot freeze:froze get:got give:gave go:went"
        " grow:grew hear:heard hide:hid hold:held keep:kept know:knew lead:led leave:left lend:lent"
        " lose:lost make:made meet:met pay:paid ride:rode run:ran see:saw seek:sought sell:sold"
        " send:sent shoot:shot sing:sang sit:sat sleep:slept speak:spoke spend:spent stand:stood"
        " steal:stole swim:swam take:took teach:taught think:thought throw:threw wake:woke"
        " wear:wore win:won write:wrote",
    )
)
_COMPOUND = re.compile(r"(?<![^\W_])[^\W_]++(?:[-_./:@'’][^\W_]+)+")
_OUTER_PUNCTUATION = re.compile(r"^\W+|(?<=\w)(?:['’]s)?\W*$")
_UNSPACED_RUN = re.compile(f"[{UNSPACED}](?:  [{UNSPACED}])+")
_CAPITALISED = re.compile(r"(?<=[\w,] )[^\W\d_a-z]\w+")  # And not first in its sentence.
_ADDRESSED = re.compile(
    r"\b(?:(?:did|had|have) you|you(?:['’]ve)? (?:\w+[^\We]ed|said|told|gave|wrote|sent)|your)\b",
    re.IGNORECASE,
)
ANY_EVENT = re.compile(r"\b(?:happen|discuss|talk)(?:ed)?\b|\b(?:sa(?:y|id)|tell|told)\b", re.I)
"""Beside a date, these ask for whatever there is."""
_SPAN_STARTS_MAX = 64
_SURE_FROM = 3  # Two stop words can be chance: "dog under car" has two of Danish.
_STOP_WORD_CHARS_MAX = 3  # The library's longer ones include "trabajo" and "жизнь".


@dataclass(frozen=True, slots=True)
class Keywords:
    """Folded text to look up: `words` one by one, and each of `phrases` side by side."""

    words: str
    phrases: tuple[str, ...]
    language: str | None = None  # None for English.
    common: str = ""  # Those of `words` that its language lists as stop words.
    joined: str = ""  # Identifiers of the query, as other code would spell them.
    names: str = ""  # Those of `words` that have a capital.


def keywords(query: str) -> Keywords:
    """The query without its stop words, unless that is all it has."""
    folded = fold(spell_symbols(query)).lower()
    words, english = _STOP_WORDS.subn(" ", folded)
    typed = languages.words_of(query)
    common: set[str] = set()
    if language := languages.language_of(typed, english):
        common = languages.stop_words(typed, language)
        short = [re.escape(word) for word in common if len(word) <= _STOP_WORD_CHARS_MAX]
        if short and (len(common) >= _SURE_FROM or not query.isascii()):
            words = re.sub(rf"(?<![^\s¿¡])(?:{'|'.join(short)})(?=[\s'’?!,]|$)", " ", words)
    if not any(character.isalnum() for character in words):
        words = folded
    phrases = _COMPOUND.findall(words)
    for run in _UNSPACED_RUN.findall(words):
        phrases += map(" ".join, pairwise(run.split()))
    # The index has parse_config as two words, and parseConfig as one and as two.
    joined = [phrase.replace("_", "") for phrase in phrases if "_" in phrase]
    phrases += [name.lower() for name in split_identifiers(query)]
    names = [word for word in _CAPITALISED.findall(query) if word[0].isupper()]
    return Keywords(
        words,
        tuple(dict.fromkeys(phrases)),
        language,
        common=" ".join(sorted(common)),
        joined=" ".join(filter(str.isalnum, joined)),
        names=fold(" ".join(names)),
    )


def has_only_stop_words(query: str) -> bool:
    return not any(character.isalnum() for character in _STOP_WORDS.sub(" ", query.lower()))


def past_forms(words: str) -> dict[str, str]:
    """The irregular English verbs among folded words, each with its past form."""
    return {word: _PAST_FORMS[word] for word in re.findall(r"[a-z]+", words) if word in _PAST_FORMS}


def asks_what_you_said(query: str) -> bool:
    """Whether it is about the words of whoever it is put to: "what did you recommend?"."""
    return _ADDRESSED.search(query) is not None


def spans(query: str) -> set[str]:
    """Each run of a few words that could be a subject's name, as typed and in lower case."""
    words = query.split()[:_SPAN_STARTS_MAX]
    runs = (" ".join(words[at : at + size]) for at in range(len(words)) for size in (1, 2, 3, 4))
    typed = {form for run in runs for form in (run, _OUTER_PUNCTUATION.sub("", run))}
    return typed | set(map(str.lower, typed))


def named(query: str, speakers: Iterable[str]) -> list[str]:
    """The speakers whom the query names, in full or by first name, in the order it names them."""
    lowered = query.casefold()
    places = []
    for speaker in speakers:
        first = speaker.casefold().partition(" ")[0]
        found = first and first in lowered and re.search(_whole_word(first), lowered)
        if found:
            places.append((found.start(), speaker))
    return [speaker for _, speaker in sorted(places)]


def in_first_person(query: str, speaker: str) -> str:
    """The query as that speaker would put it, which is nearer to what they said."""
    name = f"(?:{_whole_word(speaker)}|{_whole_word(speaker.partition(' ')[0])})"
    query = re.sub(rf"{name}['’]s\b", "my", query, flags=re.IGNORECASE)
    return re.sub(name, "I", query, flags=re.IGNORECASE)


def _whole_word(word: str) -> str:
    return rf"(?<!\w){re.escape(word)}(?!\w)"
