"""The verdict on an edit whose text is about to be erased: whether its deletes must be kept."""

from collections.abc import Sequence

from crdt_memory._beliefs.lens import Lens
from crdt_memory._model.op import Op
from crdt_memory._store.replica import Replica

from .judging import judge


def kept_deletions(replica: Replica, space: str, erasing: Sequence[Op]) -> set[bytes]:
    """The edits whose deletes are in force now, and must outlive the erasure of their texts."""
    kept = set()
    for text in erasing:
        if text.kind != "text":
            continue
        lens = Lens(replica, space, text.scope)
        edit = lens.unjudged.by_id(text.edit)
        if edit is None or edit.kind != "edit" or not edit.deletes:
            continue
        verdict = judge(lens, edit, [text])
        if verdict.text is not None and (verdict.firm or not _overruled(lens, edit)):
            kept.add(edit.id)
    return kept


def _overruled(lens: Lens, edit: Op) -> bool:
    """Whether an edit that is not firm tries to delete what a firm one wrote."""
    from .cache import merged  # It loads pycrdt.

    with merged(lens, edit.board) as state:
        targets = (state.placed.get(name) for name, _, _ in edit.deletes)
        return any(target and target.verdict.text and target.verdict.firm for target in targets)
