"""Reading a query against a view's indexes: its speaker, its date, its aliases and its keywords."""

from crdt_memory._beliefs.lens import Lens
from crdt_memory._model.policy import Rules
from crdt_memory._store.arguments import to_datetime

from . import dates, query
from .keywords import KeywordMatch
from .passage_index import PassageIndex, Spread
from .signals import Cues


def named_speaker(text: str, indexes: list[PassageIndex]) -> str | None:
    named = query.named(text, {speaker for index in indexes for speaker in index.speakers})
    return named[0] if named else None


def cues_of(text: str, lens: Lens, indexes: list[PassageIndex]) -> Cues:
    moment = lens.when.moment
    return Cues(
        lowered=text.casefold(),
        speaker=named_speaker(text, indexes),
        addressed=query.asks_what_you_said(text),
        period=dates.period(text, to_datetime(moment)),
        now=moment / 1e6,
        turn_length=sum((index.turns for index in indexes), Spread()).mean_and_deviation(),
    )


def look_up(text: str, cues: Cues, lens: Lens, indexes: list[PassageIndex]) -> KeywordMatch:
    also = _aliases_in(text, lens.rules, indexes)
    if period := cues.period:  # A note of that date need not spell it out.
        text = text.replace(period.words, " ")
        text, also = query.ANY_EVENT.sub(" ", text), also + query.ANY_EVENT.findall(text)
        also += [] if period.is_counted else [period.words]
    db = lens.replica.db.sql
    text = "" if period and query.has_only_stop_words(text) else text
    return KeywordMatch(db, indexes, text, also=" ".join(also), names=cues.speaker or "")


def _aliases_in(text: str, rules: Rules, indexes: list[PassageIndex]) -> list[str]:
    """The other names of the subjects that a query names."""
    spans = query.spans(text) if rules.alias_groups else ()
    named = (span for span in spans if len(rules.aliases(span)) > 1)
    return sorted({name for span in named for name in _names(span, rules, indexes)})


def _names(subject: str, rules: Rules, indexes: list[PassageIndex]) -> set[str]:
    """A subject and its aliases, which policy knows only by their hashes."""
    if len(aliases := rules.aliases(subject)) == 1:
        return {subject}
    near = (p for index in indexes for p in index.passages(index.graph.rows(aliases)))
    held = {name for passage in near for name in passage.subjects}
    return {name for name in held if rules.subject_hash(name) in aliases}
