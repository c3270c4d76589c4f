"""Frames on one TLS stream, each after its length in four bytes, with bounded queues."""

from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress

import trio

from crdt_memory_integrity.refusal import Refused

from . import frames
from .messages import FRAME_BYTES_MAX, Bye, Have, Message
from .tls_stream import TlsStream

BROKEN = (trio.BrokenResourceError, trio.ClosedResourceError, OSError, EOFError)
LINGER_SECONDS = 2

_LENGTH_BYTES = 4
_CHUNK_BYTES = 64 * 1024
_INBOX_BYTES_MAX = _LENGTH_BYTES + FRAME_BYTES_MAX
_STALL_SECONDS = 30
_SLOW_SECONDS = 1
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
        self._ended = False
        self._idle_stream: TlsStream | None = None  # Set while the writer has nothing to do.
        self._readers = trio.lowlevel.ParkingLot()
        self._writer = trio.lowlevel.ParkingLot()

    def send(self, message: Message) -> None:
        if isinstance(message, Have) and self._outbox_bytes > _ANNOUNCE_BYTES_MAX:
            return
        if isinstance(message, Bye) and message.reason == "revoked":
            self._outbox_bytes -= sum(map(len, self._outbox))
            self._outbox.clear()
        frame = frames.encode(message)
        data = len(frame).to_bytes(_LENGTH_BYTES) + frame
        if self._idle_stream and len(data) <= _CHUNK_BYTES:
            with suppress(*BROKEN):  # The writer will meet the same error.
                if self._idle_stream.send_some(data):
                    return
            data = b""  # The stream holds the rest, for the writer to send.
        self._outbox.append(data)
        self._outbox_bytes += len(data)
        self._wake_writer()

    def close(self, linger: float = LINGER_SECONDS) -> None:
        """Send what is queued, then wait briefly for the peer to hang up.

        Closing a socket with unread data resets it, which could destroy the goodbye.
        """
        self.closing = True
        self._linger(linger)
        self._wake_writer()
        self._readers.unpark_all()

    async def read_opening(self, stream: TlsStream, size: int) -> bytes:
        """The bytes that come before the first frame."""
        while len(self._inbox) < size:
            if not (chunk := await stream.receive_some()):
                raise EOFError
            self._inbox += chunk
        return self._take(size)

    async def read_ahead(self, stream: TlsStream) -> None:
        """Keep the inbox filled until the peer hangs up. Once closing, discard what comes."""
        with suppress(*BROKEN):
            while chunk := await stream.receive_some():
                self._inbox += b"" if self.closing else chunk
                self._readers.unpark_all()
                while len(self._inbox) >= _INBOX_BYTES_MAX and not self.closing:
                    await self._readers.park()
        self._ended = True
        self._readers.unpark_all()

    async def next_frames(self, arriving: Callable[[], Awaitable[None]]) -> list[bytes]:
        """One frame, or a run of small announcements. Empty once the peer has hung up.

        Announcements are taken together so that a busy node catches up on them, rather than fall
        ever further behind. `arriving` is called now and then while a frame comes in slowly.
        Raises `Refused` at an oversized length.
        """
        told_at, told_bytes = trio.current_time(), len(self._inbox)
        if self._inbox:
            await trio.lowlevel.checkpoint()  # Other connections get their turn.
        while True:
            if self._outbox_bytes <= _OUTBOX_BYTES_MAX and (size := self._next_size()) is not None:
                break
            if self._ended:
                return []
            if len(self._inbox) > told_bytes and trio.current_time() >= told_at + _SLOW_SECONDS:
                told_at, told_bytes = trio.current_time(), len(self._inbox)
                await arriving()
            else:
                await self._readers.park()
        run, room = [self._take(size)[_LENGTH_BYTES:]], _CHUNK_BYTES - size
        with suppress(Refused):  # It is raised again when that frame's turn comes.
            while frames.is_have(run[-1]) and (size := self._next_size()) and size <= room:
                run.append(self._take(size)[_LENGTH_BYTES:])
                room -= size
        return run

    async def write_frames(self, stream: TlsStream) -> None:
        try:
            while self._outbox or not self.closing:
                if self._outbox:
                    await self._write_some(stream)
                else:
                    self._idle_stream = stream
                    await self._writer.park()
            await stream.transport.send_eof()
        except (*BROKEN, trio.TooSlowError):
            self._linger(LINGER_SECONDS)  # The peer may have said why it left.
        finally:
            self._idle_stream = None

    async def _write_some(self, stream: TlsStream) -> None:
        data = bytearray()
        while self._outbox and len(data) < _CHUNK_BYTES:
            data += self._outbox.popleft()
        for at in range(0, len(data) or 1, _CHUNK_BYTES):
            with trio.fail_after(_STALL_SECONDS):
                await stream.send_all(data[at : at + _CHUNK_BYTES])
        self._outbox_bytes -= len(data)
        self._readers.unpark_all()

    def _next_size(self) -> int | None:
        """How much of the inbox the next frame takes up, if all of it has arrived."""
        if len(self._inbox) < _LENGTH_BYTES:
            return None
        size = int.from_bytes(self._inbox[:_LENGTH_BYTES])
        frames.check_size(size)
        return _LENGTH_BYTES + size if len(self._inbox) >= _LENGTH_BYTES + size else None

    def _take(self, size: int) -> bytes:
        data = bytes(self._inbox[:size])
        del self._inbox[:size]
        self._readers.unpark_all()
        return data

    def _linger(self, seconds: float) -> None:
        self.scope.deadline = min(self.scope.deadline, trio.current_time() + seconds)

    def _wake_writer(self) -> None:
        self._idle_stream = None
        self._writer.unpark_all()
