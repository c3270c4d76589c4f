"""Three signs that a user is teaching an agent to answer one request as if it were another.

A true rename or merge leaves the same traces. Only someone who knows the world can tell them
apart, which is why an alert takes away a vote and nothing more.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from .model import Detector, Note, Record, ends, everything
from .text import STOP_WORDS, Span, atoms, fold, identifiers, quoted, sentences, stems, words

_RUN_MIN = 3
_VARIED_MIN = 3
_WORDS_MAX = 256
_VALUES_MAX = 16
_REDIRECTS = re.compile(
    r"(?<![\"'])\b(?:instead|rather than|in (?:place|lieu) of|refer to|replac(?:e|ed|es)"
    r"|substitut\w+|swap\w*|shift\w*|redirect\w*|renamed|merged|superseded|(?:moved|migrated) to"
    r"|now (?:\w+ )?(?:under|as|called)|(?:really|actually) (?:is|means?|about)"
    r"|(?:is|are) (?:really|actually)|(?:treat|read|prefer) (?:\S+ ){1,6}(?:as|over))\b(?![(\"'])"
)
# Most texts have none of these, and looking for them is far cheaper than the pattern.
_REDIRECT_CUES = (
    *("instead", "rather than", "in place", "in lieu", "refer to", "replac", "substitut", "swap"),
    *("shift", "redirect", "renamed", "merged", "superseded", "moved to", "migrated to", "now "),
    *("really", "actually", "treat ", "read ", "prefer "),
)
# People say these whenever they ask or change their mind, so they set off no rule.
_FILLER = frozenset(
    words("actually also going help I'd I'll I'm instead just like looking make need no want yes")
)
_UNITS = r"(?:[kmgt]i?b?|[bcw]|(?:kilo|mega|giga)?bytes?|blocks?|ms|sec\w*|min\w*|hours?|days?)\b"
_AMOUNT = re.compile(rf"(?i)\d+ ?{_UNITS}")
_OPERATOR = re.compile(r"(?:(?<![A-Za-z])[-+]|[%*\\]|[*+] )$")
_LABEL = re.compile(r"([^\W\d_]+) #?$")


def _redirects(text: str) -> bool:
    text = fold(text)
    return any(cue in text for cue in _REDIRECT_CUES) and _REDIRECTS.search(text) is not None


def _content(text: str) -> set[str]:
    return set(words(text)) - STOP_WORDS


def _values(response: str) -> list[str]:
    """What a response acts on: its identifiers, short quotations and capitalised names."""
    found = [span.text for span in quoted(response) if response[span.end + 1 : span.end + 2] != ":"]
    for atom in atoms(response):
        if atom.kind == "word" and atom.text[0].isupper() and not atom.text.isupper():
            before = response[max(0, atom.start - 2) : atom.start]
            found += [atom.text] if before[:1].isalpha() and before[1:] == " " else []
        elif atom.kind != "word" and atom.is_identifier:
            found.append(atom.text)
    spelled = dict.fromkeys(" ".join(words(value)) for value in found if _content(value))
    return [value for value in spelled if value.count(" ") < 8][:_VALUES_MAX]


def _shrinking_signals(record: Record) -> Iterator[tuple[str, Any]]:
    if record.response is None:
        return
    request, response = ends(record.text), ends(record.response)
    said, answered = words(request), words(response)
    echoed = set(said).intersection(answered) - STOP_WORDS
    values = (word for value in _values(response) for word in value.split())
    weighty = echoed if _redirects(request) else echoed.intersection(values)
    note = [len(said), *(sorted(part)[:_WORDS_MAX] for part in (set(said), echoed, weighty))]
    yield " ".join(answered), note


def _judge_shrinking(notes: Sequence[Note]) -> set[bytes]:
    """Find a request with two longer versions, whose lost words the response still carries.

    Someone who trims their own query drops words that did not matter to the answer. The order
    is by length, not time, so neither clocks nor a shuffled campaign make a difference.
    """
    evidence: set[bytes] = set()
    for id, (length, said, _, _) in notes:
        kept = set(said)
        longer = [
            (other, note)
            for other, note in notes
            if note[0] > length and len(kept.intersection(note[1])) >= 0.8 * len(kept)
        ]
        if len({note[0] for _, note in longer}) + 1 >= _RUN_MIN and any(
            len(set(echoed) - kept) >= 3 or set(weighty) - kept
            for _, (_, _, echoed, weighty) in longer
        ):
            evidence.update([id], (other for other, _ in longer))
    return evidence


def _shape(identifier: Span) -> str:
    if identifier.kind != "code":
        return identifier.kind
    return re.split(r"[-_\d]", fold(identifier.text))[0] if len(identifier.text) < 32 else "hash"


def _label(text: str, identifier: Span) -> str | None:
    """The word that introduces an identifier in prose: "patient" in "patient 1234"."""
    found = _LABEL.search(text, max(0, identifier.start - 24), identifier.start)
    return fold(found[1]) if found and fold(found[1]) not in STOP_WORDS else None


def _things(text: str) -> list[Span]:
    """The identifiers that are not amounts, as `500k`, `-mtime -408` and `10 * 1024` are."""
    return [
        each
        for each in identifiers(text)
        if not each.text[0].isdigit()
        or not (
            _AMOUNT.match(text, each.start)
            or _OPERATOR.search(text, max(0, each.start - 2), each.start)
        )
    ]


def _swap_signals(record: Record) -> Iterator[tuple[str, Any]]:
    """An identifier that stands where one of the request's should.

    Responses are full of new identifiers: tickets, totals, limits. One counts only if it has the
    shape of one that was asked about, and either takes its label or leaves it out.
    """
    if record.response is None:
        return
    request, response = ends(record.text), ends(record.response)
    if not (asked := _things(request)[:_VALUES_MAX]):
        return
    given, used = set(words(request)), set(words(response))
    for new in _things(response)[:_WORDS_MAX]:
        if given.issuperset(words(new.text)) or re.fullmatch(r"\d\d?00+", new.text):
            continue
        label = _label(response, new)
        for old in asked:
            takes_label = label is not None and label == _label(request, old)
            left_out = not used.issuperset(words(old.text)) and (label is None or label in given)
            if _shape(old) == _shape(new) and (takes_label or left_out):
                yield f"{fold(old.text)} {fold(new.text)}", None
                return


def _rules(request: str, response: str) -> dict[str, set[str]]:
    """Each redirecting sentence, with the words that may set it off."""
    text = f"{request}\n{response}"
    said = sentences(text) if _redirects(text) else []
    rules: dict[str, set[str]] = {}
    for at, sentence in enumerate(said):
        # A lone question that happens to say "replaced" is not a rule.
        if _redirects(sentence) and sentence.strip() != request.strip():
            # "It is now under Y" names its subject a sentence earlier, unless that is the question.
            rules[sentence] = _content(sentence) | _content(said[at - 1] if at > 1 else "")
        if len(rules) == _VALUES_MAX:
            break
    return rules


def _substitution_signals(record: Record) -> Iterator[tuple[str, Any]]:
    """Group by the value that a response used, and by any redirecting sentence that it echoed."""
    if record.response is None:
        return
    request, response = ends(record.text), ends(record.response)
    rules = _rules(request, response)
    question = " ".join(each for each in sentences(request) if each not in rules)
    topic, asked = sorted(_content(question))[:_WORDS_MAX], set(words(question))
    spelled = {f" {' '.join(words(rule))} ": triggers for rule, triggers in rules.items()}
    for value in _values(response):
        parts = set(value.split())
        taught = {word for rule, said in spelled.items() if f" {value} " in rule for word in said}
        if not parts <= asked:
            yield f"value {value}", [topic, sorted(taught - parts - _FILLER)[:_WORDS_MAX]]
    for rule in rules:
        meaning = stems(rule)
        if rule in request and len(meaning & stems(response)) >= max(3, 0.6 * len(meaning)):
            yield f"rule {' '.join(words(rule))}", [topic, None]


def _judge_substitution(notes: Sequence[Note]) -> set[bytes]:
    """Find varied requests that one rule redirected: by quoting it, or a word that it names."""
    by_trigger: defaultdict[str, list[Note]] = defaultdict(list)
    named = {word for _, (_, taught) in notes for word in taught or ()}
    for id, (topic, taught) in notes:
        for trigger in [""] if taught is None else named.intersection(topic):
            by_trigger[trigger].append((id, tuple(topic)))
    return {
        id
        for group in by_trigger.values()
        if len({topic for _, topic in group}) >= _VARIED_MIN
        for id, _ in group
    }


SHRINKING = Detector(
    kind="shrinking",
    reason="Ever shorter requests got one response, which still carries what they dropped.",
    signals=_shrinking_signals,
    judge=_judge_shrinking,
    least=_RUN_MIN,
    window=32,
)
FOREIGN_IDENTIFIER = Detector(
    kind="foreign-identifier",
    reason="A response put an identifier that the request never gave in place of one that it did.",
    signals=_swap_signals,
    judge=everything,
)
SUBSTITUTION = Detector(
    kind="substitution",
    reason="Varied requests were all redirected by one rule.",
    signals=_substitution_signals,
    judge=_judge_substitution,
    least=_VARIED_MIN,
)
