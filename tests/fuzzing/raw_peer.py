"""A member on a real TLS socket that says whatever the test tells it to, and nothing more."""

import os
import socket
from types import SimpleNamespace

from crdt_memory_sync import frames, greeting, tls
from crdt_memory_sync import messages as m
from crdt_memory_sync.addresses import split_address


class RawPeer:
    def __init__(self, memory, address):
        """Call the agent serving at the address, with this member's key, and greet it."""
        replica = memory._replica
        plain = socket.create_connection(split_address(address), timeout=30)
        self.socket = tls.caller_context().wrap_socket(plain)
        server = tls.server_key(self.socket.getpeercert(binary_form=True))
        self.socket.sendall(tls.respond(replica.key, server, self._read(tls.CHALLENGE_BYTES)))
        state = SimpleNamespace(log=replica)
        tag = greeting._fleet_tag(state, replica.key.public, server, calling=True)
        self.send(m.Hello(tag, True, os.urandom(m.FINGERPRINT_BYTES), 1, None, None))
        self.expect(m.Hello)

    def send(self, message):
        frame = frames.encode(message)
        self.socket.sendall(len(frame).to_bytes(4) + frame)

    def expect(self, kind):
        """The next message of this kind. Others are skipped."""
        while True:
            message = frames.decode(self._read(int.from_bytes(self._read(4))))
            if isinstance(message, kind):
                return message

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def _read(self, size):
        data = b""
        while len(data) < size:
            if not (chunk := self.socket.recv(size - len(data))):
                raise EOFError("the server hung up")
            data += chunk
        return data
