"""One agent's process. It does what arrives on standard input, and ends when that closes.

The pipes belong to the demo that started it, so pickle is safe on them.
"""

import pickle
import sys
from contextlib import ExitStack, closing, suppress
from operator import attrgetter
from pathlib import Path
from typing import Any

from crdt_memory import CrdtMemoryError, Memory


class Worker:
    """What the demo can ask of an agent."""

    def __init__(self) -> None:
        self._network = ExitStack()

    def open(self, path: Path, invite: str | None) -> None:
        self._memory = Memory.open(path) if invite is None else Memory.join(path, invite)

    def connect(self, peers: list[str]) -> str:
        return self._network.enter_context(self._memory.serve(peers=peers)).address

    def disconnect(self) -> None:
        self._network.close()

    def call(self, verb: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        return attrgetter(verb)(self._memory)(*arguments, **keywords)

    def run(self, task: Any, *arguments: Any) -> Any:
        return task(self._memory, *arguments)

    def peak_bytes(self) -> int | None:
        return peak_bytes()

    def close(self) -> None:
        self.disconnect()
        if hasattr(self, "_memory"):
            self._memory.close()


def peak_bytes() -> int | None:
    """The most memory that this process has held, where the system says."""
    with suppress(OSError):  # Linux's getrusage would count the parent's peak before the fork.
        for line in Path("/proc/self/status").read_text().splitlines():
            if line.startswith("VmHWM:"):
                return int(line.split()[1]) * 1024
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return None


def _work() -> None:
    requests, replies = sys.stdin.buffer, sys.stdout.buffer
    sys.stdout = sys.stderr
    with closing(Worker()) as worker, suppress(EOFError, BrokenPipeError):
        while True:
            method, arguments = pickle.load(requests)
            try:
                reply = getattr(worker, method)(*arguments)
            except (CrdtMemoryError, OSError) as error:
                reply = error
            replies.write(pickle.dumps(reply))
            replies.flush()


if __name__ == "__main__":
    _work()
