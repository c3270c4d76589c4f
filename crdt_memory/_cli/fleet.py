"""Commands that bring agents into the fleet, and take them out."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from cyclopts import App, Parameter

from crdt_memory import Invalid, Member, Memory, RevokeReport
from crdt_memory._internal import upgrading

from . import output, wording
from .commands import FLEET, add
from .options import (
    COMMON,
    Common,
    OrDash,
    attended,
    confirm,
    read_bytes,
    read_version,
    text_or_input,
)
from .output import Line


def register(app: App) -> None:
    add(app, FLEET, members, spawn, invite, join, key, admit, revoke, upgrade)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Terms:
    """What an agent is granted.

    Args:
        role: An admin holds every space, and alone grants.
        space: A space it may use; else only shared. Repeat for more.
        origin: A named origin it may write under, such as tool:*; else any. Repeat for more.
    """

    role: Literal["reader", "writer", "admin"] = "writer"
    space: list[str] | None = None
    origin: list[str] | None = None

    def keywords(self) -> dict[str, Any]:
        return {"role": self.role, "spaces": self.space or ["shared"], "origins": self.origin}


WRITER = Terms()


def members(*, common: Common = COMMON) -> None:
    """List the fleet's agents, revoked ones too, and the release that each was seen to run.

    Examples:
        crdt-memory members
    """
    with common.memory() as memory:
        found = memory.fleet.members()
        common.show(found, _members_table(found, memory.key))


def spawn(
    path: str,
    /,
    *,
    name: str | None = None,
    voice: str | None = None,
    terms: Terms = WRITER,
    common: Common = COMMON,
) -> None:
    """Make and admit an agent on this machine.

    Args:
        path: The directory for its key and replica.
        name: What the fleet calls it. Else the directory's name.
        voice: Whom it speaks for. Keys with one voice are one origin.

    Examples:
        crdt-memory spawn fleet/billing --dir fleet/intake
        crdt-memory spawn fleet/auditor --role reader --space shared --space finance
    """
    with (
        common.memory(create=True) as memory,
        memory.spawn(path, name=name, voice=voice, **terms.keywords()) as child,
    ):
        _show_membership(child, common)


def invite(
    *,
    name: str | None = None,
    address: list[str] | None = None,
    uses: int = 1,
    ttl: str = "1d",
    voice: str | None = None,
    member_ttl: str | None = None,
    terms: Terms = WRITER,
    common: Common = COMMON,
) -> None:
    """Print a line with which another machine can join.

    Some admin must be serving when the invite is used. Whoever has the line can use it.

    Args:
        name: What the fleet will call the newcomer. Else it chooses.
        address: The HOST:PORT of an admin; else where the admins serve. Repeat for more.
        uses: How many agents it admits.
        ttl: How long it lasts, such as 30m or 7d.
        voice: Whom the newcomers speak for. Keys with one voice are one origin.
        member_ttl: How long each newcomer stays a member. Else until it leaves or is revoked.

    Examples:
        crdt-memory invite
        crdt-memory invite --address desk.example.org:7400 --uses 5 --ttl 2h
    """
    with common.memory(create=True) as memory:
        line = memory.fleet.invite(
            name=name,
            address=address,
            uses=uses,
            ttl=ttl,
            voice=voice,
            member_ttl=member_ttl,
            **terms.keywords(),
        )
    common.show({"invite": line}, line)


def join(
    invite: OrDash | None = None,
    /,
    *,
    delta: str | None = None,
    name: str | None = None,
    peer: list[str] | None = None,
    relay: str | None = None,
    timeout: str = "30s",
    common: Common = COMMON,
) -> None:
    """Join a fleet, and fetch what it believes.

    Args:
        invite: The line from `invite`; else $CRDT_MEMORY_INVITE. A dash reads standard input.
        delta: Without a network: a file from `delta`, made after this agent's key was admitted.
        name: What the fleet calls this agent. Else the directory's name.
        peer: An admin's HOST:PORT, to try before those in the invite. Repeat for more.
        relay: A NATS server through which to join, as nats://HOST:PORT.
        timeout: How long to wait for the first sync.

    Examples:
        crdt-memory join "$INVITE" --dir fleet/billing
        crdt-memory join --delta welcome.delta
    """
    way_in: str | bytes | None = None
    if invite is not None and delta is None:
        way_in = text_or_input(invite)
    elif delta is not None and invite is None:
        way_in = read_bytes(delta)
    elif delta is not None or not os.environ.get("CRDT_MEMORY_INVITE"):
        raise Invalid("Joining takes an invite or --delta.\nhint: an admin runs `invite` for one.")
    with output.progress("Joining") as progress:
        memory = Memory.join(
            common.path,
            way_in,
            name=name,
            peers=peer or (),
            relay=relay,
            timeout=timeout,
            progress=progress,
        )
    with memory:
        _show_membership(memory, common)


def key(*, common: Common = COMMON) -> None:
    """Print this agent's public key, first making one if need be.

    Where there is no network, an admin runs `admit` with it, and sends back a `delta` for `join`.

    Examples:
        crdt-memory key --dir fleet/field-kit
    """
    public = Memory.new_key(common.path)
    common.show({"key": public, "path": common.expanded_path}, public)


def admit(
    key: str,
    /,
    *,
    name: str | None = None,
    voice: str | None = None,
    terms: Terms = WRITER,
    common: Common = COMMON,
) -> None:
    """Admit a key that was handed over, or grant a member more.

    Args:
        key: What `key` printed on the other machine.
        name: What the fleet calls it.
        voice: Whom it speaks for. Keys with one voice are one origin.

    Examples:
        crdt-memory admit "$KEY" --name field-kit
    """
    with common.memory() as memory:
        member = memory.fleet.admit(key, name=name, voice=voice, **terms.keywords())
    common.show(member, f"Admitted {member.name} as {_standing(member)}.")


def revoke(
    agent: str,
    /,
    *,
    after: str | None = None,
    dry_run: bool = False,
    yes: bool = False,
    common: Common = COMMON,
) -> None:
    """Remove an agent from the fleet.

    What this replica holds of its writes stays valid, so sync first. For a stolen key, --after
    rolls its writes back.

    Args:
        agent: Its name or key.
        after: Void what it wrote after this: the id of one of its claims, or a file from `version`.
        dry_run: Only say what would happen.
        yes: Do not ask first on a terminal.

    Examples:
        crdt-memory revoke billing
        crdt-memory revoke billing --after monday.version --dry-run
    """
    point = read_version(after) if after is not None and os.path.exists(after) else after
    with common.memory() as memory:
        if not (dry_run or yes) and attended():
            output.say(
                _revocation(memory.fleet.revoke(agent, after=point, dry_run=True)), stderr=True
            )
            confirm("This cannot be undone. Revoke?")
        report = memory.fleet.revoke(agent, after=point, dry_run=dry_run)
    common.show(report, _revocation(report))


def upgrade(
    *, force: bool = False, dry_run: bool = False, yes: bool = False, common: Common = COMMON
) -> None:
    """Raise the fleet to level 2, for good. From then on, crdt-memory 0.1 is refused.

    It refuses, naming them, while some members have not been seen to run 0.2 or later. It lists
    the beliefs that change, as when `works_at` and `works at` become one.

    Args:
        force: Go ahead. Those members are shut out until they are upgraded, and lose nothing.
        dry_run: Only list the beliefs that would change, whatever the members run.
        yes: Do not ask first on a terminal.

    Examples:
        crdt-memory upgrade --dry-run
        crdt-memory upgrade
    """
    with common.memory() as memory:
        unseen = upgrading.check_ready(memory, force or dry_run)
        changed = upgrading.changed_beliefs(memory)
        if not dry_run:
            if changed and not yes and attended():
                output.say(_changes(changed, "would change"), stderr=True)
                confirm("This cannot be undone. Upgrade?")
            unseen = upgrading.raise_level(memory, force)
        level = memory.fleet.level
    why = "Not yet seen to run 0.2" if dry_run else "Shut out if they still run 0.1"
    left = f" {why}: {', '.join(unseen)}." if unseen else ""
    listed = _changes(changed, "would change" if dry_run else "changed")
    common.show(
        {"level": level, "unseen": unseen, "changed": changed, "dry_run": dry_run},
        [f"The fleet is at level {level}.{left}", listed if changed or dry_run else []],
    )


def _changes(changed: list[upgrading.ChangedBelief], verb: str) -> list[output.Printable]:
    def describe(one: upgrading.ChangedBelief) -> list[str]:
        reader = [f"{what} {name}" for what in ("tenant", "user") if (name := getattr(one, what))]
        return [
            f"  {', '.join([one.space, *reader])}: {one.before or 'nothing'}",
            f"    becomes {one.after or 'nothing'}",
        ]

    heading = f"{output.count(len(changed), 'belief')} {verb}{':' if changed else '.'}"
    return [heading, output.some([describe(one) for one in changed])]


def _show_membership(memory: Memory, common: Common) -> None:
    me = next(member for member in memory.fleet.members() if member.key == memory.key)
    facts = {"path": memory.path, "fleet": memory.fleet.id, **output.as_dict(me)}
    common.show(facts, f"{me.name} is {_standing(me)}. Its replica is {memory.path}")


def _standing(member: Member) -> str:
    if member.revoked:
        return "revoked"
    if member.role == "admin":
        return "an admin"
    return f"a {member.role} in {', '.join(member.spaces) or 'no space'}"


def _members_table(found: list[Member], own_key: str) -> Iterator[Line]:
    voiced = any(member.voice for member in found)
    return output.table(
        ["name", "key", "role", "spaces", "version", *["voice"] * voiced, ""],
        (
            [
                (member.name, "bold"),
                wording.short(member.key),
                ("revoked", "red") if member.revoked else member.role,
                "all" if member.role == "admin" else ", ".join(member.spaces),
                member.version or "?",
                *[member.voice or "-"] * voiced,
                _remark(member, own_key),
            ]
            for member in found
        ),
    )


def _remark(member: Member, own_key: str) -> tuple[str, str]:
    if member.unreadable:
        return output.count(member.unreadable, "unreadable op"), "yellow"
    return "this agent" if member.key == own_key else "", "dim"


def _revocation(report: RevokeReport) -> str:
    removes, voids = ("Would remove", "void") if report.dry_run else ("Removed", "voided")
    names = ", ".join(report.removed) or "nobody new"
    said = f"{removes} {names}, and {voids} {output.count(len(report.voided), 'write')}."
    if spaces := ", ".join(report.behind_checkpoint):
        said += f" This reaches behind a checkpoint in {spaces}: dropped values do not come back."
    return said
