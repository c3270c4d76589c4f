"""An extractor for `observe` and `ingest` that asks any OpenAI-compatible chat endpoint."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from crdt_memory._beliefs.wording import printable
from crdt_memory._errors import CrdtMemoryError, Denied, Invalid, LimitExceeded, Timeout
from crdt_memory._store import arguments

from .answers import BadAnswer
from .endpoint import Response, post
from .prompts import INSTRUCTIONS, SCENE_SCHEMA, TEXT_SCHEMA, scene_messages
from .records import Scene

_TOO_LONG = re.compile(rb"context.(size|length|window)|too (long|many tokens)", re.IGNORECASE)
# Ollama's least context. A lower count may be of only those tokens that were not cached.
_CUT_PROMPT_TOKENS_MIN = 2000


@dataclass(frozen=True, slots=True)
class OpenAIExtractor:
    """Turns a scene or a text into changes through `{base_url}/chat/completions`.

    `base_url` is what an OpenAI client takes, such as `http://localhost:11434/v1`. The key goes
    to that address only, and is never read from the environment. Requests are cut to fit
    `context_tokens`. `instructions` replace the prompt for a text, and add to that for a scene.
    """

    base_url: str
    model: str
    api_key: str | None = field(default=None, kw_only=True, repr=False)
    timeout: float = field(default=60, kw_only=True)
    instructions: str = field(default=INSTRUCTIONS, kw_only=True, repr=False)
    context_tokens: int = field(default=4096, kw_only=True, repr=False)
    _refused: set[str] = field(default_factory=set, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        try:
            address = urlsplit(self.base_url)
            usable = address.scheme in ("http", "https") and address.hostname and address.port != 0
        except (ValueError, AttributeError):
            usable = False
        if not usable or address.username:
            raise Invalid(
                "The endpoint must be an http or https address with no password in it.\n"
                "hint: it looks like http://localhost:11434/v1, and a key goes in `api_key`."
            )
        if self.api_key and not (self.api_key.isascii() and self.api_key.isprintable()):
            raise Invalid("The API key has a line break or other odd character.\nhint: recopy it.")
        arguments.whole("context `context_tokens`", self.context_tokens, least=1024)

    def __call__(self, text: str | Scene) -> str:
        """The model's whole answer, unchecked: its caller reports what is malformed."""
        own = None if self.instructions == INSTRUCTIONS else self.instructions
        schema: dict[str, Any] | None
        if isinstance(text, Scene):
            messages = scene_messages(text, own, self.context_tokens * 5 // 8)
            schema = SCENE_SCHEMA
        else:
            chat = {"system": self.instructions, "user": text}
            messages = [{"role": role, "content": said} for role, said in chat.items()]
            # Instructions of the caller's own may ask for another shape.
            schema = TEXT_SCHEMA if self.instructions.startswith(INSTRUCTIONS) else None
        # No temperature: at 0 a small model loops, and does so again on each try.
        answer = self._ask({"model": self.model, "messages": messages}, schema)
        _check_prompt_was_read(messages, answer)
        return self._content(answer)

    def _ask(self, request: dict[str, Any], schema: dict[str, Any] | None) -> bytes:
        """Ask for structured output, unless the server has shown that it offers none."""
        url = f"{self.base_url.rstrip('/')}/chat/completions"
        structured = schema is not None and not self._refused
        option = {"response_format": {"type": "json_schema", "json_schema": schema}}
        response = post(
            url, request | option if structured else request, self.api_key, self.timeout
        )
        if structured and _may_be_about_the_format(response):
            response = post(url, request, self.api_key, self.timeout)
            if response.status < 300:
                self._refused.add("response_format")
        if response.status >= 300:
            raise _error(url, response)
        return response.body

    def _content(self, answer: bytes) -> str:
        try:
            choice = json.loads(answer)["choices"][0]
            reason, message = choice.get("finish_reason"), choice["message"]
            content, refusal = message.get("content"), message.get("refusal")
            if isinstance(content, list):
                content = "".join(part["text"] for part in content if part["type"] == "text")
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            reason = content = refusal = None
        if refusal or reason == "content_filter":
            raise BadAnswer(
                f"The model refused: {refusal or 'a content filter stopped it'!r:.200}.\n"
                "hint: try another model for this text."
            )
        if reason in ("length", "model_length"):  # The second is Mistral's.
            raise BadAnswer(
                "The model's answer was cut short at its limit of tokens, so none of it is used.\n"
                "hint: raise the server's limit, or lower `context_tokens` for smaller pieces."
            )
        if not isinstance(content, str):
            raise Invalid(
                f"{self.base_url} sent no chat completion, but {_excerpt(answer)}.\n"
                "hint: check the address; it usually ends in /v1."
            )
        return content


def _check_prompt_was_read(messages: list[dict[str, str]], answer: bytes) -> None:
    """Ollama cuts a prompt to its own context, and answers 200. Only its count shows that."""
    try:
        tokens = int(json.loads(answer)["usage"]["prompt_tokens"])
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError):
        return
    words = sum(len(message["content"].split()) for message in messages)  # A token each, at least.
    if _CUT_PROMPT_TOKENS_MIN <= tokens < words:
        raise LimitExceeded(
            f"The server read only {tokens:,} tokens of a prompt of {words:,} words, so its answer "
            "is not used.\nhint: lower `context_tokens`, or raise the server's context, as with "
            "OLLAMA_CONTEXT_LENGTH."
        )


def _may_be_about_the_format(response: Response) -> bool:
    if response.status in (400, 422):
        return not _TOO_LONG.search(response.body)
    return response.status >= 500 and b"response_format" in response.body


def _error(url: str, response: Response) -> CrdtMemoryError:
    said = f"{url} answered {response.status}: {_excerpt(response.body)}.\nhint:"
    if response.status in (401, 403):
        return Denied(f"{said} check the key, and that it may use this model.")
    if response.status == 402:
        return LimitExceeded(f"{said} the key's account is out of credit.")
    if response.status == 429:
        return LimitExceeded(f"{said} the key is over its rate or its quota; try again later.")
    if response.status == 413 or _TOO_LONG.search(response.body):
        return LimitExceeded(f"{said} set `context_tokens` to the model's context, or less.")
    if response.status == 408 or response.status >= 500:
        return Timeout(f"{said} the server is failing or busy; try again later.")
    return Invalid(f"{said} check the address and the model.")


def _excerpt(answer: bytes) -> str:
    return f'"{printable(answer[:200].decode(errors="replace"))}"'
