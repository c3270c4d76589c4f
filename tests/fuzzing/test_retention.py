from tests.cli.terminal import run
from tests.fuzzing import planted_retention


def test_the_schedules_pass_and_drop_something():
    report = run("fuzz --retention --agents 3 --steps 8 --runs 12 --json").json
    assert report["passed"] == 12 and dict(report["reached"])["dropped something"] >= 6


def test_a_planted_bug_is_found():
    assert planted_retention.hunt("a_premise_is_dropped")


def test_an_agent_that_is_restored_twice_is_sent_the_same_delta_again():
    assert run("fuzz --retention --agents 3 --steps 8 --runs 1 --seed 5176 --json").json["passed"]
