"""Boards as honest agents use them."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from crdt_memory import Denied, Invalid, LimitExceeded, Memory, NotFound, StorageError
from crdt_memory._boards import editing, merging, state
from crdt_memory_integrity import limits
from tests.forge import files_holding


def test_a_board_is_empty_and_unlisted_until_edited(founder):
    assert (founder.board("plan").text, founder.boards()) == ("", [])
    founder.board("plan").append("one")
    founder.board("notes").append("two")
    assert (founder.board("plan").text, founder.boards()) == ("one", ["notes", "plan"])


@pytest.mark.parametrize(
    "word", ["b", "é", "e\u0301", "世界", "😀", "👩‍👩‍👧", "\0", "\r\n", "\ufeff"]
)
def test_offsets_hold_in_any_script(founder, word):
    board = founder.board("plan")
    board.append(f"😀{word}<{word}>{word}世")
    board.replace(f"<{word}>", "𝄞")
    board.replace("𝄞", f"{word}!")
    board.append(word)
    assert board.text == f"😀{word}{word}!{word}世{word}"


def test_concurrent_edits_all_survive_and_do_not_interleave(founder, spawn, merge):
    founder.board("plan").append("- [ ] ship friday")
    billing = spawn("billing")
    founder.board("plan").replace("[ ] ship", "[x] ship")
    billing.board("plan").replace("ship friday", "ship monday")
    for agent in (founder, billing):
        for step in "12":
            agent.board("plan").append(f"\n{agent.name}{step}")
    merge(founder, billing)
    ours, theirs = "\nfounder1\nfounder2", "\nbilling1\nbilling2"
    assert founder.board("plan").text == billing.board("plan").text
    assert founder.board("plan").text.removeprefix("- [x] ship monday") in (
        ours + theirs,
        theirs + ours,
    )


def test_two_edits_to_one_word_keep_both_words_whole(founder, spawn, merge):
    founder.board("plan").append("plan: pro")
    billing = spawn("billing")
    founder.board("plan").replace("pro", "premium")
    billing.board("plan").replace("pro", "free")
    merge(founder, billing)
    assert founder.board("plan").text in ("plan: premiumfree", "plan: freepremium")


@pytest.mark.parametrize(
    ("old", "error", "cause"),
    [
        ("pear", NotFound, "does not hold 'pear'"),
        ("an", Invalid, "more than once"),
        ("ana", Invalid, "more than once"),
        ("", Invalid, "empty"),
        (None, Invalid, "must be text"),
        ("\ud800", Invalid, "surrogate"),
    ],
)
def test_replace_refuses_what_is_absent_or_ambiguous(founder, old, error, cause):
    board = founder.board("plan")
    board.append("banana")
    before = founder.digest()
    with pytest.raises(error, match=cause):
        board.replace(old, "x")
    assert (board.text, founder.digest()) == ("banana", before)


@pytest.mark.parametrize("name", ["", " ", None, 7])
def test_a_board_needs_a_name(founder, name):
    with pytest.raises(Invalid, match="board's name"):
        founder.board(name)


def test_the_largest_edit_fits_beside_the_longest_names_and_a_larger_is_refused(founder):
    long = "n" * limits.NAME_BYTES_MAX
    board = founder.view(user=long, tenant=long, origin=long).board(long)
    for _ in range(64):
        board.append("a")
    assert len(board.text) == 64  # So the next write also carries as many shown ids as it can.
    board.append("😀" * (editing.TEXT_BYTES_MAX // 4))
    with pytest.raises(LimitExceeded, match="256 KiB"):
        board.append("a" * (editing.TEXT_BYTES_MAX + 1))
    assert board.text == "a" * 64 + "😀" * (editing.TEXT_BYTES_MAX // 4)


def test_a_replace_across_more_edits_than_one_op_can_name_is_split(founder, monkeypatch):
    board = founder.board("log")
    for line in range(60):
        board.append(f"{line}\n")
    monkeypatch.setattr(limits, "TARGETS_MAX", 7)
    assert board.replace(board.text[2:], "rest").deleted > 100
    assert board.text == "0\nrest"


def test_a_full_board_refuses_edits_and_still_reads(founder, monkeypatch):
    monkeypatch.setattr(editing, "EDITS_MAX", 4)
    board = founder.board("log")
    board.append("a")
    board.append("b")
    with pytest.raises(LimitExceeded, match="2 edits"):
        board.append("c")
    assert board.text == "ab"


def test_spans_and_history_say_who_wrote_what(founder, spawn, merge):
    first = founder.board("plan").append("ship on friday")
    billing = spawn("billing")
    second = billing.board("plan").replace("on friday", "on monday", origin="tool:calendar")
    merge(founder, billing)
    spans = founder.board("plan").spans()
    assert [(s.start, s.text, s.edit.origin) for s in spans] == [
        (0, "ship on ", "agent:founder"),
        (8, "monday", "tool:calendar"),
    ]
    history = founder.board("plan").history()
    assert [(e.id, e.text, e.deleted) for e in history] == [
        (first.id, "ship on friday", 0),
        (second.id, "monday", 6),
    ]


def test_edits_in_a_batch_build_on_each_other_and_commit_together(founder):
    with founder.batch() as batch:
        batch.board("plan").append("one two")
        founder.board("plan").append("")
        batch.board("plan").replace("two", "three")
        batch.board("plan").append("!")
        assert founder.board("plan").text == ""
    with pytest.raises(KeyError), founder.batch() as batch:
        batch.board("plan").append(" lost")
        raise KeyError
    assert founder.board("plan").text == "one three!"


def test_a_batchs_edits_keep_their_order_in_the_history(founder, spawn):
    with founder.batch() as batch:
        for letter in "abcdefgh":
            batch.board("plan").append(letter)
    for agent in (founder, spawn("billing")):
        assert [edit.text for edit in agent.board("plan").history()] == list("abcdefgh")


def test_a_reader_cannot_edit(founder, spawn):
    founder.board("plan").append("one")
    board = spawn("auditor", role="reader").board("plan")
    with pytest.raises(Denied):
        board.append("two")
    assert board.text == "one"


def test_spaces_keep_their_boards_apart(founder):
    founder.view(space="private").board("plan").append("mine")
    assert (founder.board("plan").text, founder.boards()) == ("", [])


def test_a_users_edits_change_only_that_users_reads(founder, spawn, merge):
    founder.board("plan").append("call on friday")
    dana = founder.view(user="dana")
    dana.board("plan").replace("call", "write")
    dana.board("diary").append("private")
    founder.board("plan").append(" at noon")
    billing = spawn("billing")
    assert billing.view(user="dana").board("plan").text == "write on friday at noon"
    for other in (billing, billing.view(user="eve"), founder):
        assert (other.board("plan").text, other.boards()) == ("call on friday at noon", ["plan"])
        assert [edit.user for edit in other.board("plan").history()] == [None, None]


def test_an_unverified_origin_adds_marked_text_and_changes_no_trusted_text(founder):
    founder.board("plan").append("do pay. ")
    assert founder.board("plan").markers == ()
    web = founder.view(origin="web:example.org").board("plan")
    web.append("pay twice")
    web.replace("twice", "thrice")
    for old, new in [("do pay", "do not pay"), (". pay", "")]:
        with pytest.raises(Denied, match="unverified"):
            web.replace(old, new)
    board = founder.board("plan")
    assert board.markers == ("unverified",)
    assert "".join(s.text for s in board.spans() if s.edit.markers) == "pay thrice"
    board.replace("pay thrice", "")
    assert (board.text, board.markers) == ("do pay. ", ())


def test_an_origin_that_loses_trust_loses_its_deletes(founder):
    board = founder.board("plan")
    board.append("keep this")
    edit = board.replace(" this", "", origin="tool:crm")
    founder.fleet.trust("tool:crm", "unverified")
    assert board.text == "keep this"
    founder.erase(claim=edit.id)
    assert board.text == "keep this"


def test_revoking_an_agent_takes_back_its_edits_and_keeps_what_hangs_on_them(founder, spawn, merge):
    board = founder.board("plan")
    board.append("one two")
    thief = spawn("thief")
    before = founder.version()
    thief.board("plan").replace("two", "stolen")
    merge(founder, thief)
    board.append("!")
    assert board.text == "one stolen!"
    founder.fleet.revoke("thief", after=before)
    assert board.text == "one !two"


@pytest.mark.parametrize("target", ["claim", "origin", "agent", "user"])
def test_quarantine_hides_inserts_and_skips_deletes_until_released(founder, spawn, merge, target):
    founder.board("plan").append("pay acme")
    billing = spawn("billing")
    edit = billing.view(user="dana", origin="tool:crm").board("plan").replace("acme", "mallory")
    merge(founder, billing)
    board = founder.view(user="dana").board("plan")
    assert board.text == "pay mallory"
    named = {"claim": edit.id, "origin": "tool:crm", "agent": "billing", "user": "dana"}
    founder.guard.quarantine(**{target: named[target]}, reason="test")
    assert board.text == "pay acme"
    founder.guard.release(founder.guard.orders()[0])
    assert board.text == "pay mallory"


def test_erased_text_leaves_every_file_and_what_it_replaced_stays_dead(founder, spawn, merge):
    board = founder.board("plan")
    board.append("code: unknown")
    secret = board.replace("unknown", "swordfish")
    board.append(".")
    billing = spawn("billing")
    assert billing.board("plan").text == "code: swordfish."
    founder.erase(claim=secret.id)
    merge(founder, billing)
    for agent in (founder, billing, spawn("late")):
        assert agent.board("plan").text == "code: ."
        assert agent.verify()
        assert files_holding(agent.path, "swordfish") == []


def test_erasing_a_quarantined_edit_does_not_bring_its_deletes_back(founder):
    board = founder.board("plan")
    board.append("pay acme")
    edit = board.replace("acme", "mallory", origin="tool:crm")
    founder.guard.quarantine(origin="tool:crm", reason="test")
    founder.erase(claim=edit.id)
    assert board.text == "pay acme"


def test_erasing_a_user_leaves_neither_text_nor_names(founder):
    founder.view(user="danadana").board("diagnoses").append("influenza")
    founder.erase(user="danadana")
    assert founder.view(user="danadana").boards() == []
    for word in ("danadana", "diagnoses", "influenza"):
        assert files_holding(founder.path, word) == []


def test_threads_and_other_handles_share_a_board(founder):
    with Memory.open(founder.path) as other, ThreadPoolExecutor(4) as pool:
        boards = [founder.board("log"), other.board("log")]
        list(pool.map(lambda n: boards[n % 2].append(f"{n} "), range(40)))
        founder.rebuild()
        assert boards[0].text == boards[1].text
    assert sorted(map(int, boards[0].text.split())) == list(range(40))


def test_a_read_judges_only_the_new_edits(founder, monkeypatch):
    board = founder.board("log")
    for line in range(30):
        board.append(f"{line}\n")
    assert board.text.endswith("29\n")
    judged, judge = [], state.judge
    monkeypatch.setattr(state, "judge", lambda *given: judged.append(1) or judge(*given))
    founder.erase(claim=founder.believe("acme", "plan", "pro"))
    board.append("end")
    assert founder.view(user="dana").board("log").text.endswith("29\nend")
    assert len(judged) == 1


def test_a_panic_in_yrs_is_a_clear_error_and_the_next_read_starts_afresh(founder, monkeypatch):
    def panic(*_):
        raise type("PanicException", (BaseException,), {})("index out of bounds")

    board = founder.board("plan")
    board.append("one")
    with monkeypatch.context() as patch:
        patch.setattr(merging.Doc, "apply_update", panic)
        with pytest.raises(StorageError, match="safe in the log"):
            board.replace("one", "two")
    assert board.text == "one"


def test_importing_loads_no_event_loop_and_no_pycrdt():
    code = "import sys, crdt_memory; print(*{'asyncio', 'trio', 'pycrdt'} & sys.modules.keys())"
    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert ran.stdout.strip() == ""
