"""A lease on one replica, and among replicas that exchange deltas."""

import asyncio
import subprocess
import sys

import pytest
import trio

from crdt_memory import Denied, Invalid
from crdt_memory._leases.contender import Contender
from crdt_memory._leases.lease import Lease
from crdt_memory.testing import Simulation


def test_one_handle_holds_it_until_it_is_released(founder):
    with founder.lease("task", ttl="1m") as first:
        second = founder.lease("task", ttl=60)
        assert (first.held, second.held, second.holder) == (True, False, founder.name)
        assert first
        assert not second
        assert not second.renew()
        second.release()
        assert first.renew()
        assert founder.lease("other", ttl=60).held
    assert (first.held, second.held, first.holder, first.renew()) == (False, False, None, False)
    assert founder.lease("task", ttl=60).held


def test_it_expires_unless_it_is_renewed():
    simulation = Simulation(1, seed=0)
    (agent,) = simulation
    lease = agent.lease("task", ttl=10)
    simulation.advance(8)
    assert lease.renew()
    simulation.advance(8)
    assert not agent.lease("task", ttl=10).held
    simulation.advance(3)
    assert (lease.renew(), lease.held, lease.holder) == (False, False, None)
    successor = agent.lease("task", ttl=10)
    lease.release()
    assert successor.held


def test_a_bid_whose_process_died_keeps_others_out_only_for_a_while():
    simulation = Simulation(1, seed=0)
    (agent,) = simulation
    next(Contender(agent._viewpoint, "task", "7d").contend())
    assert not agent.lease("task", ttl=10).held
    simulation.advance(31)
    assert agent.lease("task", ttl=10).held


def test_processes_with_one_key_split_tasks_with_none_taken_twice(founder):
    program = (
        "import sys; from crdt_memory import Memory\n"
        "with Memory.open(sys.argv[1]) as memory:\n"
        "    print(flush=True); input()\n"
        "    print(*(n for n in range(40) if memory.lease(f'task {n}', ttl=600).held))"
    )
    command = [sys.executable, "-c", program, founder.path]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    workers = [subprocess.Popen(command, **pipes) for _ in range(3)]
    for worker in workers:
        worker.stdout.readline()
    for worker in workers:
        print(file=worker.stdin, flush=True)
    taken = [int(n) for worker in workers for n in worker.communicate()[0].split()]
    assert sorted(taken) == list(range(40))


def test_after_a_partition_the_earlier_holder_stands_and_the_other_finds_out(founder, spawn, merge):
    billing = spawn("billing")
    earlier, later = billing.lease("task", ttl=600), founder.lease("task", ttl=600)
    assert earlier.held
    assert later.renew()
    assert earlier.renew()
    merge(founder, billing)
    assert (earlier.held, later.held) == (True, False)
    assert earlier.holder == later.holder == "billing"
    earlier.release()
    merge(founder, billing)
    assert earlier.holder is later.holder is None


def test_it_blocks_no_write_and_is_no_part_of_what_is_remembered(founder, spawn, merge):
    billing = spawn("billing")
    with founder.watch() as watch, founder.batch() as batch:
        assert batch.lease("plan", ttl=60).held
        assert (watch.poll(), founder.beliefs(), founder.boards()) == ([], [], [])
    merge(founder, billing)
    billing.board("plan").append("text")
    billing.remember("a plan", key="plan")
    assert billing.lease("plan", ttl=60).holder == founder.name
    assert billing.rebuild().ok
    assert not billing.lease("plan", ttl=60).held


def test_each_user_and_space_has_its_own_names(founder):
    views = [founder, founder.view(user="dana"), founder.view(user="eve"), founder.view(space="a")]
    leases = [view.lease("task", ttl=60) for view in views]
    assert all(leases)
    assert not any(view.lease("task", ttl=60) for view in views)
    founder.erase(user="dana")
    assert [lease.held for lease in leases] == [True, False, True, True]


def test_revoking_or_quarantining_the_holder_frees_it(founder, spawn, merge):
    billing, support = spawn("billing"), spawn("support")
    billing.lease("one", ttl="7d")
    support.lease("two", ttl="7d")
    merge(founder, billing, support)
    founder.guard.quarantine(agent="support")
    merge(founder, support)
    founder.fleet.revoke("billing")
    assert founder.lease("one", ttl=60).held
    assert founder.lease("two", ttl=60).held
    with pytest.raises(Denied, match="quarantined"):
        support.lease("three", ttl=60)


@pytest.mark.parametrize("end", [Lease.release, Lease.renew, bool])
def test_a_hold_that_ended_in_quarantine_does_not_come_back(founder, spawn, merge, end):
    worker = spawn("worker")
    first = worker.lease("task", ttl="1h")
    order = founder.guard.quarantine(agent="worker")
    merge(founder, worker)
    assert not end(first)
    second = founder.lease("task", ttl="1h")
    merge(founder, worker)
    founder.guard.release(order)
    merge(founder, worker)
    assert (first.held, second.held, first.holder) == (False, True, founder.name)


@pytest.mark.parametrize(("name", "ttl"), [("", 1), (7, 1), ("a", 0), ("a", None), ("a", "soon")])
def test_bad_arguments_are_refused(founder, name, ttl):
    with pytest.raises(Invalid, match="hint:"):
        founder.lease(name, ttl=ttl)


def test_a_reader_and_an_old_fleet_are_refused(spawn):
    with pytest.raises(Denied, match="may not write"):
        spawn("auditor", role="reader").lease("task", ttl=60)
    (old,) = type("Old", (Simulation,), {"_level": 1})(1, seed=0)
    with pytest.raises(Denied, match="upgrade"):
        old.lease("task", ttl=60)


@pytest.mark.parametrize("run", [lambda main: asyncio.run(main()), trio.run])
def test_the_awaitable_twin(founder, run):
    async def main():
        with pytest.raises(Invalid, match="await"):
            bool(founder.aio.lease("task", ttl=60))
        async with founder.aio.lease("task", ttl=60) as first:
            second = await founder.aio.lease("task", ttl=60)
            assert (first.held, second.held, second.holder) == (True, False, founder.name)
            assert await first.renew()
        third = await founder.aio.lease("task", ttl=60)
        assert third.held
        await third.release()
        assert third.holder is None

    run(main)


def test_a_cancelled_block_releases_it(founder):
    async def main():
        with trio.CancelScope() as scope:
            async with founder.aio.lease("task", ttl=60):
                scope.cancel()
                await trio.sleep_forever()

    trio.run(main)
    assert founder.lease("task", ttl=60).held
