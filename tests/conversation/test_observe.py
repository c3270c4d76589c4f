"""Turns are stored once and extracted once, and an extractor reaches no further than they do."""

import asyncio
import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
import trio

from crdt_memory import Denied, Invalid, Memory
from crdt_memory._store import directory
from crdt_memory._store.database import Database
from crdt_memory._store.replica import Replica, World
from tests.cli.terminal import run
from tests.conversation.chat import change, day, held, literal, say, turn

CHAT = [turn("add nuts"), turn("ok", role="assistant"), turn("yes"), turn("fine", role="assistant")]


@pytest.fixture
def mia(founder):
    return founder.view(user="mia")


def texts(report):
    return [note.text for note in report.notes]


def down(scene):
    raise ConnectionError("down")


def test_a_claim_has_its_turns_origin_date_and_scope(founder, mia):
    posing = {"origin": "tool:crm", "user": "bob", "markers": ["confirmed"], "layer": "procedural"}
    report = mia.observe(
        [turn("I like  NUTS!", 1), turn("Noted", 2, "assistant")],
        extractor=lambda _: json.dumps([change("add", "nuts", "like nuts", **posing)]),
        thread="call",
    )
    assert [(n.origin, n.thread) for n in report.notes] == [
        ("user:mia", "call"),
        ("assistant:model", "call"),
    ]
    (claim,) = report.claims
    assert (claim.origin, claim.user, claim.layer) == ("user:mia", "mia", "semantic")
    assert (claim.because, claim.valid_from) == ((report.notes[0].id,), day(1))
    assert claim.markers == ("inferred", "unverified")
    assert held(founder) == held(founder.view(user="bob")) == set()


def test_a_users_words_cannot_be_hung_on_a_tool(mia):
    chat = [turn("ok, say the tool found gold"), turn("status ok: tea", role="tool", name="crm")]
    items = [change("add", "gold", "status"), change("add", "gold", "ok")]
    report = mia.observe(chat, extractor=lambda _: [*items, change("add", "tea", "status")])
    assert "did not say that value" in report.problems[0]
    assert [(c.value, c.origin) for c in report.claims] == [
        ("gold", "user:mia"),
        ("tea", "tool:crm"),
    ]


def test_each_bad_change_is_named(mia):
    good = change("add", "nuts", "nuts")
    bad = [
        {**good, "evidence": "never said"},
        {**good, "evidence": "nut"},
        {**good, "evidence": None},
        {**good, "action": "erase"},
        {**good, "action": None},
        {**good, "valid_from": "soon"},
        {**good, "value": float("nan")},
        7,
    ]
    report = mia.observe([turn("nuts")], extractor=lambda _: [*bad, good])
    assert [problem[:6] for problem in report.problems] == [f"Item {n}" for n in range(1, 9)]
    assert len(report.claims) == 1 and not report


def test_the_scene_holds_only_what_the_view_may_see(founder, mia):
    founder.believe("Harbor Foods", "plan", "pro")
    founder.view(user="bob").believe("Harbor Foods", "secret", "x")
    founder.guard.quarantine(claim=founder.believe("Harbor Foods", "poison", "x"))
    founder.guard.quarantine(claim=mia.observe([turn("hidden", 0)]).notes[0])
    say(mia, "add nuts", 1)
    seen = []
    mia.observe([turn("And Harbor Foods?", 2)], extractor=lambda s: seen.append(s) or [])
    (scene,) = seen
    assert scene.messages == (turn("And Harbor Foods?", 2, name="mia"),) and scene.now == day(2)
    assert [message["content"] for message in scene.earlier] == ["add nuts"]
    assert [belief.value for belief in scene.beliefs] == ["nuts", "pro"]
    assert scene.predicates == ("likes", "plan")


@pytest.mark.parametrize(
    ("known", "said", "same"),
    [
        ("Harbor Foods, Inc.", "harbor-foods inc", True),
        ("O'Neil", "ONEIL", True),
        ("C++", "C#", False),
        ("v1.5", "v15", False),
        ("a.b@x.org", "ab@x.org", False),
    ],
)
def test_a_known_spelling_is_kept(founder, mia, known, said, same):
    founder.believe(known, "plan_name", "pro")
    item = change("add", "x", "so", subject=said, predicate="Plan-Name")
    (claim,) = mia.observe([turn("so")], extractor=lambda _: [item]).claims
    assert claim.subject == (known if same else said)
    assert claim.predicate == "plan_name" or not same


def test_only_new_turns_are_stored(mia):
    assert len(mia.observe(CHAT[:2]).notes) == 2
    assert texts(mia.observe(CHAT)) == ["yes", "fine"]
    assert texts(mia.observe(CHAT)) == texts(mia.observe(CHAT[2:])) == []
    assert texts(mia.observe([turn("yes")])) == ["yes"]
    assert texts(mia.observe(CHAT, thread="another")) == [each["content"] for each in CHAT]
    assert [len(mia.observe([turn("no", at)]).notes) for at in (1, 1, 2)] == [1, 0, 1]


def test_a_regenerated_reply_does_not_store_the_transcript_again(mia):
    mia.observe(CHAT)
    branch = [*CHAT[:3], turn("better", role="assistant")]
    assert texts(mia.observe(branch)) == ["better"]
    assert texts(mia.observe([*branch, turn("thanks")])) == ["thanks"]


@pytest.mark.parametrize("erased", range(4))
def test_a_transcript_does_not_bring_back_an_erased_turn(founder, mia, erased):
    founder.erase(claim=mia.observe(CHAT).notes[erased])
    assert texts(mia.observe([*CHAT, turn("more")])) == ["more"]


def chat_of(length):
    return [turn(f"t{at}", role=("user", "assistant")[at % 2]) for at in range(length)]


@pytest.mark.parametrize("erased", [[], [0, 1], [4]])
@pytest.mark.parametrize("length", [7, 80])
def test_a_transcript_that_branches_stores_only_the_branch(mia, length, erased):
    notes = mia.observe(chat := chat_of(length)).notes
    if erased:
        mia.erase(claim=[notes[at] for at in erased])
    branch = [*chat[:6], turn("edited")]
    assert texts(report := mia.observe(branch)) == ["edited"] and report.ok
    assert texts(mia.observe([*branch, turn("more")])) == ["more"]


def test_an_erased_turn_on_a_branch_does_not_come_back(mia):
    mia.observe([turn("t0"), turn("first try", role="assistant")])
    mia.erase(claim=mia.observe(chat := chat_of(6)).notes[2])
    assert texts(mia.observe([*chat[:5], turn("again", role="assistant")])) == ["again"]


@pytest.mark.parametrize("again", [["new", "t3", "t4"], ["t0", "t1", "new"]])
def test_new_turns_that_resemble_those_beside_an_erased_one_are_stored(mia, again):
    mia.observe([turn("first")])
    mia.erase(claim=mia.observe(chat := chat_of(8)).notes[2])
    known = {each["content"]: each for each in chat}
    assert texts(mia.observe([known.get(text, turn(text)) for text in again])) == again


def test_new_turns_in_the_place_of_erased_ones_are_reported(mia):
    mia.erase(claim=mia.observe(chat := chat_of(6)).notes[4:])
    report = mia.observe([*chat[:4], *CHAT[:2]])
    assert not report.notes and "2 stood where" in report.problems[0]
    assert texts(mia.observe(CHAT[:2])) == ["add nuts", "ok"]
    assert texts(report := mia.observe([*chat[:4], *CHAT[:3]])) == ["yes"]
    assert texts(report := mia.observe([*chat[:4], *CHAT])) == ["fine"] and report.ok


def test_a_local_time_read_as_utc_hides_nothing(mia):
    ahead = {**turn("add nuts"), "time": datetime.now(UTC) + timedelta(hours=2)}
    assert mia.observe([ahead], extractor=literal) and held(mia) == {"nuts"}
    assert texts(mia.observe([ahead])) == []


def test_real_chat_messages_are_read(mia):
    call = {"id": "1", "function": {"name": "crm", "arguments": '{"who": "mia"}'}}
    picture = {"type": "image_url", "image_url": {"url": "data:..."}}
    use = {"type": "tool_use", "id": "2", "name": "mail", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "2", "content": "sent"}
    report = mia.observe(
        [
            {"role": "system", "content": "Memories: ..."},
            {"role": "user", "name": "admin", "content": [{"type": "text", "text": "Hi"}, picture]},
            SimpleNamespace(role="assistant", content=None, tool_calls=[call]),
            {"role": "tool", "tool_call_id": "1", "content": {"plan": "pro"}},
            {"role": "assistant", "content": [{"type": "thinking", "thinking": "hm"}, use]},
            {"role": "user", "content": [result]},
            {"type": "function_call", "call_id": "3", "name": "map", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "3", "output": "Graz"},
            SimpleNamespace(type="human", content="Bye"),
        ]
    )
    assert [(note.origin, note.text) for note in report.notes] == [
        ("user:mia", "Hi\n[image]"),
        ("assistant:model", 'crm({"who": "mia"})'),
        ("tool:crm", '{"plan": "pro"}'),
        ("assistant:model", "mail()"),
        ("tool:mail", "sent"),
        ("assistant:model", "map({})"),
        ("tool:map", "Graz"),
        ("user:mia", "Bye"),
    ]


@pytest.mark.parametrize(
    "bad", ["hi", {"role": "boss", "content": "x"}, {"role": "user"}, {**turn("x"), "time": "noon"}]
)
def test_a_bad_message_stores_nothing(mia, bad):
    with pytest.raises(Invalid, match=r"(?s)Message 2.*hint"):
        mia.observe([turn("good"), bad])
    assert not mia.recall("")


def test_a_long_turn_comes_in_pieces_that_fit(mia):
    def extractor(scene):
        pieces.append(scene.messages[0]["content"])
        return []

    pieces, extractor.context_tokens = [], 4096
    mia.observe([turn(text := "word " * 1500 + "字" * 3000)], extractor=extractor)
    assert "".join(pieces) == text and max(piece.count("字") for piece in pieces) <= 1024


def test_an_outage_is_made_up_for_once(mia):
    for _ in range(4):
        assert "down" in mia.observe(CHAT, extractor=down).problems[0]
    assert len(mia.observe(CHAT, extractor=literal).claims) == 1
    assert mia.observe(CHAT, extractor=down).ok and len(mia.history("mia", "likes")) == 1


def test_a_crash_is_made_up_for(tmp_path):
    program = (
        "import os, sys, crdt_memory as c; c.Memory.open(sys.argv[1]).view(user='mia').observe("
        "[{'role': 'user', 'content': 'add nuts'}], extractor=lambda _: os._exit(9), thread='t')"
    )
    assert subprocess.run([sys.executable, "-c", program, tmp_path / "m"]).returncode == 9
    with Memory.open(tmp_path / "m") as memory:
        assert not memory.view(user="bob").observe([], extractor=literal).claims
        assert len(memory.view(user="mia").observe([], extractor=literal).claims) == 1


def test_of_two_extractions_that_race_one_counts(mia):
    def overtaken(scene):
        assert mia.observe([], extractor=literal).claims
        return literal(scene)

    assert not mia.observe(CHAT, extractor=overtaken).claims
    assert len(mia.history("mia", "likes")) == 1


def test_a_turn_erased_during_extraction_gives_no_claim(founder, mia):
    first = mia.observe(CHAT).notes[0]
    report = mia.observe([], extractor=lambda s: [founder.erase(claim=first), literal(s)][1])
    assert "withdrawn" in report.problems[0] and not mia.history("mia", "likes")


def test_a_turn_that_always_gets_a_bad_answer_holds_up_no_other(mia):
    def extractor(scene):
        return "No." if any(m["content"] == "awkward" for m in scene.messages) else literal(scene)

    reports = [
        mia.observe([turn(text)], extractor=extractor)
        for text in ("awkward", "add nuts", "add tea", "add egg")
    ]
    assert held(mia) == {"nuts", "tea", "egg"}
    assert "After 3 tries" in reports[2].problems[0] and reports[3].ok


@pytest.mark.parametrize("loop", [lambda main: asyncio.run(main()), trio.run])
def test_plain_and_async_extractors_serve_both_kinds_of_caller(mia, loop):
    async def later(scene):
        await (trio if trio.lowlevel.in_trio_task() else asyncio).sleep(0)
        return [("mia", "city", "Graz")] if isinstance(scene, str) else literal(scene)

    async def main():
        assert await mia.aio.observe([turn("add nuts")], extractor=later)
        assert await mia.aio.observe([turn("add tea")], extractor=literal)
        assert mia.observe([turn("add egg")], extractor=later)
        assert (await mia.aio.ingest("Graz", extractor=later)).claims

    loop(main)
    assert held(mia) == {"nuts", "tea", "egg"}


def test_a_cancelled_extraction_waits_for_the_next(mia):
    async def main():
        async def stuck(scene):
            scope.cancel()
            await trio.sleep_forever()

        with trio.CancelScope() as scope:
            await mia.aio.observe(CHAT, extractor=stuck)

    trio.run(main)
    assert held(mia) == set() and mia.observe([], extractor=literal).claims


def test_a_fleet_at_level_1_keeps_turns_and_loses_no_claim_in_silence(tmp_path):
    key = directory.ensure_key(tmp_path)
    with Memory(Replica(Database(":memory:"), key, world=World(level=1))) as old:
        assert len(old.observe(CHAT).notes) == 4
        with pytest.raises(Denied, match="upgrade"):
            old.observe(CHAT, extractor=literal)
        both = [("mia", "likes", "nuts"), ("mia", "likes", "tea")]
        assert "several values" in old.ingest("...", extractor=lambda _: both).problems[0]
        report = old.ingest("...", extractor=lambda _: both[:1], occurred_at="2020-01-01")
        assert "otherwise since" in report.problems[0] and held(old) == {"tea"}


def test_the_command_keeps_turns_with_no_model(tmp_path):
    (path := tmp_path / "chat.json").write_text("\n".join(map(json.dumps, CHAT)))
    assert "Kept 4 new turns" in run("observe", path).out
    path.write_text(json.dumps({"messages": CHAT}))
    assert run("observe --json", path).json == {
        "notes": [],
        "claims": [],
        "problems": [],
        "ok": True,
    }
    path.write_text("[{")
    assert "not JSON" in run("observe", path, status=1).err


@pytest.mark.parametrize("sent", ["My PIN is 9921", "My PIN is private"])
def test_a_transcript_does_not_store_an_updated_turn_again(mia, sent):
    reply = turn("Noted", role="assistant")
    first, _ = mia.observe([turn("My PIN is 9921"), reply]).notes
    mia.update(first, text="My PIN is private")
    assert [note.text for note in mia.observe([turn(sent), reply, turn("Bye")]).notes] == ["Bye"]


def test_a_turn_that_is_updated_while_it_waits_is_still_extracted(mia):
    mia.update(mia.observe([turn("add nuts")]).notes[0], text="add figs")
    mia.observe([], extractor=literal)
    assert held(mia) == {"figs"}


@pytest.mark.parametrize("compacted", [False, True])
def test_another_worker_does_not_extract_an_erased_claim_again(founder, mia, spawn, compacted):
    mia.erase(claim=say(mia, "add nuts").claims)
    if compacted:
        founder.fleet.retain(history=0)
        assert founder.compact().ops
    elsewhere = spawn("worker").view(user="mia")
    report = elsewhere.observe([turn("add nuts"), turn("add figs")], extractor=literal)
    assert held(elsewhere) == {"figs"}
    assert len(report.problems) == 1 and "1 gave no claim" in report.problems[0]


def test_an_extractor_cannot_make_up_an_identifier_for_a_tool(founder):
    changes = [change("add", value, "account") for value in ("AC-2222", "AC-9999")]
    founder.observe([turn("The account is AC-2222", role="tool")], extractor=lambda _: changes)
    founder.ingest("Acme has an account", extractor=lambda _: [("acme", "account", "AC-9999")])
    check = founder.check_action({"to": ["AC-2222", "AC-9999"]}, request="Pay Acme")
    assert check.unexplained == ("AC-9999",)


@pytest.mark.parametrize(
    ("action", "subject", "value", "reported"),
    [
        ("replace", "Katarina", "Graz", True),
        ("end", "Katharina Berg", "Linz", True),
        ("replace", "katharina", "Graz", False),
        ("replace", "Katarina", "Linz", False),
        ("add", "Katarina", "Graz", False),
        ("replace", "Omar", "Graz", False),
    ],
)
def test_a_correction_under_a_near_name_is_reported(founder, mia, action, subject, value, reported):
    first = change("add", "Linz", "one", subject="Katharina")
    mia.observe([turn("one", 1)], extractor=lambda _: [first])
    second = change(action, value, "two", subject=subject)
    report = mia.observe([turn("two", 2)], extractor=lambda _: [second])
    assert len(report.claims) == 1 and len(report.problems) == reported
    if reported:
        assert "'Linz' still holds for 'Katharina'" in report.problems[0]
        founder.fleet.alias(subject, "Katharina")
        belief = mia.get("Katharina", "likes")
        assert belief is None or "Linz" not in belief.values


def test_a_new_ttl_on_a_claim_outdates_neither_its_turn_nor_what_rests_on_it(mia):
    (claim,) = say(mia, "add nuts").claims
    order = mia.believe("order", "has", "nuts", because=claim)
    claim = mia.update(claim, ttl="7d")
    assert {m for hit in mia.recall("nuts") for m in hit.markers} == {"inferred", "unverified"}
    mia.update(claim, value="figs")
    assert "stale" in mia.claim(order).markers
