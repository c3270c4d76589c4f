"""Keys and tokens raise an alert, and a view can mask or refuse them. Every key here is made up."""

import base64
import json
import subprocess
import sys
from dataclasses import astuple

import pytest

from crdt_memory import Denied, Invalid
from crdt_memory.langgraph import CrdtStore


def fake(length):
    return ("Fake0x" * length)[:length]


def encoded(value):
    return base64.urlsafe_b64encode(json.dumps(value).encode()).decode().rstrip("=")


def pem(edge):
    return f"-----{edge} RSA PRIVATE " + "KEY-----"


KEY = "ghp_" + fake(36)
SECRETS = [
    ("", KEY),
    ("", "AKIA" + fake(16).upper()),
    ("aws_secret_access_key = ", fake(40)),
    ("", "sk_" + "live_" + fake(90)),
    ("", "xoxb-" + "0000000000-0000000000-" + fake(24)),
    ("", "SG." + fake(22) + "." + fake(43)),
    ("token=", f"{encoded({'alg': 'none'})}.{encoded({'sub': fake(3000)})}.{fake(43)}"),
    ("ANTHROPIC_API_KEY=", "sk-" + "ant-api03-" + fake(40) + "_-" + fake(50)),
    ("", "sk-" + "proj-" + fake(120)),
    ("", "github_" + "pat_" + fake(82)),
    ("", "hf_" + fake(34)),
    ("", "AIza" + fake(35)),
    ("", "xapp-" + "1-A0000000000-0000000000000-" + "0f" * 32),
    ("SecretAccessKey: ", fake(40)),
    ("Authorization: Bearer ", fake(32)),
    ("鍵は", KEY),
    ("", "\n".join([pem("BEGIN"), "Proc-Type: 4,ENCRYPTED", fake(64), fake(7), pem("END")])),
    ("", "\\n".join([pem("BEGIN"), fake(64), fake(64)])),
]
HARMLESS = [
    "pg://app:$DB_PASSWORD@db, pg://app:${PASSWORD}@db, pg://app:***@db, http://db:80?to=a@b",
    "Commit 5623efb0a1b2c3d4e5f60718293a4b5c6d7e8f90, request 123e4567-e89b-12d3-a456-426614174000",
    "token = get_token(); password = os.environ['DB_PASSWORD']; see src/Config/LoaderV2.java",
    "The bearer of-this-long-and-hyphenated-letter may use task-management-for-2024-and-beyond-v2",
    f"A file that starts with {pem('BEGIN')} is a key; see https://example.org:8443/a@b",
]
WRITES = {
    "note": lambda view: view.remember(f"Use {KEY}"),
    "value": lambda view: view.believe("ci", "key", {"keys": [KEY]}),
    "many": lambda view: view.believe_many((f"s{n}", "is", KEY * (n // 99)) for n in range(100)),
    "revision": lambda view: view.revise("ci", "key", KEY),
    "denial": lambda view: view.deny("ci", "key", KEY),
    "evidence": lambda view: view.believe("ci", "works", True, evidence=KEY),
    "metadata": lambda view: view.remember("x", metadata={"aws_secret_key": fake(40)}),
    "speaker": lambda view: view.remember("x", speaker=KEY),
    "update": lambda view: view.update(view.remember("x"), text=KEY),
    "request": lambda view: view.learn(f"Log in with {KEY}", "login()"),
    "response": lambda view: view.learn("Log in", f"login('{KEY}')"),
    "board": lambda view: view.board("plan").append(f"Use {KEY}"),
    "edit": lambda view: (view.board("b").append("one"), view.board("b").replace("one", KEY)),
    "handoff": lambda view: view.handoff("founder", about="ci", note=KEY),
    "ingest": lambda view: view.ingest(KEY, extractor=lambda text: [("ci", "key", text)]),
    "store": lambda view: CrdtStore(view).put(("ci",), "key", {"is": KEY}),
}
NAMES = {
    "subject": lambda view: view.believe(KEY, "works", True),
    "predicate": lambda view: view.believe("ci", KEY, True),
    "question": lambda view: view.mark_open(KEY, "works"),
    "origin": lambda view: view.remember("x", origin=f"web:{KEY}"),
    "about": lambda view: view.remember("x", about=[KEY]),
    "key": lambda view: view.remember("x", key=KEY),
    "thread": lambda view: view.remember("x", thread=KEY),
    "dict's key": lambda view: view.believe("ci", "keys", {KEY: 1}),
    "board": lambda view: view.board(KEY).append("x"),
    "lease": lambda view: view.lease(KEY, ttl=60),
    "handoff": lambda view: view.handoff("founder", about=KEY),
    "store": lambda view: CrdtStore(view).put(("ci",), KEY, {"is": 1}),
}


def is_on_disk(tmp_path):
    files = (file for file in (tmp_path / "founder").rglob("*") if file.is_file())
    return any(fake(30).encode() in file.read_bytes() for file in files)


def test_each_shape_is_masked_whole_and_nothing_else_is(founder):
    view = founder.view(secrets="mask")
    for before, secret in SECRETS:
        assert view.remember(f"Use {before}{secret}. Now").text == f"Use {before}[secret]. Now"
    for login in ("pg://app:{}@db/x", "redis://:{}@db"):
        for password in ("made-up", "made!up$"):
            assert view.remember(login.format(password)).text == login.format("[secret]")
    assert view.remember(founder.fleet.invite(address="127.0.0.1:7400")).text == "[secret]"
    assert [view.remember(text).text for text in HARMLESS] == HARMLESS
    assert not founder.guard.alerts()


@pytest.mark.parametrize("path", WRITES)
def test_every_path_masks_refuses_or_alerts(founder, tmp_path, path):
    WRITES[path](founder.view(secrets="mask", user="ana"))
    with founder.view(secrets="mask", user="ben").batch() as batch:
        WRITES["note" if path == "handoff" else path](batch)
    with pytest.raises(Denied, match="key or a token") as refused:
        WRITES[path](founder.view(secrets="refuse", user="cy"))
    assert not is_on_disk(tmp_path) and not founder.guard.alerts()
    WRITES[path](founder.view(user="dana"))
    (alert,) = founder.guard.alerts()
    assert (alert.kind, alert.user) == ("secret", "dana") and is_on_disk(tmp_path)
    assert "Fake" not in f"{refused.value}{astuple(alert)}"


@pytest.mark.parametrize("mode", ["mask", "refuse"])
def test_a_name_is_refused(founder, mode):
    before = founder.version()
    for write in NAMES.values():
        with pytest.raises(Denied, match="key or a token"):
            write(founder.view(secrets=mode))
    assert founder.version() == before


def test_what_was_masked_reads_back(founder):
    view = founder.view(secrets="mask")
    view.board("plan").append(f"Use {KEY} ")
    view.board("plan").append("today")
    assert founder.board("plan").text == "Use [secret] today"
    WRITES["store"](view)
    assert CrdtStore(view).get(("ci",), "key").value == {"is": "[secret]"}


@pytest.mark.parametrize("index", [None, ["aws"], ["aws.*"], ["aws.aws_secret_key"]])
def test_an_items_text_is_masked_whatever_is_indexed(founder, tmp_path, index):
    store = CrdtStore(founder.view(secrets="mask"))
    store.put(("ci",), "key", {"aws": {"aws_secret_key": fake(40)}}, index=index)
    (note,) = founder.memories()
    assert "[secret]" in note.text and not is_on_disk(tmp_path)


def test_an_import_masks_once_and_refuses_by_row(founder, tmp_path):
    (file := tmp_path / "k.csv").write_text(f"subject,predicate,value\nci,key,{KEY}\nci,os,linux")
    assert founder.view(secrets="refuse").import_file(file).added == 1
    assert [founder.view(secrets="mask").import_file(file).added for _ in range(2)] == [1, 0]
    assert founder.get("ci", "key").value == "[secret]" and not is_on_disk(tmp_path)


def test_observe_masks_before_the_extractor_and_knows_the_turn_again(founder, tmp_path):
    chat, scenes = [{"role": "user", "content": f"My key is {KEY}"}], []
    report = founder.observe(chat, extractor=lambda scene: scenes.append(scene) or [])
    assert report.notes[0].text == "My key is [secret]"
    assert "[secret]" in repr(scenes) and "Fake" not in repr(scenes)
    assert founder.observe(chat).notes == ()
    with pytest.raises(Denied):
        founder.view(secrets="refuse").observe(chat, thread="other")
    assert not is_on_disk(tmp_path)


def test_the_alert_is_on_every_replica_and_takes_no_vote(founder, spawn):
    for user in ("ana", "ben"):
        founder.view(user=user).learn("Refund order 48213", "refund(order=48213)")
    founder.view(user="ana").remember(KEY)
    other = spawn("other")
    assert [alert.kind for alert in other.guard.alerts()] == ["secret"]
    assert other.view(user="dana").lessons("Refund order 77120")


def test_an_unknown_mode_is_refused(founder):
    with pytest.raises(Invalid, match="refuse"):
        founder.view(secrets="hide")


def test_the_library_is_loaded_only_for_a_text_that_could_hold_a_key(tmp_path):
    program = f"""
import sys
from crdt_memory import Memory
with Memory.open({str(tmp_path / "m")!r}) as memory:
    memory.view(secrets="mask").remember("Commit " + "5623efb0" * 5)
    memory.guard.alerts()
    memory.remember({KEY!r})
    assert "detect_secrets" not in sys.modules
    memory.guard.alerts()
    assert "detect_secrets" in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_an_extractors_problem_does_not_quote_the_secret(founder):
    key, view = "ghp_" + "x0" * 18, founder.view(secrets="refuse")
    (problem,) = view.ingest("CI", extractor=lambda _: [("ci", "key", key)]).problems
    assert "looks like a key" in problem and key not in problem
