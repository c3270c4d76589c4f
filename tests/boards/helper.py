"""Edits that no honest agent would write, and the reference model's reading of a replica."""

from crdt_memory._fleet.policy_writer import set_policy
from crdt_memory._model.op import name_hash
from crdt_memory._model.policy import QUARANTINE
from crdt_memory._store.queries.ops import select_ops
from crdt_memory.testing._board_model import board_text


def sign(memory, body):
    """Store any body that fits a schema, and return its id."""
    replica = memory._replica
    draft = replica.draft("shared", body)
    replica.append("shared", [draft])
    return draft.id


def raw_edit(memory, name, text, **fields):
    """An edit with whatever anchors and length the test likes. `text=None` leaves its text out."""
    board = name_hash(memory._replica.fleet, name)
    edit = sign(memory, {"kind": "edit", "board": board, "length": len(text or ""), **fields})
    if text is not None:
        raw_text(memory, name, edit, text)
    return edit


def raw_text(memory, board, edit, text, **fields):
    hashed = name_hash(memory._replica.fleet, board)
    body = {"kind": "text", "board": hashed, "name": board, "edit": edit, "text": text}
    return sign(memory, {**body, **fields})


def edit_id(memory, edit):
    """The id of the permanent half of an `Edit`."""
    with memory._replica.db.read():
        return memory._replica.unjudged.by_id(bytes.fromhex(edit.id)).body["edit"]


def order(admin, name, terms):
    """Set a quarantine order by its stored terms, or with None release it."""
    set_policy(admin._replica, QUARANTINE, {name: terms})


def modelled(view, name):
    with view._viewpoint.read() as lens:
        return board_text(
            select_ops(lens.replica.db, "space = ?", lens.space),
            fleet=lens.rules.fleet,
            name=name,
            user=view.user,
            counts=lens.counts,
            trusted=lens.trusted,
        )
