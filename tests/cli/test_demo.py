"""The demos and the examples, run for real."""

import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from crdt_memory._cli.demos import dealing, desk
from crdt_memory._cli.demos.agents import wait_for_agreement
from tests.cli.terminal import run

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_desk_ends_with_three_replicas_that_agree(tmp_path):
    ran = run("demo --json --dir", tmp_path / "kept")
    assert ran.json.keys() == {"ok", "checks", "digests", "policy_digests", "seconds"}
    assert [check["ok"] for check in ran.json["checks"]] == [True] * 8
    assert len(re.findall(r"larkspur plan = free \(0\.\d\d\), disputed", ran.err)) == 3
    for name, digest in ran.json["digests"].items():
        assert run("digest --dir", tmp_path / "kept" / name).out.strip() == digest
        with_policy = run("digest --policy --dir", tmp_path / "kept" / name).out.strip()
        assert with_policy == ran.json["policy_digests"][name] != digest
    assert not (tmp_path / "default-replica").exists()
    assert "is not empty" in run("demo --dir", tmp_path / "kept", status=1).err


def write_on_one_side(scenes):
    scenes.billing.ask("disconnect")
    scenes.billing.memory.believe("only", "here", True)


def quarantine_on_one_side(scenes):
    scenes.intake.memory.believe("acme", "plan", "free", origin="web:blog")
    wait_for_agreement(scenes.agents)
    scenes.billing.ask("disconnect")
    scenes.intake.memory.guard.quarantine(origin="web:blog")


@pytest.mark.parametrize("drift_apart", [write_on_one_side, quarantine_on_one_side])
def test_the_desk_fails_if_the_replicas_differ(monkeypatch, drift_apart):
    for scene in ("gossip", "split", "tamper", "reconnect", "crash", "hand_over"):
        monkeypatch.setattr(desk._Desk, scene, lambda scenes: None)
    monkeypatch.setattr(desk._Desk, "settle", drift_apart)
    assert "FAILED: Three equal digests" in run("demo", status=1).out


def write_table(path, header, rows):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return path


def test_a_file_of_claims_is_dealt_out_and_scored(tmp_path):
    # Three sources are right. On half of the questions the fourth is wrong.
    rows = [
        (f"q{number}", "gate", "B" if source == "d" and number % 2 else "A", source)
        for number in range(20)
        for source in "abcd"
    ]
    claims = write_table(tmp_path / "claims.csv", "subject,predicate,value,source", rows)
    answers = [(f"q{number}", "Gate", "a") for number in range(25)]
    truth = write_table(tmp_path / "truth.csv", "subject,predicate,value", answers)
    ran = run("demo --json --agents 2 --claims", claims, "--truth", truth)
    assert ran.err.count("wrote 40 claims from 2 sources") == 2
    assert len(set(ran.json["digests"].values())) == 1
    assert ran.json["accuracy"] == {
        "last_writer_wins": 0.875,
        "majority_vote": 1,
        "uncalibrated": 1,
        "calibrated": 1,
    }


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--truth truth.csv", "go with --claims"),
        ("--claims claims.csv --agents 1", "from 2 to"),
        ("poisoning --claims claims.csv", "names two demos"),
        ("--claims missing.csv", "missing.csv"),
        ("--claims .", "not an ordinary file"),
        ("--claims truth.csv", "line 2: the demo needs a source"),
        ("--claims claims.csv --truth truth.csv", "answers no question"),
    ],
)
def test_bad_input_is_refused_before_any_agent_starts(tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(subprocess, "Popen", None)
    write_table(tmp_path / "claims.csv", "subject,predicate,value,source", ["abcd"])
    write_table(tmp_path / "truth.csv", "subject,predicate,value", ["xyz"])
    assert cause in run(f"demo {options}", status=1).err


def test_sources_are_dealt_whole_and_evenly():
    hands = dealing.deal(Counter(a=5, b=3, c=2), 2)
    assert hands == [{"a"}, {"b", "c"}]


def test_a_tied_majority_gets_its_share_of_the_credit():
    question = ("q", "gate")
    assert dealing.majority_vote({question: Counter(a=2, b=2, c=1)}, {question: {"a"}}) == 0.5


PRINTS = {
    "two_frameworks.py": ["with a vegetarian meal", "flying to Lisbon", "femi: Booked.\n"],
    "with_trio.py": ["intake hears billing: acme plan = free", "disputed"],
    "with_asyncio.py": ["For dana's prompt", "from user:dana)\n\nFor femi's prompt"],
    "support_desk.py": ["at no cost", "costs 79", "larkspur: answered\ntinderbox: answered"],
}


@pytest.mark.parametrize("name", sorted(path.name for path in EXAMPLES.glob("*.py")))
def test_an_example_runs(name, tmp_path):
    done = subprocess.run(
        [sys.executable, EXAMPLES / name], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout
    for words in PRINTS.get(name, ()):
        assert words in done.stdout
