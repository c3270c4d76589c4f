"""Commands that write notes."""

import json
import os
import re
from dataclasses import dataclass
from typing import Any

from cyclopts import App, Parameter

from crdt_memory import Invalid, OpenAIExtractor

from . import output
from .commands import RECALL, add
from .options import (
    SCOPE,
    OrDash,
    Scope,
    TextOrDash,
    pairs,
    read_text,
    text_or_input,
)
from .output import count, line
from .wording import claim_line, short

_NOT_SPACE = re.compile(r"\S")
API_KEY_VARIABLE = "CRDT_MEMORY_API_KEY"


def register(app: App) -> None:
    add(app, RECALL, remember, observe, ingest)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Note:
    """What a note can say about itself.

    Args:
        about: A subject that it is about. Repeat for more.
        thread: The conversation that it is part of.
        speaker: Who said it.
        occurred_at: When it happened, in ISO 8601.
        key: Replace the last note with this key.
        layer: working, episodic, semantic or procedural.
        confidence: How sure the origin is, from 0 to 1.
        origin: Where it came from, such as tool:crm or web:example.org.
        marker: inferred, assumed, ambiguous, confirmed or constraint. Repeat for more.
        because: The id of a claim or note that this one sums up. Repeat for more.
        ttl: Expire after this long, such as 30m or 7d.
        metadata: KEY=VALUE. Repeat for more.
    """

    about: list[str] | None = None
    thread: str | None = None
    speaker: str | None = None
    occurred_at: str | None = None
    key: str | None = None
    layer: str = "episodic"
    confidence: float = 0.8
    origin: str | None = None
    marker: list[str] | None = None
    because: list[str] | None = None
    ttl: str | None = None
    metadata: list[str] | None = None

    def keywords(self) -> dict[str, Any]:
        given = {name: value for name, value in vars(self).items() if value is not None}
        stated = given.pop("marker", ())
        return given | {
            "markers": stated,
            "metadata": pairs("--metadata", self.metadata) or None,
        }


PLAIN = Note()


def remember(text: TextOrDash, /, *, how: Note = PLAIN, scope: Scope = SCOPE) -> None:
    """Keep a note.

    Args:
        text: The note, or a dash to read it from standard input.

    Examples:
        crdt-memory remember "Acme asked for a refund by Friday" --about acme
        crdt-memory remember "Never refund over 500 EUR" --about acme --marker constraint
    """
    text, options = text_or_input(text), how.keywords()
    with scope.view(create=True) as view:
        note = view.remember(text, **options)
    scope.show(note, claim_line(note) if len(text) < 500 else line(short(note.id), " Remembered."))


def observe(
    file: OrDash | None = None,
    /,
    *,
    thread: str | None = None,
    url: str | None = None,
    model: str | None = None,
    context_tokens: int = 4096,
    scope: Scope = SCOPE,
) -> None:
    """Keep the turns of a chat, and make the changes that a language model finds in them.

    Turns that are kept already add nothing. With no model they wait for one, and with no file
    those that wait are finished. If the endpoint needs a key, put it in $CRDT_MEMORY_API_KEY.

    Args:
        file: Chat messages, as a JSON list or one a line, or a dash for standard input.
        thread: The conversation that they are part of.
        url: An OpenAI-compatible endpoint.
        model: The model's name there.
        context_tokens: The size of the model's context.

    Examples:
        crdt-memory observe chat.json --user dana --url http://localhost:11434/v1 --model llama3.2
    """
    if (url is None) != (model is None) or (file is None and url is None):
        raise Invalid(
            "There is nothing to observe, or half an endpoint.\n"
            "hint: give a file of messages, both --url and --model, or all three."
        )
    extractor = None if url is None or model is None else extractor_at(url, model, context_tokens)
    messages = [] if file is None else _messages(read_text(file))
    with scope.view(create=True) as view:
        report = view.observe(messages, extractor=extractor, thread=thread)
    _warn(report.problems, scope)
    kept = f"Kept {count(len(report.notes), 'new turn')} and {count(len(report.claims), 'claim')}."
    scope.show(report, [line(kept), *map(claim_line, report.claims)])


def ingest(
    file: OrDash,
    /,
    *,
    url: str,
    model: str,
    context_tokens: int = 4096,
    how: Note = PLAIN,
    scope: Scope = SCOPE,
) -> None:
    """Keep a text, and the claims that a language model finds in it.

    If the endpoint needs a key, put it in $CRDT_MEMORY_API_KEY.

    Args:
        file: A text file, or a dash for standard input.
        url: An OpenAI-compatible endpoint.
        model: The model's name there.
        context_tokens: The size of the model's context.

    Examples:
        crdt-memory ingest call.txt --url http://localhost:11434/v1 --model llama3.2
    """
    extractor = extractor_at(url, model, context_tokens)
    text, options = read_text(file), how.keywords()
    with scope.view(create=True) as view:
        report = view.ingest(text, extractor=extractor, **options)
    _warn(report.problems, scope)
    kept = line(short(report.note.id), f" Kept the note and {count(len(report.claims), 'claim')}.")
    scope.show(report, [kept, *map(claim_line, report.claims)])


def extractor_at(url: str, model: str, context_tokens: int = 4096) -> OpenAIExtractor:
    key = os.environ.get(API_KEY_VARIABLE)
    # No option sets the timeout, and a local model on a CPU takes minutes. This is OpenAI's own.
    return OpenAIExtractor(url, model, api_key=key, timeout=600, context_tokens=context_tokens)


def _warn(problems: tuple[str, ...], scope: Scope) -> None:
    for problem in () if scope.json else problems:
        output.say(output.lines(problem), stderr=True)


def _messages(text: str) -> Any:
    """A list, a request that has one under `messages`, or one message a line."""
    values, end = [], 0
    try:
        while start := _NOT_SPACE.search(text, end):
            value, end = json.JSONDecoder().raw_decode(text, start.start())
            values.append(value)
    except (ValueError, RecursionError) as error:
        raise Invalid(
            f"The messages are not JSON: {error}.\n"
            'hint: write [{"role": "user", "content": "..."}], or use `ingest` for plain text.'
        ) from None
    found = values[0] if len(values) == 1 else values
    return found.get("messages", found) if isinstance(found, dict) else found
