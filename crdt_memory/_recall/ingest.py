"""Turning text into claims with the caller's extractor, whose output is never trusted."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from crdt_memory._beliefs.records import Claim
from crdt_memory._beliefs.viewpoint import Viewpoint, Writer
from crdt_memory._beliefs.writing import ClaimOptions, write_claim
from crdt_memory._errors import CrdtMemoryError, Invalid
from crdt_memory._store import arguments
from crdt_memory._store.text import split

from .notes import NoteOptions, write_note
from .records import IngestReport

Extractor = Callable[[str], Any]
"""From text to claims: dicts, (subject, predicate, value) tuples, or JSON text that holds them."""

EXTRACT_CHARS_MAX = 12_000
_REQUIRED = ("subject", "predicate", "value")
# A model may not choose an origin, a marker or a layer: those decide how far a claim is trusted.
_OPTIONAL = ("confidence", "evidence", "valid_from", "valid_to")
_FENCED = re.compile(r"```(?:json)?(.*?)```", re.DOTALL)


def ingest(
    viewpoint: Viewpoint, text: str, extractor: Extractor, options: NoteOptions
) -> IngestReport:
    if not callable(extractor):
        raise Invalid(
            f"The extractor must be a function, not {extractor!r:.60}.\n"
            "hint: pass one from text to claims, or an OpenAIExtractor."
        )
    with viewpoint.write() as writer:
        note = write_note(writer, text, options)
    items: list[Any] = []
    problems: list[str] = []
    for piece in split(note.text, EXTRACT_CHARS_MAX):
        try:
            items.extend(_items(extractor(piece)))  # Keeps what a generator gave before it failed.
        except CrdtMemoryError as error:
            problems.append(str(error))
        except Exception as error:
            problems.append(f"The extractor failed: {error!r:.300}.")
    claims = []
    with viewpoint.write() as writer:
        for number, item in enumerate(items, 1):
            try:
                claims.append(_write(writer, item, note, options))
            except CrdtMemoryError as error:
                reason = str(error).partition("\nhint:")[0]
                problems.append(f"Item {number}, {item!r:.300}, was not stored. {reason}")
    return IngestReport(note=note, claims=tuple(claims), problems=tuple(problems))


def _items(answer: Any) -> Iterable[Any]:
    if isinstance(answer, str):
        answer = _parse(answer)
    if isinstance(answer, Mapping):
        answer = answer.get("claims", [answer])
    if not isinstance(answer, Iterable) or isinstance(answer, str | bytes | Mapping):
        raise Invalid(f"The extractor gave {answer!r:.300}, not a list of claims.")
    return answer


def _parse(answer: str) -> Any:
    """The JSON in a model's answer, which may be fenced, or follow its reasoning or a preamble."""
    spoken = answer.rpartition("</think>")[2]
    start = min((at for at in map(spoken.find, "{[") if at >= 0), default=0)
    for candidate in (answer, *_FENCED.findall(spoken), spoken[start:]):
        try:
            parsed, _ = json.JSONDecoder().raw_decode(candidate.strip())
        except (ValueError, RecursionError):
            continue
        if isinstance(parsed, dict | list):
            return parsed
    raise Invalid(f"The extractor's answer is not JSON, or was cut short: {answer!r:.300}.")


def _write(writer: Writer, item: Any, note: Claim, given: NoteOptions) -> Claim:
    if isinstance(item, list | tuple) and len(item) in (3, 4):
        item = dict(zip((*_REQUIRED, "confidence"), item, strict=False))
    if not isinstance(item, Mapping) or any(item.get(field) is None for field in _REQUIRED):
        raise Invalid("A claim needs a subject, a predicate and a value.")
    stated: Any = {field: item[field] for field in _OPTIONAL if item.get(field) is not None}
    options: ClaimOptions = {"because": [note], "markers": ["inferred"]}
    options.update(stated)
    options["origin"], options["ttl"] = given.get("origin"), given.get("ttl")
    if note.layer == "working":
        options["layer"] = "working"
    if item.get("relation") is True:
        other = arguments.name("related subject", item["value"])
        return write_claim(writer, item["subject"], item["predicate"], other, "relation", options)
    return write_claim(writer, item["subject"], item["predicate"], item["value"], None, options)
