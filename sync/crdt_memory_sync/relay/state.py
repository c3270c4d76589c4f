"""The parts of one agent's side of the relay, and what is kept of them between runs."""

from collections.abc import Callable
from typing import Any, NamedTuple

from crdt_memory_integrity.keys import SigningKey

from ..log import Head, Log
from . import saved_state
from .backfill import Backfills
from .delivery import DeliveryTracker
from .head_lists import HeadLists
from .joining import JoinAttempt, JoinHandler
from .keyring import Keyring
from .membership import Membership
from .outbox import Outbox
from .peer_status import ReaderStatuses
from .reports import Reporter, Summary


class StreamInfo(NamedTuple):
    """What the relay says of its stream."""

    id: bytes  # Changes if the stream is deleted and made again.
    first: int
    last: int


class RelayState:
    def __init__(
        self,
        log: Log,
        key: SigningKey,
        random: Callable[[int], bytes],
        clock: Callable[[], int],
        joining: JoinAttempt | None,
    ) -> None:
        self.log = log
        self.clock = clock
        self.joining = joining
        self.stream = StreamInfo(b"", 1, 0)
        self.cursor = 0  # The last frame that was read, or passed over as another's.
        self.keyring = keyring = Keyring(key, log.fleet, random)
        self.delivery = delivery = DeliveryTracker(log)
        self.members = Membership(log, delivery, keyring)
        self.lists = HeadLists(delivery.heads)
        self.backfills = Backfills(log, delivery, keyring, self.lists)
        self.outbox = Outbox(log, delivery, keyring, self.backfills, random)
        self.reporter = Reporter(log, delivery, keyring, self.lists, random)
        self.join_handler = JoinHandler(log, keyring)
        self.statuses = ReaderStatuses(log.key, delivery, self.members, clock)
        keyring.raise_level(joining.level if joining else 1)

    @property
    def is_joining(self) -> bool:
        return self.joining is not None and not self.joining.done

    def save(self, *, all_sent: bool) -> bytes:
        readers, keyring = self.delivery.readers, self.keyring
        more: dict[str, Any] = {
            "ever_sent": self.delivery.ever_sent,
            "lists": self.lists.save(),
            "fetched": self.backfills.fetched,
            "goal": self.joining.goal if self.joining and self.is_joining else None,
        }
        if all_sent and keyring.level > 1:  # None of this holds under another key or release.
            more["release"] = self.log.release
            more["secrets"] = {space: keyring.current(space, readers[space]) for space in readers}
            more["reported"], more["surveyed"] = self.reporter.reported, self.reporter.surveyed
        return saved_state.save(self.stream.id, self.cursor, self.delivery, keyring, more)

    def load(self, saved: bytes | None) -> None:
        more: dict[str, Any] = {}
        stream_id, cursor = saved_state.load(saved, self.delivery, self.keyring, more)
        self.stream = StreamInfo(stream_id, 1, cursor)
        if not more:  # 0.1 may have read past frames of level 2.
            return
        self.cursor = cursor
        self.delivery.ever_sent, self.backfills.fetched = more["ever_sent"], more["fetched"]
        self.lists.load(more["lists"])
        if self.joining and more["goal"]:
            self.joining.wait_for(Head(*one) for one in more["goal"])
        if more.get("release") == self.log.release:
            self.keyring.raise_level(2)
            for space, secret_id in more["secrets"].items():
                self.keyring.adopt(space, self.delivery.readers[space], secret_id)
            self.reporter.reported = {name: Summary(*one) for name, one in more["reported"].items()}
            self.reporter.surveyed = more["surveyed"]
