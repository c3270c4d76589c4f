"""Edits that are properly signed, and wrong."""

import dataclasses
import os

import pytest

from crdt_memory._boards import clients
from crdt_memory._model.op import name_hash
from crdt_memory_integrity import limits
from crdt_memory_integrity.entry import PERMANENT
from crdt_memory_integrity.ops import decode_body
from tests.boards.helper import edit_id, modelled, raw_edit, raw_text
from tests.forge import as_delta, entries_of, payload

ID = bytes(32)


@pytest.fixture
def first(founder):
    return edit_id(founder, founder.board("plan").append("a😀c"))


@pytest.mark.parametrize(
    "fields",
    [
        {"length": -1},
        {"length": 2**53},
        {"length": True},
        {"length": 1.0},
        {"after": ID},
        {"after": []},
        {"after": [ID, -1]},
        {"after": [b"short", 0]},
        {"deletes": [[ID, 0]]},
        {"deletes": [[ID, 0, 2**40]]},
        {"text": "a permanent op holds no text"},
    ],
)
def test_an_edit_of_the_wrong_shape_is_ignored(fields):
    sound = {"kind": "edit", "board": ID, "length": 1, "after": [ID, 0], "deletes": [[ID, 0, 1]]}
    assert decode_body(payload(sound, PERMANENT), "shared") == sound
    assert decode_body(payload({**sound, **fields}, PERMANENT), "shared") is None


def test_anchors_and_ranges_that_name_nothing_change_nothing(founder, first):
    elsewhere = edit_id(founder, founder.board("other").append("zzz"))
    claim = bytes.fromhex(founder.believe("acme", "plan", "pro").id)
    empty = raw_edit(founder, "plan", "")
    wipe = [[first, 0, 3]]
    for anchor in ([first, 3], [ID, 0], [elsewhere, 0], [claim, 0], [empty, 0]):
        orphan = raw_edit(founder, "plan", "X", after=anchor, deletes=wipe)
        raw_edit(founder, "plan", "Y", after=[orphan, 0])
    raw_edit(founder, "plan", "X", before=ID)
    cuts = [[first, 0, 4], [first, 2, 1], [first, 1, 1], [ID, 0, 1], [elsewhere, 0, 3]]
    raw_edit(founder, "plan", "", deletes=cuts)
    assert founder.board("plan").text == modelled(founder, "plan") == "a😀c"
    assert founder.board("other").text == "zzz"


def test_a_text_fills_only_its_own_authors_edit_and_only_if_it_fits(founder, first, spawn, merge):
    bare = raw_edit(founder, "plan", None, length=2, after=[first, 2], deletes=[[first, 0, 1]])
    billing = spawn("billing")
    raw_text(billing, "plan", bare, "no")
    raw_text(billing, "plan", first, "bad")
    merge(founder, billing)
    raw_text(founder, "plan", bare, "long")
    raw_text(founder, "plan", bare, "no", user="dana")
    raw_text(founder, "plan", bare, "no", name="alias")
    raw_text(founder, "other", bare, "no")
    assert founder.board("plan").text == founder.view(user="dana").board("plan").text == "a😀c"
    assert "alias" not in founder.boards()
    raw_text(founder, "plan", bare, "ok")
    assert founder.board("plan").text == "😀cok"


def test_of_two_texts_for_one_edit_the_lower_id_is_shown(founder):
    bare = raw_edit(founder, "plan", None, length=1)
    texts = {}
    for letter in "abcd":
        texts[raw_text(founder, "plan", bare, letter)] = letter
        assert founder.board("plan").text == texts[min(texts)]


def test_a_scoped_edit_cannot_pass_as_a_shared_one(founder, first):
    scope = name_hash(founder._replica.fleet, "dana")
    raw_edit(founder, "plan", "X", scope=scope, deletes=[[first, 0, 3]])
    assert founder.board("plan").text == founder.view(user="dana").board("plan").text == "a😀c"


def test_a_claimed_length_with_no_text_takes_no_room(founder, first):
    last = first
    for _ in range(200):
        last = raw_edit(founder, "plan", None, length=limits.OP_BYTES_MAX, after=[last, 2])
    raw_edit(founder, "plan", "!", after=[last, limits.OP_BYTES_MAX - 1])
    founder.board("plan").append("?")
    assert founder.board("plan").text == "a😀c!?"


def test_a_missing_text_hides_its_edit_until_the_gap_is_filled(founder, first, spawn):
    billing = spawn("billing")
    founder.board("plan").replace("a😀c", "new")
    entry = entries_of(founder)[-1]
    gapped = dataclasses.replace(entry, payloads=[entry.payloads[0], None])
    assert billing.apply(as_delta(gapped)).taken == 1
    assert billing.board("plan").text == "a😀c"
    assert billing._replica.fill("shared", [(entry.op_ids()[1], entry.payloads[1])]) == 1
    assert billing.board("plan").text == "new"


def test_op_ids_that_differ_only_in_their_last_bit_get_client_ids_in_order():
    stem, dealer, dealt = os.urandom(31), clients.ClientIds(), {}
    for last in (4, 0, 5, 1, 3, 2):
        dealt |= dealer.assign([(1, stem + bytes([last]))])
    deepest = dealer.assign([(clients.EDITS_MAX, ID)])[ID]
    ordered = [deepest, *(dealt[op_id] for op_id in sorted(dealt))]
    assert ordered == sorted(set(ordered))
    assert 0 < deepest < ordered[-1] < 2**53


def test_ids_ground_to_use_up_the_room_between_client_ids_still_merge(founder, monkeypatch):
    """Each new id falls between the last two, at one place and one depth."""
    replica, board, deals = founder._replica, founder.board("plan"), []
    start = clients.ClientIds.__init__
    monkeypatch.setattr(clients.ClientIds, "__init__", lambda self: deals.append(start(self)))
    body = {"kind": "edit", "board": name_hash(replica.fleet, "plan"), "length": 1}
    drafts = sorted((replica.draft("shared", body) for _ in range(80)), key=lambda d: d.id)
    letters = {draft.id: chr(0x4E00 + rank) for rank, draft in enumerate(drafts)}
    held = []
    assert board.text == ""
    deals.clear()
    while drafts:
        draft = drafts.pop(-(len(drafts) % 2))
        with replica.db.write():
            replica.append("shared", [draft])
            raw_text(founder, "plan", draft.id, letters[draft.id])
        held.append(letters[draft.id])
        assert board.text == "".join(sorted(held))
    assert len(deals) == 2  # The room ran out after each 31 halvings or so.
