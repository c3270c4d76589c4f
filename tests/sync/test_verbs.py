"""`sync`, `flush` and `drift`, as a user meets them."""

import subprocess
import sys
import threading
from dataclasses import replace

import pytest

from crdt_memory import Denied, Invalid, Memory, NotFound, Timeout
from crdt_memory._net.log import ReplicaLog
from tests.forge import as_delta, entries_of
from tests.sync.sockets import eventually
from tests.sync.wire import write


@pytest.fixture(params=["in process", "over TLS"])
def reach(request):
    """How one agent names another to `sync`."""
    return (lambda it: it) if request.param == "in process" else (lambda it: it.serve().address)


def test_sync_goes_both_ways_and_then_moves_nothing(founder, spawn, reach):
    billing = spawn("billing")
    write(founder, 2, "f")
    write(billing, 3, "b")
    target, steps = reach(billing), []
    report = founder.sync(target, progress=lambda *step: steps.append(step))
    assert report and (report.peer, report.taken, report.sent) == ("billing", 3, 2)
    assert founder.digest() == billing.digest()
    assert steps[-1] == (5, 5) and all(done <= total for done, total in steps)
    report = founder.sync(target)
    assert (report.taken, report.sent) == (0, 0)


def test_a_directory_is_named_by_a_path_and_never_by_text(founder, spawn, tmp_path):
    with spawn("billing") as billing:
        billing.believe("acme", "plan", "free")
    with pytest.raises(Invalid, match=r"(?s)not an address.*hint: .*Path\("):
        founder.sync(str(tmp_path / "billing"))
    report = founder.sync(tmp_path / "billing")
    assert (report.peer, report.taken) == ("billing", 1)
    assert not (tmp_path / "billing" / "replica.db-wal").exists()  # It was closed again.
    assert founder.sync(founder.path).taken == 0 and founder.verify().ok
    with pytest.raises(NotFound, match="no replica"):
        founder.sync(tmp_path / "biling")
    assert not (tmp_path / "biling").exists()


def test_sync_honours_both_sides_grants_even_those_it_has_just_learnt(founder, spawn, reach):
    lawyer, clerk = spawn("lawyer", spaces=["legal", "hr"]), spawn("clerk", spaces=["shared"])
    for space in ("legal", "hr", "private"):
        lawyer.view(space=space).believe("case", "in", space)
    founder.fleet.admit(clerk.key, spaces=["legal"])
    clerk.sync(founder)
    assert clerk.sync(reach(lawyer)).ok
    with clerk._replica.db.read():
        assert sorted(clerk._replica.log.spaces()) == ["@control", "legal"]


def test_sync_fills_gaps_on_both_sides(founder, spawn, reach):
    left, right = spawn("left"), spawn("right")
    write(founder, 2)
    first, second = entries_of(founder)
    left.apply(as_delta(first, replace(second, payloads=[None])))
    right.apply(as_delta(replace(first, payloads=[None]), second))
    assert left.sync(reach(right)).ok
    assert left.digest() == right.digest() == founder.digest()


def test_sync_carries_what_an_erasure_makes_the_peer_write(founder, spawn, reach):
    other = spawn("other")
    founder.view(user="dana").believe("dana", "likes", "tea")
    other.view(user="dana").believe("dana", "likes", "olives")
    founder.erase(user="dana")
    founder.sync(reach(other))
    assert founder.digest() == other.digest() and founder.view(user="dana").beliefs() == []


def test_sync_reports_what_either_side_refused_and_takes_the_rest(founder, spawn, reach):
    other, third = spawn("other"), spawn("third")
    third.believe("fine", "p", 1)
    other.sync(third)
    other.believe("acme", "plan", "pro")
    with other._replica.db.write():
        damage = (
            "UPDATE entry_rows SET signature = zeroblob(64)"
            " WHERE chain IN (SELECT n FROM chains WHERE author = ?)"
        )
        other._replica.db.rows(damage, other._replica.key.public)
    for report in (founder.sync(reach(other)), other.sync(reach(founder))):
        assert not report and [one.reason for one in report.refused] == ["bad-signature"]
    assert [belief.subject for belief in founder.beliefs()] == ["fine"]


def test_sync_ends_though_both_sides_never_stop_writing(founder, spawn, reach, monkeypatch):
    other, poll = spawn("other"), ReplicaLog.poll
    founder.believe("early", "founder", 1)
    other.believe("early", "other", 1)
    writers = {memory._replica: memory for memory in (founder, other)}

    def write_then_poll(log):
        writers[log._replica].believe("busy", "p", 1)
        return poll(log)

    target = reach(other)
    monkeypatch.setattr(ReplicaLog, "poll", write_then_poll)
    assert founder.sync(target).ok
    assert len(founder.beliefs(subject="early")) == len(other.beliefs(subject="early")) == 2


def test_two_threads_may_sync_two_agents_with_each_other_at_once(founder, spawn):
    other = spawn("other")
    write(founder, 50, "f")
    write(other, 50, "o")
    thread = threading.Thread(target=other.sync, args=(founder,))
    thread.start()
    founder.sync(other)
    thread.join()
    assert founder.digest() == other.digest() and len(founder.beliefs()) == 100


def test_an_error_in_the_progress_callback_reaches_the_caller(founder, spawn, reach):
    other = spawn("other")
    write(other, 2)
    with pytest.raises(ZeroDivisionError):
        founder.sync(reach(other), progress=lambda done, total: 1 / 0)


def test_only_members_of_one_fleet_can_sync(founder, spawn, reach, tmp_path):
    with (
        Memory.open(tmp_path / "foreigner") as foreigner,
        pytest.raises(Denied, match="different fleets"),
    ):
        founder.sync(reach(foreigner))
    other = spawn("other")
    founder.fleet.revoke("other")
    for caller, server in ((founder, other), (other, founder)):
        with pytest.raises(Denied, match="revoked"):
            caller.sync(reach(server))


@pytest.mark.parametrize(
    "call",
    [
        lambda memory: memory.sync(None),
        lambda memory: memory.sync(memory.view(user="dana")),
        lambda memory: memory.sync("127.0.0.1:0"),
        lambda memory: memory.sync(memory, timeout=-1),
        lambda memory: memory.serve(7400),
        lambda memory: memory.serve("127.0.0.1:99999"),
        lambda memory: memory.serve("[..]:7400"),
        lambda memory: memory.sync("[..]:7400"),
        lambda memory: memory.serve(peers=["nowhere"]),
        lambda memory: memory.serve(advertise="0.0.0.0:7400"),
        lambda memory: memory.flush(peers=0),
    ],
)
def test_bad_arguments_name_the_fix(founder, call):
    with pytest.raises(Invalid, match="hint:"):
        call(founder)


def test_flush_is_never_satisfied_by_less_than_the_latest_write(founder, spawn):
    with pytest.raises(Timeout, match="the fleet has 0 other"):
        founder.flush(timeout=0.01)
    other = spawn("other")
    spawn("absent")
    founder.believe("acme", "plan", "pro")
    founder.sync(other)
    founder.view(space="private").believe("diary", "says", "hello")
    assert founder.flush(timeout=0.01) == ["other"]
    with pytest.raises(Timeout, match="1 of 2 peer"):
        founder.flush(peers=2, timeout=0.01)
    founder.believe("acme", "seats", 5)
    with pytest.raises(Timeout, match=r"0 of 1 peer.* in 'shared'"):
        founder.flush(timeout=0.01)


def test_drift_shows_how_far_a_peer_has_fallen_behind_since_it_was_heard(founder, spawn):
    other = spawn("other")
    assert founder.drift() == []
    with founder.serve() as server, other.serve(peers=[server.address]) as theirs:
        (live,) = eventually(lambda: [one for one in founder.drift() if one.behind == 0])
    assert (live.name, live.key, live.address) == ("other", other.key, theirs.address)
    assert (live.connected, live.ahead, live.error) == (True, 0, None)
    write(founder, 3)
    founder.view(space="legal").believe("not", "for", "it")
    (gone,) = founder.drift()
    assert (gone.connected, gone.behind) == (False, 3) and gone.last_heard >= live.last_heard


def test_importing_and_syncing_in_process_load_no_trio(tmp_path):
    code = (
        "import sys; from crdt_memory import Memory; one = Memory.open(sys.argv[1] + '/a');"
        "one.sync(one.spawn(sys.argv[1] + '/b')); one.drift(); print('trio' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True) == "False\n"


def test_polling_drift_reads_only_the_entries_that_are_new(founder, spawn):
    """`serve` and the dashboard poll it, while an absent peer falls ever further behind."""
    founder.sync(spawn("absent"))
    write(founder, 400)
    steps = []
    with founder._replica.db.read():  # The connection that this thread's reads get.
        founder._replica.db.sql.set_progress_handler(lambda: bool(steps.append(1)), 100)
    assert founder.drift()[0].behind == 400
    first = len(steps)
    write(founder, 1)
    steps.clear()
    assert founder.drift()[0].behind == 401
    assert len(steps) < first / 5
