"""Commands that make a replica, and say what it is."""

from collections.abc import Iterator
from typing import Any

from cyclopts import App

from crdt_memory import Invalid, Memory
from crdt_memory._internal.recovery import found_with_offline_root
from crdt_memory._internal.replicas import digests_of, holds_replica
from crdt_memory._internal.usage import SpaceUsage, usage

from . import output
from .commands import START, add
from .keys import KEEP_IT_SAFE
from .options import COMMON, Common
from .passphrase import PassphraseFile, read_passphrase, recovery_path

_AUTHORS_LISTED = 5


def register(app: App) -> None:
    add(app, START, init, status)


def init(
    *,
    name: str | None = None,
    recovery_file: str | None = None,
    passphrase_file: PassphraseFile = None,
    common: Common = COMMON,
) -> None:
    """Make a replica: a key, and a fleet of one.

    To become part of a fleet that exists, use `join` instead.

    Args:
        name: What the fleet calls this agent. Else the directory's name.
        recovery_file: Put the founder's key in this new file, under a passphrase, and make this
            agent an admin that `recover` can replace.

    Examples:
        crdt-memory init --dir fleet/intake
        crdt-memory init --name intake --recovery-file /media/usb/fleet.recovery
    """
    existed = holds_replica(common.expanded_path)
    advice = []
    if recovery_file is not None:
        file = recovery_path(recovery_file)
        passphrase = read_passphrase(passphrase_file, new=not file.exists())
        existed = not found_with_offline_root(common.path, name, file, passphrase)
        advice = [f"The founder's key is in {file}", KEEP_IT_SAFE]
    elif passphrase_file is not None:
        raise Invalid("A passphrase is for a recovery file.\nhint: add --recovery-file PATH.")
    with Memory.open(common.path, name=name) as memory:
        facts = _status(memory)
    headline = "This replica was here already." if existed else "Made a replica and its fleet."
    common.show({**facts, "created": not existed}, [headline, _status_fields(facts), advice])


def status(*, common: Common = COMMON) -> None:
    """Show who this agent is, where its replica lives, and what fills it.

    Examples:
        crdt-memory status
    """
    with common.memory() as memory:
        facts, spaces = _status(memory), usage(memory)
    table = output.table(["space", "author", "ops", "bodies", "dead"], _usage_rows(spaces))
    common.show({**facts, "usage": spaces}, [_status_fields(facts), "", table])


def _usage_rows(spaces: list[SpaceUsage]) -> Iterator[list[str]]:
    for each in spaces:
        dead = f"{'about ' * each.estimated}{each.dead_bytes / max(each.bytes, 1):.0%}"
        yield [each.space, "", f"{each.ops:,}", output.size(each.bytes), dead]
        rows = [(a.name, a.ops, a.bytes) for a in each.authors[:_AUTHORS_LISTED]]
        if rest := each.authors[_AUTHORS_LISTED:]:
            others = output.count(len(rest), "other")
            rows.append((others, sum(a.ops for a in rest), sum(a.bytes for a in rest)))
        yield from (["", name, f"{ops:,}", output.size(size), ""] for name, ops, size in rows)


def _status(memory: Memory) -> dict[str, Any]:
    members = memory.fleet.members()
    me = next((member for member in members if member.key == memory.key), None)
    assert memory.path is not None
    digest, policy_digest = digests_of(memory)
    return {
        "path": memory.path,
        "name": memory.name,
        "key": memory.key,
        "role": "not admitted" if me is None else "revoked" if me.revoked else me.role,
        "spaces": me.spaces if me else (),
        "fleet": memory.fleet.id,
        "members": sum(not member.revoked for member in members),
        "bytes": sum(file.stat().st_size for file in memory.path.glob("replica.db*")),
        "digest": digest,
        "policy_digest": policy_digest,
    }


def _status_fields(facts: dict[str, Any]) -> output.Printable:
    role = " in ".join(filter(None, [facts["role"], ", ".join(facts["spaces"])]))
    return output.fields(
        [
            ("replica", f"{facts['path']} ({output.size(facts['bytes'])})"),
            ("agent", f"{facts['name']} ({role})"),
            ("key", facts["key"]),
            ("fleet", f"{facts['fleet'][:12]} ({output.count(facts['members'], 'member')})"),
            ("digest", facts["digest"]),
            ("with policy", facts["policy_digest"]),
        ]
    )
