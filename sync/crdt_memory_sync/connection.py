"""Frames on one TLS stream, each after its length in four bytes, with a bounded outbox."""

from collections import deque
from contextlib import suppress

import trio

from . import frames
from .messages import Bye, Have, Message

Stream = trio.SSLStream[trio.SocketStream]

BROKEN = (trio.BrokenResourceError, trio.ClosedResourceError, OSError, EOFError)
LINGER_SECONDS = 2

_LENGTH_BYTES = 4
_CHUNK_BYTES = 64 * 1024
_STALL_SECONDS = 30
# Past the first size, announcements are dropped: comparisons make up for them. Past the second,
# nothing more is read from the peer, so it can ask for nothing more.
_ANNOUNCE_BYTES_MAX = 1024 * 1024
_OUTBOX_BYTES_MAX = 4 * 1024 * 1024


class Connection:
    """It exists from the moment of dialling, so frames can queue before there is a stream."""

    def __init__(self) -> None:
        self.scope = trio.CancelScope()
        self.closing = False
        self._inbox = bytearray()
        self._outbox: deque[bytes] = deque()
        self._outbox_bytes = 0
        self._queued = trio.Event()
        self._drained = trio.Event()

    def send(self, message: Message) -> None:
        if isinstance(message, Have) and self._outbox_bytes > _ANNOUNCE_BYTES_MAX:
            return
        if isinstance(message, Bye) and message.reason == "revoked":
            self._outbox_bytes -= sum(map(len, self._outbox))
            self._outbox.clear()
        frame = frames.encode(message)
        self._outbox.append(len(frame).to_bytes(_LENGTH_BYTES) + frame)
        self._outbox_bytes += _LENGTH_BYTES + len(frame)
        self._queued.set()

    def close(self, linger: float = LINGER_SECONDS) -> None:
        """Send what is queued, then wait briefly for the peer to hang up.

        Closing a socket with unread data resets it, which could destroy the goodbye.
        """
        self.closing = True
        self.scope.deadline = min(self.scope.deadline, trio.current_time() + linger)
        self._queued.set()

    async def read(self, stream: Stream, size: int) -> bytes:
        while len(self._inbox) < size:
            if not (chunk := await stream.receive_some(_CHUNK_BYTES)):
                raise EOFError
            self._inbox += chunk
        data = bytes(self._inbox[:size])
        del self._inbox[:size]
        return data

    async def read_frame(self, stream: Stream) -> bytes:
        """Raises `Refused` at an oversized length, before any of the frame is buffered."""
        while self._outbox_bytes > _OUTBOX_BYTES_MAX:
            self._drained = trio.Event()
            await self._drained.wait()
        size = int.from_bytes(await self.read(stream, _LENGTH_BYTES))
        frames.check_size(size)
        return await self.read(stream, size)

    async def discard_input(self, stream: Stream) -> None:
        with suppress(*BROKEN):
            while await stream.receive_some(_CHUNK_BYTES):
                pass

    async def write_frames(self, stream: Stream) -> None:
        try:
            while self._outbox or not self.closing:
                if self._outbox:
                    await self._write_some(stream)
                else:
                    self._queued = trio.Event()
                    await self._queued.wait()
            await stream.transport_stream.send_eof()
        except (*BROKEN, trio.TooSlowError):
            self.close()  # The reader still gets a moment: the peer may have said why it left.

    async def _write_some(self, stream: Stream) -> None:
        data = bytearray()
        while self._outbox and len(data) < _CHUNK_BYTES:
            data += self._outbox.popleft()
        for at in range(0, len(data), _CHUNK_BYTES):
            with trio.fail_after(_STALL_SECONDS):
                await stream.send_all(data[at : at + _CHUNK_BYTES])
        self._outbox_bytes -= len(data)
        self._drained.set()
