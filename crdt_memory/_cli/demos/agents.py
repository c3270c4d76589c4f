"""Starting agents as processes, and driving them from the demo's own."""

import pickle
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

from crdt_memory import CrdtMemoryError, Memory, Timeout

T = TypeVar("T")


class Agent:
    """A process with a replica. `agent.memory.believe(...)` runs there."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = path.name
        self.address = ""
        self.memory = cast(Memory, _Remote(self, ()))
        self.start()

    def start(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is for the demo, which then ends its agents.
        )

    @property
    def pid(self) -> int:
        return self._process.pid

    def connect(self, peers: Sequence["Agent"] = ()) -> None:
        """Dial these peers, and listen on a new port: the last one may have been taken since."""
        self.address = self.ask("connect", [peer.address for peer in peers])

    def kill(self) -> None:
        """End the process at once, with no chance to tidy up."""
        self._process.kill()
        with suppress(BrokenPipeError), self._process:
            pass

    def ask(self, method: str, *arguments: Any) -> Any:
        """Call one of `Worker`'s methods, and wait for its result."""
        self.send(method, *arguments)
        return self.receive()

    def send(self, method: str, *arguments: Any) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):  # `receive` reports it.
            self._process.stdin.write(pickle.dumps((method, arguments)))
            self._process.stdin.flush()

    def receive(self) -> Any:
        assert self._process.stdout
        try:
            reply = pickle.load(self._process.stdout)
        except (EOFError, pickle.UnpicklingError):
            raise CrdtMemoryError(
                f"The process of {self.name} ended with status {self._process.wait()}.\n"
                "hint: anything it printed is above. `crdt-memory doctor` checks the installation."
            ) from None
        if isinstance(reply, Exception):
            raise reply
        return reply


class _Remote:
    def __init__(self, agent: Agent, names: tuple[str, ...]) -> None:
        self._agent, self._names = agent, names

    def __getattr__(self, name: str) -> "_Remote":
        return _Remote(self._agent, (*self._names, name))

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._agent.ask("call", ".".join(self._names), arguments, keywords)


@contextmanager
def fleet_of(folder: Path, names: Sequence[str]) -> Iterator[list[Agent]]:
    """Gossiping agents. The first founds the fleet, and the others join it by invite."""
    with ExitStack() as running:
        agents = []
        for name in names:
            agents.append(Agent(folder / name))
            running.callback(agents[-1].kill)
        founder, *others = agents
        founder.ask("open", founder.path, None)
        founder.connect()
        invite = founder.memory.fleet.invite(address=founder.address, uses=len(others))
        for number, agent in enumerate(others, 1):
            agent.ask("open", agent.path, invite)
            agent.connect(agents[:number])
        yield agents
        everywhere(agents, "close")


def everywhere(agents: Sequence[Agent], method: str, *arguments: Any) -> list[Any]:
    """Have all the agents do one thing at the same time."""
    for agent in agents:
        agent.send(method, *arguments)
    return [agent.receive() for agent in agents]


def digests(agents: Sequence[Agent], *, policy: bool = True) -> list[str]:
    """Without `policy` they can be equal while answers differ, so it proves no agreement."""
    return everywhere(agents, "call", "digest", (), {"policy": policy})


def digests_by_name(agents: Sequence[Agent], with_policy: list[str]) -> dict[str, dict[str, str]]:
    """The fields of a demo's result, given the digests that it compared."""
    names = [agent.name for agent in agents]
    return {
        "digests": dict(zip(names, digests(agents, policy=False), strict=True)),
        "policy_digests": dict(zip(names, with_policy, strict=True)),
    }


def wait_for(what: str, probe: Callable[[], T | None], *, seconds: float = 15) -> tuple[T, float]:
    """The first true result of `probe`, and how many seconds it took to come."""
    start = time.monotonic()
    while not (found := probe()):
        waited = time.monotonic() - start
        if waited > seconds:
            raise Timeout(f"Waited {seconds:.0f} s in vain for {what}.\nhint: is loopback blocked?")
        time.sleep(min(max(waited / 10, 0.002), 1))  # A long wait must not crowd out the work.
    return found, time.monotonic() - start


def wait_for_agreement(agents: Sequence[Agent], *, seconds: float = 15) -> float:
    """How many seconds passed until all held the same entries, grants and policy too."""

    def agreed() -> bool:
        return len(set(everywhere(agents, "call", "version", (), {}))) == 1

    return wait_for("the replicas to agree", agreed, seconds=seconds)[1]
