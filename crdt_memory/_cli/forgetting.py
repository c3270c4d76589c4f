"""Commands that take memories out of recall, and bring them back."""

from cyclopts import App

from crdt_memory import Invalid, View

from .commands import RECALL, add
from .options import SCOPE, Scope, typed_value
from .wording import claim_line


def register(app: App) -> None:
    add(app, RECALL, archive, restore, prune)


def archive(ids: list[str], /, *, scope: Scope = SCOPE) -> None:
    """Take claims or notes out of recall, without destroying them.

    Args:
        ids: Their ids. The first 8 digits are enough.

    Examples:
        crdt-memory archive 3f9c01d27ab4
    """
    with scope.view() as view:
        view.archive(ids)
        ids = _in_full(view, ids)
    scope.show({"archived": ids}, f"Archived {len(ids):,}.")


def restore(ids: list[str], /, *, scope: Scope = SCOPE) -> None:
    """Bring archived claims or notes back into recall.

    Args:
        ids: Their ids, as `archive` or `prune` had them.

    Examples:
        crdt-memory restore 3f9c01d27ab4
    """
    with scope.view() as view:
        view.restore(ids)
        ids = _in_full(view, ids)
    scope.show({"restored": ids}, f"Restored {len(ids):,}.")


def prune(*, keep: str, dry_run: bool = False, scope: Scope = SCOPE) -> None:
    """Archive what scores lowest on recency, relevance and frequency.

    Constraints and procedures are always kept. `restore` undoes it.

    Args:
        keep: How many to keep, or a share such as 50%.
        dry_run: List what would be archived, and change nothing.

    Examples:
        crdt-memory prune --keep 50% --dry-run
        crdt-memory prune --keep 10000
    """
    amount = typed_value(keep.removesuffix("%"))
    if type(amount) not in (int, float):
        raise Invalid(f"--keep cannot be {keep!r:.60}.\nhint: write a count, or a share like 50%.")
    with scope.view() as view:
        report = view.prune(keep=amount / 100 if keep.endswith("%") else amount, dry_run=dry_run)
        verb = "Would archive" if dry_run else "Archived"
        total = f"{verb} {len(report.archived):,}, keeping {report.kept:,}."
        listed = (claim_line(view.claim(id)) for id in report.archived)
        scope.show(report, [listed, total])


def _in_full(view: View, ids: list[str]) -> list[str]:
    return list(dict.fromkeys(view.claim(id).id for id in ids))
