from pathlib import Path

from crdt_memory._store.replica import Replica


class NetworkVerbs:
    _replica: Replica


class InviteVerbs:
    _replica: Replica


def join_by_invite(
    path: Path, invite: str, *, name: str, relay: str | None, durable: bool, timeout: float
) -> Replica:
    raise NotImplementedError
