"""TLS over a trio socket, with a write that needs no turn of the event loop.

`trio.SSLStream` yields to the loop several times for each call, which costs a small message more
than its signature does. This relies on TLS 1.3, in which writing never has to wait for a read.
"""

import os
import ssl
from contextlib import suppress

import trio

_READ_BYTES = 64 * 1024


class TlsStream:
    """One task may read while another writes. Failures are `OSError`, `EOFError` or trio's."""

    def __init__(
        self, transport: trio.SocketStream, context: ssl.SSLContext, *, server_side: bool
    ) -> None:
        self.transport = transport
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_side=server_side)
        self._unsent = bytearray()

    async def handshake(self) -> bytes | None:
        """Returns the peer's certificate."""
        while True:
            try:
                self._tls.do_handshake()
            except ssl.SSLWantReadError:
                await self.send_all(b"")
                if not await self._fill():
                    raise EOFError from None
            else:
                await self.send_all(b"")
                return self._tls.getpeercert(True)

    async def receive_some(self) -> bytes:
        """Empty once the peer has hung up."""
        while True:
            records: list[bytes] = []
            with suppress(ssl.SSLWantReadError):
                while self._incoming.pending or self._tls.pending():
                    if not (record := self._tls.read(_READ_BYTES)):
                        return b"".join(records)  # It said goodbye in TLS.
                    records.append(record)
            if records or not await self._fill():
                return b"".join(records)

    def send_some(self, data: bytes | bytearray) -> bool:
        """True if all has been sent. If not, the rest goes first in the next call."""
        if data:
            self._tls.write(data)
        self._unsent += self._outgoing.read()
        with suppress(BlockingIOError):
            while self._unsent:
                del self._unsent[: os.write(self.transport.socket.fileno(), self._unsent)]
        return not self._unsent

    async def send_all(self, data: bytes | bytearray) -> None:
        await trio.lowlevel.checkpoint()
        while not self.send_some(data):
            data = b""
            await self.transport.socket.wait_writable()

    async def _fill(self) -> bool:
        while True:
            await trio.lowlevel.wait_readable(self.transport.socket)
            with suppress(BlockingIOError):
                received = os.read(self.transport.socket.fileno(), _READ_BYTES)
                return self._incoming.write(received) > 0
