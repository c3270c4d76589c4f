"""Pydantic AI's requests and responses, as objects or as their JSON, put in OpenAI's shape.

They have no role. Each part is a turn of its own, and one request can hold a tool's and a user's.
"""

from collections.abc import Iterator
from typing import Any

from crdt_memory._store import arguments

from .fields import field_of

_ATTACHMENTS = ("image-url", "audio-url", "video-url", "document-url", "binary", "uploaded-file")


def is_pydantic(message: Any) -> bool:
    is_listed = field_of(message, "parts") is not None
    return is_listed and field_of(message, "kind") in ("request", "response")


def plain_messages(message: Any) -> Iterator[dict[str, Any]]:
    """Prompts, retries and thoughts are left out: they are the host's text or the model's own."""
    for part in arguments.several("parts", field_of(message, "parts")):
        if plain := _plain(part):
            yield {
                **plain,
                "timestamp": field_of(part, "timestamp") or field_of(message, "timestamp"),
            }


def _plain(part: Any) -> dict[str, Any] | None:
    content, tool = field_of(part, "content"), field_of(part, "tool_name")
    match field_of(part, "part_kind"):
        case "user-prompt":
            items = content if isinstance(content, list | tuple) else [content]
            kept = (item for item in items if field_of(item, "kind") != "cache-point")
            return {"role": "user", "content": list(map(_item, kept))}
        case "speech":
            said = field_of(part, "transcript") or "[audio]"
            return {"role": field_of(part, "speaker"), "content": said}
        case "text":
            return {"role": "assistant", "content": content}
        case "file":
            return {"role": "assistant", "content": "[file]"}
        case "tool-call" | "builtin-tool-call":
            call = {"name": tool, "args": field_of(part, "args")}
            return {"role": "assistant", "tool_calls": [call]}
        case "tool-return":
            return {"role": "tool", "name": tool, "content": _returned(part)}
        case "builtin-tool-return":  # Such as a web search, which the host never chose to trust.
            return {"role": "assistant", "content": _returned(part)}
    return None


def _item(item: Any) -> Any:
    kind = field_of(item, "kind")
    if kind in _ATTACHMENTS:
        return f"[{kind.removesuffix('-url') if kind.endswith('-url') else 'file'}]"
    return field_of(item, "content") if kind else item


def _returned(part: Any) -> Any:
    """A tool can return any object, which only the part knows how to write."""
    as_text = getattr(part, "model_response_str", None)
    return as_text() if as_text else [field_of(part, "content")]
