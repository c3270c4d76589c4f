"""A view's changes, as server-sent events."""

import json
from collections import Counter
from typing import Annotated

import anyio
from fastapi import APIRouter, Header, Request, Response
from pydantic import TypeAdapter
from starlette.types import Receive, Scope, Send

from crdt_memory import AsyncWatch, Change

from .access import Caller, Reader
from .bodies import Name
from .errors import JSON_REFUSALS, TooManyStreams, refusal
from .tokens import Token

router = APIRouter(prefix="/v1", tags=["memory"])

STREAMS_A_TOKEN_MAX = 32
_RECHECK_SECONDS = 0.5  # How long an idle stream can outlive its token.
_KEEPALIVE_SECONDS = 15
_CHANGE = TypeAdapter(Change)


class EventStream(Response):
    """Runs until the client leaves or its token stops being valid."""

    media_type = "text/event-stream"

    def __init__(
        self, caller: Caller, watch: AsyncWatch, streams: Counter[Token], status_code: int = 200
    ) -> None:
        super().__init__(status_code=status_code, headers={"X-Accel-Buffering": "no"})
        del self.headers["content-length"]
        self._caller, self._watch, self._streams = caller, watch, streams

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        token = self._caller.token
        if self._streams[token] >= STREAMS_A_TOKEN_MAX:
            error = TooManyStreams(
                f"A token can hold at most {STREAMS_A_TOKEN_MAX} event streams.\n"
                "hint: close one, or make another token."
            )
            return await refusal(error)(scope, receive, send)
        self._streams[token] += 1
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(_cancel_on_disconnect, receive, tasks.cancel_scope)
                await self._stream(send)
                tasks.cancel_scope.cancel()
        finally:
            self._streams -= Counter([token])  # In place, and a count of none is dropped.
            self._watch.close()
        return None

    async def _stream(self, send: Send) -> None:
        async def write(text: str, *, more: bool = True) -> None:
            await send({"type": "http.response.body", "body": text.encode(), "more_body": more})

        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        cursor = self._watch.cursor
        await write(_event("ready", json.dumps({"cursor": cursor}), cursor))
        last_sent = anyio.current_time()
        while True:
            changes = await self._watch.poll(_RECHECK_SECONDS)
            if self._watch.closed:
                return await write("", more=False)
            # Asked after reading, so nothing written after a revocation is ever sent.
            if not await anyio.to_thread.run_sync(self._caller.still_allowed):
                return await write("event: revoked\ndata: {}\n\n", more=False)
            if changes or anyio.current_time() - last_sent > _KEEPALIVE_SECONDS:
                events = (
                    _event("change", _CHANGE.dump_json(c).decode(), c.cursor) for c in changes
                )
                await write("".join(events) or ":\n\n")
                last_sent = anyio.current_time()


@router.get("/changes", response_class=EventStream, responses=JSON_REFUSALS)
def changes(
    request: Request,
    caller: Reader,
    since: str | None = None,
    subject: Name | None = None,
    last_event_id: Annotated[str | None, Header()] = None,
) -> EventStream:
    """Server-sent events: `ready`, then a `change` for each, and `revoked` if the token is.

    An event's id is a cursor. Resume with it in `since` or `Last-Event-ID`; `start` replays all.
    """
    watch = caller.view.aio.watch(since=last_event_id or since, subject=subject)
    return EventStream(caller, watch, request.app.state.traffic.streams)


async def _cancel_on_disconnect(receive: Receive, streaming: anyio.CancelScope) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    streaming.cancel()


def _event(name: str, data: str, cursor: str) -> str:
    # JSON leaves these three as they are, and some clients take each for the end of a line.
    for separator in "\x85\u2028\u2029":
        data = data.replace(separator, f"\\u{ord(separator):04x}")
    return f"event: {name}\nid: {cursor}\ndata: {data}\n\n"
