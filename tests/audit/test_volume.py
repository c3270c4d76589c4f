"""The alert on an agent that writes far more than usual."""

from datetime import UTC, datetime, timedelta

import pytest

from crdt_memory._guard import volume
from crdt_memory._store.queries.volume import Amounts
from tests.cli.terminal import run
from tests.forge import set_clock

START = datetime(2026, 3, 1, 9, tzinfo=UTC)


@pytest.fixture(autouse=True)
def _low_floors(request, monkeypatch):
    if "real_floors" not in request.node.name:
        monkeypatch.setattr(volume, "_FLOORS", Amounts(entries=20, ops=400, bytes=200_000))


def loop(agent, count, **later):
    set_clock(agent, START + timedelta(**later))
    for n in range(count):
        agent.believe(f"job {n}", "state", str(later))


def settled(agent, each_day=1):
    for day in range(3):
        loop(agent, each_day, days=day)
    return agent


def alerts(memory, **terms):
    return memory.guard.alerts(kind="volume", **terms)


def test_a_runaway_loop_raises_one_alert_everywhere_at_the_real_floors(founder, spawn, merge):
    worker = settled(spawn("worker"), each_day=5)
    loop(worker, 999, days=4)
    assert alerts(worker) == []
    loop(worker, 1, days=4, minutes=30)
    merge(founder, worker)
    (alert,) = alerts(founder, agent="worker")
    assert alerts(worker) == [alert]
    assert alert.reason == "1,000 writes in an hour, from an agent whose usual most is 5."
    assert alert.since - (START + timedelta(days=4)) < timedelta(seconds=1)
    assert len(founder.guard.claims(agent=alert.agent, since=alert.since)) == 1000


def test_first_writes_and_a_steady_pace_are_quiet(spawn):
    new, steady = spawn("new"), settled(spawn("steady"), each_day=5)
    loop(new, 1, days=0)
    loop(new, 60, days=2)
    loop(steady, 49, days=4)
    assert alerts(new) == alerts(steady) == []


def test_imports_are_quiet_and_as_much_of_its_own_word_is_not(founder, tmp_path):
    settled(founder)
    set_clock(founder, START + timedelta(days=4))
    rows = tmp_path / "rows.csv"
    rows.write_text("subject,predicate,value\n" + "".join(f"s{n},p,1\n" for n in range(300)))
    assert founder.import_file(rows).ok
    founder.reconcile("source:crm", [(f"c{n}", "plan", "pro") for n in range(500)])
    assert alerts(founder) == []
    with founder.batch() as batch:
        for n in range(100):
            batch.believe(f"own {n}", "p", n)
    assert [alert.reason[:11] for alert in alerts(founder)] == ["400 records"]


def test_a_few_large_notes_count_by_their_bytes(founder):
    set_clock(settled(founder), START + timedelta(days=4))
    for n in range(5):
        founder.remember(f"{n} " + "word " * 10_000)
    assert ["bytes in an hour" in alert.reason for alert in alerts(founder)] == [True]


def test_a_flood_that_starts_slowly_is_one_alert_which_stays_dismissed(founder):
    settled(founder)
    loop(founder, 15, days=4)
    loop(founder, 25, days=4, hours=1)
    (alert,) = alerts(founder)
    assert "25 writes in an hour" in run("guard show", alert.id, "--dir", founder.path).out
    founder.guard.dismiss(alert)
    loop(founder, 25, days=4, hours=2)
    assert alerts(founder) == []
    assert [each.id for each in alerts(founder, dismissed=True)] == [alert.id]


def test_keys_with_one_voice_have_one_usual_and_a_rollback_ends_the_alert(founder, spawn, merge):
    old, new = settled(spawn("old", voice="crawler")), spawn("new", voice="crawler")
    before = new.version()
    loop(new, 20, days=4)
    merge(founder, old, new)
    assert [(a.origin, a.agent) for a in alerts(founder)] == [("agent:crawler", "new")]
    founder.fleet.revoke("new", after=before)
    assert alerts(founder) == []


def test_a_steady_writer_does_not_stand_out_from_its_compacted_past(founder):
    founder.fleet.retain(history="10d")
    start = datetime.now(UTC) + timedelta(days=1)
    for day in (0, 1, 2, 20):
        set_clock(founder, (start + timedelta(days=day)).replace(minute=30))
        founder.believe(f"day {day}", "state", "stays")
        for n in range(25):
            founder.believe("job", "step", n)
    assert founder.compact().ops > 70
    assert alerts(founder) == []


def test_it_takes_nobodys_vote(founder):
    settled(founder)
    set_clock(founder, START + timedelta(days=4))
    for user in ("ana", "ben", "cy"):
        founder.view(user=user).learn("refund the order", "open a refund ticket")
    before = founder.view(user="new").lessons("refund the order")
    for n in range(20):
        founder.view(user="ana").believe("ana", f"p{n}", n)
    assert len(alerts(founder)) == 1
    assert founder.view(user="new").lessons("refund the order") == before != []
