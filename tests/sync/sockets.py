"""A peer written by hand on a real socket, for saying what no node would."""

import socket
import ssl
import time
from contextlib import suppress
from hashlib import sha256

from crdt_memory_sync import frames, tls
from crdt_memory_sync import messages as m
from crdt_memory_sync.addresses import split_address
from crdt_memory_sync.state import INSTANCE_MARK


def eventually(check, seconds=20):
    deadline = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.01)
    return found


def connect(address):
    return socket.create_connection(split_address(address), timeout=20)


class RawPeer:
    def __init__(self, address, memory, *, change=lambda response: response):
        self.key, self.fleet = memory._replica.key, memory._replica.fleet
        self.socket = tls.caller_context().wrap_socket(connect(address))
        self.server = tls.server_key(self.socket.getpeercert(True))
        self._file = self.socket.makefile("rb")
        challenge = self._file.read(tls.CHALLENGE_BYTES)
        self.socket.sendall(change(tls.respond(self.key, self.server, challenge)))

    def greet(self):
        named = b"crdt-memory/hello\0\1" + self.fleet + self.key.public + self.server
        self.send(
            m.Hello(sha256(named).digest()[:16], True, INSTANCE_MARK + bytes(10), 1, None, None)
        )
        assert self.until(m.Hello).knows_you
        return self

    def send(self, message):
        frame = message if isinstance(message, bytes) else frames.encode(message)
        self.socket.sendall(len(frame).to_bytes(4) + frame)

    def until(self, kind):
        while True:
            message = frames.decode(self._file.read(int.from_bytes(self._file.read(4))))
            if isinstance(message, kind):
                return message

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(ssl.SSLError, OSError):
            self._file.close()
            self.socket.close()
