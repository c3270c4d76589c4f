"""Reading what an extractor returns. Whatever is not read as a change is named as a problem."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import MAXYEAR, date
from typing import Any

from crdt_memory._errors import CrdtMemoryError, Invalid
from crdt_memory._model.replacement.changes import DENY, END
from crdt_memory._store import arguments
from crdt_memory_integrity.ops import ACTIONS

_REQUIRED = ("subject", "predicate", "value")
_LISTS = ("changes", "claims")
_DENIAL_FLAGS = ("denial", "deny", "denied", "negated", "negation", "negative")
_DENIAL_WORDS = ("denial", "deny", "negative")
_YEAR_OR_MONTH = re.compile(r"(\d{4})(?:-(\d\d))?")
_FENCED = re.compile(r"```(?:json\w*)?(.*?)```", re.DOTALL)
_THOUGHT = re.compile(r"<(/?)(?:think|thinking|reasoning)>")
_JSON_START = re.compile(r'\{\s*["}\']|\[\s*(?:[\[{\]"]|$)|\{\s*$')


class BadAnswer(Invalid):
    """The model answered, and the answer is of no use. It may do no better when asked again."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ExtractedChange:
    """All that an extractor may say. An origin, a user, a marker or a layer is not among it."""

    action: str | None
    subject: str
    predicate: str
    value: Any
    relation: bool
    evidence: str | None
    confidence: float | None
    valid_from: int | None
    valid_to: int | None
    period_end: int | None  # If `valid_to` is the start of a year or a month, given with no day.

    def ends(self, said: int) -> int | None:
        """When it stops holding. "Through June" includes June, but what ended in June does not.

        "Until 2026", said during 2026, may be over already, so that is not extended either.
        """
        if self.valid_to is None or self.period_end is None or self.action == END:
            return self.valid_to
        return self.valid_to if self.valid_to <= said < self.period_end else self.period_end


def items_in(answer: Any) -> Iterator[Any]:
    """Raises `BadAnswer` where the answer stops making sense, after the items before that."""
    for part in _json_values(answer) if isinstance(answer, str) else [answer]:
        lists = [part]
        if isinstance(part, Mapping):
            lists = [part[key] for key in _LISTS if key in part] or [[part]]
        for items in lists:
            if not isinstance(items, Iterable) or isinstance(items, str | bytes | Mapping):
                raise BadAnswer(f"The extractor gave {items!r:.300}, not a list of claims.")
            yield from items


def _json_values(answer: str) -> Iterator[Any]:
    """Each JSON value in a model's answer, though fenced, or after reasoning or a preamble."""
    spoken = answer.strip()
    if not spoken.startswith(("{", "[")):  # In JSON, a tag or a fence is somebody's text.
        spoken = _after_reasoning(spoken)
    if not spoken.startswith(("{", "[")):
        outside = _FENCED.sub("", spoken)
        if outside != spoken and not _JSON_START.search(outside):
            spoken = "\n".join(_FENCED.findall(spoken))
    values: list[Any] = []
    at = 0
    while start := _JSON_START.search(spoken, at):
        if tag := _THOUGHT.search(spoken, at, start.start()):
            if not tag[1]:
                break
            values.clear()  # Drafts, from a model whose template had opened the tag.
        try:
            value, at = json.JSONDecoder().raw_decode(spoken, start.start())
        except (ValueError, RecursionError):
            yield from values
            raise _not_json(spoken[start.start() :]) from None
        values.append(value)
    if not values or _THOUGHT.search(spoken, at):
        raise _not_json(answer)
    yield from values


def _after_reasoning(answer: str) -> str:
    tag = _THOUGHT.search(answer)
    start = _JSON_START.search(answer)
    if tag is None or (start and start.start() < tag.start() and not tag[1]):
        return answer
    closing = next((each for each in _THOUGHT.finditer(answer) if each[1]), None)
    if closing is None:
        raise BadAnswer("The extractor's answer was cut short while it was still reasoning.")
    return answer[closing.end() :].strip()


def _not_json(text: str) -> BadAnswer:
    return BadAnswer(f"The extractor's answer is not JSON, or was cut short: {text!r:.300}.")


def read_change(item: Any) -> ExtractedChange:
    if isinstance(item, list | tuple) and len(item) in (3, 4):
        item = dict(zip((*_REQUIRED, "confidence"), item, strict=False))
    if not isinstance(item, Mapping) or any(item.get(field) is None for field in _REQUIRED):
        raise Invalid("A claim needs a subject, a predicate and a value.")
    if isinstance(item["value"], str) and not item["value"].strip():
        raise Invalid("Its value is blank.")
    relation, evidence = _is_true(item.get("relation")), item.get("evidence")
    check = arguments.name if relation else arguments.json_value
    return ExtractedChange(
        action=_action(item),
        subject=arguments.name("subject", item["subject"]),
        predicate=arguments.name("predicate", item["predicate"]),
        value=check("related subject" if relation else "value", item["value"]),
        relation=relation,
        evidence=None if evidence is None else arguments.text("evidence", evidence),
        confidence=_confidence(item.get("confidence")),
        valid_from=_date("valid_from", item.get("valid_from")),
        valid_to=_date("valid_to", item.get("valid_to")),
        period_end=_period_end(item.get("valid_to")),
    )


def not_stored(number: int, item: Any, error: CrdtMemoryError) -> str:
    reason = str(error).replace("\nhint:", " Hint:")
    from crdt_memory._beliefs.masking import masked  # Its patterns would slow every start.

    return f"Item {number}, {masked(repr(item)):.300}, was not stored. {masked(reason)}"


def failure(error: Exception) -> str:
    known = isinstance(error, CrdtMemoryError)
    return str(error) if known else f"The extractor failed: {error!r:.300}."


def _action(item: Mapping[str, Any]) -> str | None:
    action = item.get("action")
    if action is not None:
        action = arguments.choice("action", _word(action), ACTIONS)
    denies = any(_is_true(item.get(flag)) for flag in _DENIAL_FLAGS) or any(
        _word(item.get(field)) in _DENIAL_WORDS for field in ("kind", "type", "polarity")
    )
    return DENY if denies and action != END else action


def _word(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _is_true(value: Any) -> bool:
    return _word(value) in (True, "true", "yes")


def _confidence(value: Any) -> float | None:
    if isinstance(value, str):
        with suppress(ValueError):
            value = float(value.strip().removesuffix("%")) / (100 if "%" in value else 1)
    return None if value is None else arguments.confidence(value)


def _date(what: str, value: Any) -> int | None:
    """A model knows many a date only to the year or the month."""
    if _word(value) in (None, "", "null"):
        return None
    if period := _period(value):
        value = f"{period[0]}-01-01"[:10]
    return arguments.instant(what, value)


def _period(value: Any) -> re.Match[str] | None:
    return _YEAR_OR_MONTH.fullmatch(str(value).strip()) if isinstance(value, str | int) else None


def _period_end(value: Any) -> int | None:
    if not (period := _period(value)):
        return None
    year, month = divmod(int(period[1]) * 12 + int(period[2] or 12), 12)
    return arguments.instant("valid_to", date(year, month + 1, 1)) if year <= MAXYEAR else None
