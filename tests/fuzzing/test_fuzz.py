"""`fuzz`, `crdt-memory fuzz`, and whether the built-in workload reaches what it says it does."""

import json
import os
import subprocess
import sys

import pytest

from crdt_memory import Invalid
from crdt_memory._model.op import Status
from crdt_memory._store.queries.inspection import unjudged_all
from crdt_memory.testing import fuzz
from crdt_memory.testing._builtin import BuiltIn
from crdt_memory.testing._replicas import query
from crdt_memory.testing._schedule import run as run_schedule
from crdt_memory_integrity.ops import SCHEMAS
from tests.cli.terminal import run
from tests.fuzzing import planted


class Observed(BuiltIn):
    """Notes what each schedule ended with."""

    def __init__(self, seed, seen):
        super().__init__(seed)
        self.seen = seen

    def check(self, simulation):
        super().check(simulation)
        founder = simulation[0]
        self.seen.update((op.kind, op.status) for op in query(founder, unjudged_all))
        self.seen.update(["fork"] if founder.verify().forks else [])
        self.seen.update(claim.status for claim in founder.history("acme", "plan"))


KINDS = [kind for kind in SCHEMAS if kind != "checkpoint"]  # That has a scenario of its own.
HARD_CASES = {
    *(("erase", Status.VOID), ("claim", Status.VOID), ("edit", Status.VOID)),
    *(("rotate", Status.VOID), (None, Status.ERASED), (None, Status.GAP), (None, Status.IGNORED)),
    *("fork", "proposed", "ended", "replaced", "retracted"),
}
LIKELY_SEEDS = (7, 9, 11, 16, 17, 19, 34, 38)  # These are enough, until the workload changes.


@pytest.fixture(scope="module")
def seen():
    """A new theme changes what every seed does, so this runs as many as it takes."""
    found, wanted = set(), HARD_CASES | {(kind, Status.VALID) for kind in KINDS}
    for seed in (*LIKELY_SEEDS, *range(200)):
        scenario = Observed(seed, found)
        if error := run_schedule(scenario, scenario.steps).error:
            raise AssertionError(f"see crdt-memory fuzz --seed {seed} --runs 1") from error
        if wanted <= found:
            break
    return found


@pytest.mark.parametrize("kind", KINDS)
def test_the_workload_writes_every_kind_of_op(seen, kind):
    assert (kind, Status.VALID) in seen


def test_the_workload_reaches_the_hard_cases(seen):
    assert not HARD_CASES - seen


def test_one_seed_gives_one_trace_in_any_process():
    def trace(hash_seed, *options):
        command = [sys.executable, "-m", "crdt_memory", "fuzz", "--runs", "3", "--json", *options]
        environment = {**os.environ, "PYTHONHASHSEED": hash_seed}
        return json.loads(subprocess.check_output(command, env=environment))["trace"]

    here = run("fuzz --runs 3 --json").json["trace"]
    assert trace("1") == trace("2", "--jobs", "2") == here
    assert run("fuzz --seed 1 --runs 3 --json").json["trace"] != here


def test_a_failure_is_shrunk_and_its_command_replays_it():
    scenarios = ((seed, BuiltIn(seed, 2, 6)) for seed in range(20_000))
    forging = ((seed, each) for seed, each in scenarios if "forge" in str(each.steps))
    with planted.planted("signatures_are_not_checked"):
        first = next(seed for seed, each in forging if run_schedule(each, each.steps).error)
        printed = run(f"fuzz --seed {first} --agents 2 --steps 6", status=1).out
        replay = printed.split("Replay: crdt-memory ")[1].strip()
        assert replay.endswith("--runs 1 --agents 2 --steps 6")
        assert run(replay, status=1).out == printed
    assert "took a forged entry" in printed
    assert "shrunk from 6 steps" in printed
    assert "1 schedule passed" in run(replay).out


@pytest.mark.parametrize("option", ["--runs 0", "--agents 1", "--jobs 0", "--seed=-1", "--steps 0"])
def test_the_command_refuses_nonsense(option):
    assert "hint:" in run(f"fuzz {option}", status=1).err


def count(agent, random):
    belief = agent.get("visits", "count")
    agent.revise("visits", "count", (belief.value if belief else 0) + random.randint(1, 9))


def test_a_sound_workload_passes_and_every_agent_is_checked():
    checked = []
    fuzz(count, seeds=[3, 4], agents=["x", "y"], check=lambda agent: checked.append(agent.name))
    assert checked == ["x", "y", "x", "y"]


def test_a_broken_invariant_is_shrunk_to_the_race_behind_it():
    with pytest.raises(AssertionError) as caught:
        fuzz(count, seeds=20, check=lambda agent: not agent.beliefs(marker="disputed"))
    message = str(caught.value)
    assert "The check returned False" in message
    assert "the check fails on agent0" in message
    assert message.count(" signs claim ") == 2
    assert "seeds=[" in message


def test_an_exception_in_the_workload_is_the_cause_of_the_failure():
    with pytest.raises(AssertionError, match=r"AttributeError at .*test_fuzz\.py") as caught:
        fuzz(lambda agent, random: agent.get("no", "such").value, seeds=1)
    assert isinstance(caught.value.__cause__, AttributeError)


def test_no_step_runs_without_what_the_setup_wrote_even_after_a_wipe():
    def workload(agent, random):
        assert agent.get("acme", "plan").value == "pro"

    fuzz(workload, seeds=10, setup=lambda first: first.believe("acme", "plan", "pro"))


def test_an_empty_result_fails_the_check():
    with pytest.raises(AssertionError, match=r"returned \[\]"):
        fuzz(count, seeds=1, steps=2, check=lambda agent: agent.beliefs(subject="nobody"))


@pytest.mark.parametrize("role", ["workload", "check", "setup"])
def test_an_async_function_is_refused_since_it_would_never_run(role):
    async def never(*arguments):
        raise AssertionError

    with pytest.raises(Invalid, match="async"):
        fuzz(**{"workload": count, "seeds": 1, role: never})


def test_a_failure_that_does_not_replay_says_so():
    outcomes = [True, False]
    with pytest.raises(AssertionError, match=r"(?s)returned False.*did not fail the same way"):
        fuzz(count, seeds=1, check=lambda agent: outcomes.pop() if len(outcomes) > 1 else True)


@pytest.mark.parametrize("options", [{"seeds": 0}, {"seeds": []}, {"check": 1}, {"agents": 1}])
def test_a_run_that_could_test_nothing_is_refused(options):
    with pytest.raises(Invalid, match="hint:"):
        fuzz(count, **{"seeds": 1, **options})


@pytest.mark.parametrize("name", planted.BUGS)
def test_each_planted_bug_still_has_a_place_to_go(name):
    owner, attribute, _ = planted.BUGS[name]
    real = getattr(owner, attribute)
    with planted.planted(name):
        assert getattr(owner, attribute) is not real
    assert getattr(owner, attribute) is real
