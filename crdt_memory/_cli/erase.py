"""The command that destroys records."""

from collections.abc import Iterator

from cyclopts import App

from crdt_memory import EraseReport
from crdt_memory._internal.users import unknown_user

from . import output, wording
from .commands import UPKEEP, add
from .options import COMMON, Common, attended, confirm
from .output import Printable, count, line


def register(app: App) -> None:
    add(app, UPKEEP, erase)


def erase(
    *,
    claim: list[str] | None = None,
    subject: str | None = None,
    user: str | None = None,
    tenant: str | None = None,
    derived: bool = False,
    dry_run: bool = False,
    yes: bool = False,
    common: Common = COMMON,
) -> None:
    """Destroy claims, a subject, or a user's or a tenant's records, on every replica.

    It covers every space. Only an admin can erase what other agents wrote.

    Args:
        claim: Erase the claim or note with this id. Repeat for more.
        subject: Erase all that this replica holds about this subject.
        user: Erase all that was written for this user: in --tenant, or else in every tenant.
        tenant: Erase all of this tenant and its users, or with --user, of that user.
        derived: Also erase all that rests on those records.
        dry_run: Only say what would be erased.
        yes: Do not ask first on a terminal.

    Examples:
        crdt-memory erase --user dana --dry-run
        crdt-memory erase --claim 3f9c01d27ab4
    """
    with common.memory() as memory:

        def run(*, dry_run: bool) -> EraseReport:
            with output.progress("Erasing"):
                report = memory.erase(
                    claim=claim,
                    subject=subject,
                    user=user,
                    tenant=tenant,
                    derived=derived,
                    dry_run=dry_run,
                )
            if (user or tenant) and not report.erased:
                output.note(unknown_user(memory, user, tenant), "yellow")
            return report

        if not (dry_run or yes) and attended():
            output.say(_erasure(run(dry_run=True), subject), stderr=True)
            confirm("This cannot be undone. Erase?")
        report = run(dry_run=dry_run)
    common.show(report, _erasure(report, subject))


def _erasure(report: EraseReport, subject: str | None) -> Iterator[Printable]:
    yield f"{'Would erase' if report.dry_run else 'Erased'} {count(len(report.erased), 'record')}."
    if report.mentions:
        yield line(("These mention it, and stay:", "yellow"))
        yield output.some([line("  ", wording.claim_line(claim)) for claim in report.mentions])
    others = ", ".join(report.unconfirmed)
    if others and report.dry_run and report.erased:
        yield f"Copies may be held by {others}. Each would erase when it syncs."
    elif others:
        what = "Not" if report.erased or not report.dry_run else "An earlier erasure is not"
        yield f"{what} yet confirmed by {others}. Each erases when it syncs."
    if others and subject is not None:
        yield "What they wrote about it and have not yet sent stays: erase again after they sync."
    if report.unreadable:
        yield line(("This release cannot read these, so they stay, whoever they are about:", "red"))
        yield output.some([f"  {wording.short(op_id)}" for op_id in report.unreadable])
        yield "Upgrade crdt-memory and erase again, or erase each with --claim."
    if not report.scrubbed:
        yield line(("Another process keeps the bytes on disk until its read ends.", "red"))
