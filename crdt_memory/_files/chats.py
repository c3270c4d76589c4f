"""Chats as notes: plain messages, ChatGPT's and Claude's exports, and Claude Code's transcripts."""

from collections.abc import Iterator
from typing import Any

from . import cells
from .fields import Context, Fields, as_is, keyword, prose
from .jsons import fields_of
from .names import OWNER_FIELDS
from .rows import NoteRow, Record, Row, Unreadable

_TRANSCRIPT_KEYS = frozenset({"parentuuid", "leafuuid", "issnapshotupdate"})


def message(fields: Fields) -> Iterator[Row]:
    role = fields.take("role", keyword) or fields.take("type", keyword)
    if role is None:
        raise Unreadable("it has no role")
    holders = [name for name in ("content", "parts", "text") if name in fields.left]
    holder = min(holders, key=lambda name: cells.is_blank(fields.left[name]), default=None)
    if holder is None and not fields.context.delimiter and "toolcalls" not in fields.left:
        raise Unreadable("it has a role but no content")
    text = _message_text(fields.left.pop(holder or "content", None), fields.context)
    if not text.strip():
        fields.context.warn("Messages with no text, such as tool calls, were passed over.")
        fields.left.clear()
        return
    common, conversation = fields.common(), fields.take("conversation")
    thread = f"{fields.context.name}/{conversation}" if conversation else fields.context.name
    yield NoteRow(
        text=text,
        speaker=fields.take("name") or fields.take("speaker") or role,
        thread=fields.take("thread") or thread,
        occurred_at=fields.date("occurred_at"),
        metadata={"role": role} | common.pop("metadata", {}),
        **common,
    )


def _message_text(content: Any, context: Context) -> str:
    texts = []
    for part in content if isinstance(content, list) else [content]:
        if isinstance(part, dict) and isinstance(part.get("text"), str):
            texts.append(part["text"])
        elif isinstance(part, dict) and (kind := part.get("type") or part.get("content_type")):
            context.warn(f"Parts of messages of type {cells.shown(kind)} were passed over.")
        elif part is not None:
            texts.append(prose("content", part))
    return "\n".join(texts)


def chatgpt_conversation(fields: Fields) -> Iterator[Row]:
    """Its messages are a tree, as each edit or retry starts a branch. We take the last shown."""
    nodes, warn = fields.need("mapping", cells.mapping), fields.context.warn
    nodes = {name: cells.mapping("a message", node) for name, node in nodes.items()}
    branch: dict[str, Any] = {}
    at = fields.take("currentnode") or next(reversed(nodes), None)
    while at is not None:
        if not isinstance(at, str) or at not in nodes or at in branch:
            raise Unreadable(f"its messages do not lead back to a first one, at {cells.shown(at)}")
        branch[at], at = nodes[at].get("message"), nodes[at].get("parent")
    if len(branch) < len(nodes):
        warn("Messages that were edited or answered again were passed over.")
    turns, started = [], fields.take("createtime", as_is)
    for said in filter(None, reversed(branch.values())):
        said = cells.mapping("a message", said)
        author, content, notes = (
            cells.mapping(name, said.get(name) or {}) for name in ("author", "content", "metadata")
        )
        if notes.get("is_visually_hidden_from_conversation") or author.get("role") == "system":
            continue
        if author.get("role") == "tool" or (said.get("recipient") or "all") != "all":
            warn("Tool calls and their results were passed over.")
            continue
        when = said.get("create_time") or started
        turns.append({"role": author.get("role"), "content": content.get("parts"), "time": when})
    thread = fields.take("thread") or fields.take("id") or fields.need("title")
    yield from _turns(fields, f"chatgpt/{thread}", fields.take("title"), turns)


def claude_conversation(fields: Fields) -> Iterator[Row]:
    turns = []
    messages = fields.take("chatmessages", as_is) or []
    for item in messages if isinstance(messages, list) else [messages]:
        said = cells.mapping("a message", item)
        if said.get("attachments") or said.get("files"):
            fields.context.warn("Attached files were passed over.")
        role = "user" if said.get("sender") == "human" else said.get("sender")
        content = said.get("content") or said.get("text")
        turns.append({"role": role, "content": content, "time": said.get("created_at")})
    yield from _turns(fields, f"claude/{fields.need('uuid')}", fields.take("name"), turns)


def is_transcript_line(fields: dict[str, Any]) -> bool:
    if not _TRANSCRIPT_KEYS.isdisjoint(fields):
        return True
    # Each version adds kinds of bookkeeping line, such as `queue-operation` or `custom-title`.
    return "thread" in fields and "-" in str(fields.get("type"))


def transcript_line(fields: Fields) -> Iterator[Row]:
    """Only a person's and the assistant's words: a transcript also files tools' under `user`."""
    line, turns = fields.left, []
    if any(line.get(flag) for flag in ("ismeta", "issidechain", "iscompactsummary")):
        fields.context.warn("Subagents' turns and what Claude Code itself wrote were passed over.")
    elif line.get("type") in ("user", "assistant"):
        content = fields.need("message", cells.mapping).get("content")
        turns.append({"role": line["type"], "content": content, "time": line.get("occurred_at")})
    thread = fields.take("thread") or fields.context.name
    yield from _turns(fields, f"claude-code/{thread}", None, turns)


def _turns(
    fields: Fields, thread: str, title: str | None, turns: list[dict[str, Any]]
) -> Iterator[Row]:
    """The rest of such a record is its program's bookkeeping, and needs no warning."""
    shared = {name: fields.left.get(name) for name in OWNER_FIELDS}
    shared |= {"thread": thread, "metadata": {"title": title} if title else None}
    fields.left.clear()
    for turn in turns:
        yield from message(Fields(Record(fields.line, fields_of(turn) | shared), fields.context))
