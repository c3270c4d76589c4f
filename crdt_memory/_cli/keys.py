"""Commands that change an agent's key, and that use the recovery file."""

import os
from collections.abc import Iterator

from cyclopts import App

from crdt_memory import Invalid, Member
from crdt_memory._internal import recovery

from . import output
from .commands import FLEET, add
from .options import COMMON, Common, attended, confirm, read_version
from .passphrase import PassphraseFile, read_passphrase, recovery_path

KEEP_IT_SAFE = "Copy it, and take it off this machine. Nothing can replace it or its passphrase."
_AFTER_A_NEW_KEY = (
    "Restart any process that has this replica open. A peer that remembers the old key at this "
    "address calls again once it has synced, or is given the address with `serve --peer`."
)


def register(app: App) -> None:
    add(app, FLEET, rotate_key, move_root, recover)


def rotate_key(*, common: Common = COMMON) -> None:
    """Go on under a new key, with the same voice and terms.

    Stop other processes on this replica first. A stolen key must be revoked instead.

    Examples:
        crdt-memory rotate-key
    """
    with common.memory() as memory:
        previous, key = memory.key, memory.rotate_key()
    common.show(
        {"key": key, "previous": previous},
        [f"The new key is {key}", _AFTER_A_NEW_KEY],
    )


def move_root(
    recovery_file: str, /, *, passphrase_file: PassphraseFile = None, common: Common = COMMON
) -> None:
    """Move the founder's key from this replica to a recovery file.

    The replica goes on as an admin, under a new key with the same name and voice. Stop other
    processes on it first. Agents that the founder admitted can then be revoked only with
    `recover`. If this is cut short, run it again.

    Args:
        recovery_file: The file to make, outside the replica's directory.

    Examples:
        crdt-memory move-root /media/usb/fleet.recovery --dir fleet/intake
    """
    file = recovery_path(recovery_file)
    with common.memory() as memory:
        passphrase = read_passphrase(passphrase_file, new=not file.exists())
        moved = recovery.move_root(memory, file, passphrase)
        facts = {"recovery_file": file, "key": memory.key, "moved": moved}
        level_with_it = sum(m.depth == 1 and not m.revoked for m in memory.fleet.members()) - 1
    beyond_reach = (
        f"The founder had admitted {output.count(level_with_it, 'agent')}. This replica cannot "
        "revoke those, or end their terms: that takes `recover` and the file."
    )
    common.show(
        facts,
        [
            f"The founder's key is in {file}" if moved else f"It had been moved to {file} already.",
            KEEP_IT_SAFE,
            [beyond_reach] if level_with_it > 0 else [],
            "Earlier backups of this directory still hold the key: destroy them.",
            _AFTER_A_NEW_KEY,
        ],
    )


def recover(
    recovery_file: str,
    /,
    *,
    new_admin: str | None = None,
    name: str | None = None,
    voice_of: str | None = None,
    lost: list[str] | None = None,
    stolen: list[str] | None = None,
    after: str | None = None,
    dry_run: bool = False,
    yes: bool = False,
    force: bool = False,
    passphrase_file: PassphraseFile = None,
    common: Common = COMMON,
) -> None:
    """Replace lost or stolen admins, with the recovery file and any replica.

    Sync the replica first: grants and policy of theirs that it lacks become void. The founder's
    key signs in memory, and is not stored.

    Args:
        recovery_file: The file from `init --recovery-file` or `move-root`.
        new_admin: A directory in which to make an admin.
        name: What the fleet calls it. Else the directory's name.
        voice_of: The agent whose voice it takes over. Else the one revoked, if there is just one.
        lost: An admin whose key is gone. Its writes so far stay, seen here or not. Repeat for more.
        stolen: An admin whose key someone else has. Its writes that are not here become void.
            Repeat for more.
        after: Also void what the stolen wrote after this: a file from `version`, or a claim's id.
        dry_run: Only say what would happen.
        yes: Revoke without asking.
        force: Revoke a stolen key although that voids its writes in spaces not seen here.

    Examples:
        crdt-memory recover fleet.recovery --lost ops --new-admin fleet/ops-2
        crdt-memory recover fleet.recovery --stolen ops --after monday.version --dry-run
    """
    _check_options(new_admin, name or voice_of, lost, stolen, after)
    point = read_version(after) if after is not None and os.path.exists(after) else after
    with common.memory(durable=True) as memory:
        plan = recovery.Recovery(
            memory,
            recovery_path(recovery_file),
            read_passphrase(passphrase_file, new=False),
            lost=lost or (),
            stolen=stolen or (),
            after=point,
            new_admin=new_admin,
            name=name,
            voice_of=voice_of,
        )
        outcome, admin = plan.preview(), None
        if not dry_run:
            _get_consent(outcome, yes=yes, force=force)
            outcome, admin = plan.carry_out()
    words = list(_described(outcome, done=not dry_run))
    if new_admin is not None:
        voice = f", with the voice of {plan.voice_of}" if plan.voice_of else ""
        words.append(f"{'Would make' if dry_run else 'Made'} an admin in {new_admin}{voice}.")
    if not dry_run:
        words.append(
            "The other agents learn of this when they sync with this replica or the admin."
        )
    common.show({**output.as_dict(outcome), "new_admin": admin, "dry_run": dry_run}, words)


def _check_options(
    new_admin: str | None,
    about_admin: str | None,
    lost: list[str] | None,
    stolen: list[str] | None,
    after: str | None,
) -> None:
    if new_admin is None and not (lost or stolen):
        raise Invalid("There is nothing to do.\nhint: pass --new-admin, --lost or --stolen.")
    if after is not None and not stolen:
        raise Invalid("--after rolls back a stolen key.\nhint: name its agent with --stolen.")
    if about_admin is not None and new_admin is None:
        raise Invalid("--name and --voice-of describe a new admin.\nhint: add --new-admin PATH.")


def _get_consent(outcome: recovery.Outcome, *, yes: bool, force: bool) -> None:
    if outcome.unseen_spaces and not force:
        raise Invalid(
            f"This replica has seen nothing of {', '.join(map(repr, outcome.unseen_spaces))}, so "
            "all that the stolen key ever wrote there would be void. Nothing was changed.\n"
            "hint: pass a version from an admin as --after. Or run this with just --new-admin, "
            "sync that with agents that hold those spaces, and revoke there. Or pass --force."
        )
    if outcome.revoked and not yes:
        output.say(_described(outcome, done=False), stderr=True)
        if not attended():
            raise Invalid("This cannot be undone, so nothing was changed.\nhint: add --yes.")
        confirm("This cannot be undone. Revoke?")


def _described(outcome: recovery.Outcome, *, done: bool) -> Iterator[str]:
    removes, voids = ("Removed", "voided") if done else ("Would remove", "void")
    for agent in outcome.revoked:
        names = ", ".join(agent.removed) or "nobody new"
        yield f"{removes} {names}, and {voids} {output.count(len(agent.voided), 'write')} here."
        last = agent.last_control_entry
        held = f"the last here is of {output.moment(last)}" if last else "there is none here"
        yield f"  Any grant, revocation or policy by {agent.name} that is not here is void: {held}."
        if agent.stolen:
            yield "  So is any write of its that is not here, unless the --after version names it."
        else:
            yield "  Its writes until now stay, wherever they are."
    if outcome.unseen_spaces:
        yield f"Not seen here, where all it wrote is void: {', '.join(outcome.unseen_spaces)}."
    yield f"Other admins: {', '.join(map(_labelled, outcome.admins)) or 'none'}."


def _labelled(member: Member) -> str:
    return f"{member.name} ({member.key[:12]})"
