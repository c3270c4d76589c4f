"""Reading chat messages, as dicts or objects: OpenAI's, Anthropic's, Bedrock's and LangChain's."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from crdt_memory._errors import CrdtMemoryError, Invalid
from crdt_memory._store import arguments
from crdt_memory._store.text import NOTE_CHARS_MAX, split, value_text

from .fields import field_of, time_of
from .pydantic_messages import is_pydantic, plain_messages

USER, ASSISTANT, TOOL = "user", "assistant", "tool"
_HOST = "system"  # The host's own prompt. It often quotes memories, which must not come back.
_ROLES = {
    **dict.fromkeys((USER, "human"), USER),
    **dict.fromkeys((ASSISTANT, "ai", "model", "function_call"), ASSISTANT),
    **dict.fromkeys((TOOL, "function", "function_call_output"), TOOL),
    **dict.fromkeys((_HOST, "developer", "reasoning"), _HOST),
}
_THOUGHTS = ("thinking", "redacted_thinking", "reasoning")
_MEDIA = ("image", "audio", "video", "file", "document")
_CALLS = ("tool_use", "tool_call", "function_call")


@dataclass(frozen=True, slots=True)
class Turn:
    role: str
    text: str
    name: str | None
    time: int | None


def read_turns(messages: Any) -> list[Turn]:
    """Raises `Invalid` for the first message that is not one, so that none is stored."""
    single = isinstance(messages, Mapping) or hasattr(messages, "content") or is_pydantic(messages)
    tools: dict[str, str] = {}  # Names by the id of the call.
    turns: list[Turn] = []
    for number, message in enumerate(
        [messages] if single else arguments.several("messages", messages), 1
    ):
        try:
            for each in plain_messages(message) if is_pydantic(message) else [message]:
                turns += _turns(each, tools)
        except CrdtMemoryError as error:
            raise type(error)(f"Message {number}: {error}") from None
    return turns


def _turns(message: Any, tools: dict[str, str]) -> Iterator[Turn]:
    given = field_of(message, "role", "type")
    role = _ROLES.get(given.lower()) if isinstance(given, str) else None
    if role is None:
        raise Invalid(
            f"{message!r:.80} has no known role.\n"
            'hint: pass {"role": "user", "content": "..."}, or assistant, tool or system.'
        )
    if role == _HOST:
        return
    time = time_of(message)
    for speaker, name, text in _speeches(message, role, tools):
        name = arguments.name("name", name) if name else None
        pieces = split(arguments.text("content", text), NOTE_CHARS_MAX)
        yield from (Turn(speaker, piece, name, time) for piece in pieces if piece.strip())


def _speeches(message: Any, role: str, tools: dict[str, str]) -> Iterator[tuple[str, Any, str]]:
    """Role, name and text. A tool's result can come inside a user's message, and is not theirs."""
    if field_of(message, "type") in _CALLS:
        yield role, None, _call(message, tools)
        return
    content = field_of(message, "content", "output", "refusal")
    calls = field_of(message, "tool_calls") or list(
        filter(None, [field_of(message, "function_call")])
    )
    if isinstance(message, Mapping) and "content" not in message and content is None and not calls:
        raise Invalid(f"{message!r:.80} has no content.\nhint: put its text under `content`.")
    said = []
    for part in _parts(content) if role == TOOL else map(_typed, _parts(content)):
        kind = field_of(part, "type")
        if kind == "tool_result":
            name = tools.get(str(field_of(part, "tool_use_id")))
            yield TOOL, name, "\n".join(map(_text, _parts(field_of(part, "content"))))
        elif kind in _CALLS:
            said.append(_call(part, tools))
        elif kind not in _THOUGHTS:
            said.append(_text(part))
    for call in arguments.several("tool calls", calls):
        if (text := _call(call, tools)) not in said:  # LangChain gives a call in both places.
            said.append(text)
    name = field_of(message, "name") or tools.get(str(field_of(message, "tool_call_id", "call_id")))
    yield role, name, "\n".join(filter(None, said))


def _parts(content: Any) -> list[Any]:
    if content is None:
        return []
    return list(content) if isinstance(content, list | tuple) else [content]


def _typed(part: Any) -> Any:
    """Bedrock's parts have no `type`, but one key that names it."""
    if not isinstance(part, Mapping) or len(part) != 1:
        return part
    ((kind, body),) = part.items()
    call_id = field_of(body, "toolUseId")
    match kind:
        case "text" | "json":
            return value_text(arguments.json_value("content", body))
        case "toolUse":
            name, given = field_of(body, "name"), field_of(body, "input")
            return {"type": "tool_use", "id": call_id, "name": name, "input": given}
        case "toolResult":
            content = list(map(_typed, _parts(field_of(body, "content"))))
            return {"type": "tool_result", "tool_use_id": call_id, "content": content}
        case "reasoningContent" | "cachePoint":
            return ""
    return {"type": kind} if kind in _MEDIA else part


def _text(part: Any) -> str:
    """A picture or a sound is only named. A tool's data is kept as JSON."""
    if isinstance(part, str):
        return part
    kind, text = field_of(part, "type"), field_of(part, "text", "refusal")
    if isinstance(kind, str):
        if isinstance(text, str) and kind.endswith(("text", "refusal")):
            return text
        for medium in _MEDIA:
            if kind.removeprefix("input_").removesuffix("_url") == medium:
                return f"[{medium}]"
    return value_text(arguments.json_value("content", part))


def _call(call: Any, tools: dict[str, str]) -> str:
    function = field_of(call, "function", "custom") or call
    name = str(field_of(function, "name") or "")
    if (call_id := field_of(call, "call_id", "id")) is not None:
        tools[str(call_id)] = name
    given = arguments.json_value("call", field_of(function, "arguments", "args", "input") or "")
    return f"{name}({value_text(given)})"
