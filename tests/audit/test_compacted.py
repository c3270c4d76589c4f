"""`as_of` and the dead share, on a replica whose space is compacted."""

from datetime import UTC, datetime, timedelta

import pytest

from crdt_memory import Invalid, NotFound
from crdt_memory._internal.usage import usage
from crdt_memory._retention import dead_share
from tests.cli.terminal import run
from tests.forge import set_clock

START = datetime.now(UTC) + timedelta(days=1)  # After the founder is made, by the real clock.


def day(number, *agents):
    for agent in agents:
        set_clock(agent, START + timedelta(days=number))
    return START + timedelta(days=number)


@pytest.fixture
def founder(founder):
    day(0, founder)
    founder.fleet.retain(history="30d")
    return founder


def limit(memory, point):
    with memory.as_of(point) as past:
        return past.get("acme", "limit").value


def test_it_answers_within_the_history_and_refuses_behind_it(founder):
    versions = {}
    for number in (1, 2, 3, 40, 50):
        day(number, founder)
        founder.believe("acme", "limit", number)
        founder.believe("acme", f"p{number}", 1)
        versions[number] = founder.version()
    day(60, founder)
    assert founder.compact().ops == 2
    for _ in range(2):
        assert [limit(founder, day(number)) for number in (31, 45, 55)] == [3, 40, 50]
        assert limit(founder, versions[40]) == 40
        for point in (day(1.5), day(29), versions[1]):
            with pytest.raises(NotFound, match="behind a checkpoint"):
                founder.as_of(point)
        assert founder.rebuild()
    with founder.as_of(day(45)) as past, pytest.raises(Invalid, match="behind a checkpoint"):
        past.get("acme", "limit", known_at=day(1.5))


@pytest.mark.parametrize("hears_on", [45, None])
def test_a_replica_that_heard_late_does_not_answer_for_the_time_before(
    founder, spawn, merge, hears_on
):
    away = spawn("away")
    day(1, founder, away)
    founder.believe("acme", "limit", 1)
    merge(founder, away)
    day(2, founder)
    founder.believe("acme", "limit", 2)
    if hears_on:
        day(hears_on, founder, away)
        merge(founder, away)
    day(60, founder, away)
    assert founder.compact().ops == 1
    merge(founder, away)
    day(61, away)
    assert limit(founder, day(40)) == 2
    with pytest.raises(NotFound, match="behind a checkpoint"):
        away.as_of(day(40))
    assert limit(away, day((hears_on or 60) + 0.5)) == 2


def test_nor_for_the_time_in_which_a_rollback_had_revived_what_is_dropped(founder, spawn, merge):
    writer, admin = spawn("writer"), spawn("admin", role="admin")
    day(1, founder, writer, admin)
    writer.believe("acme", "limit", 1)
    before = writer.version()
    writer.believe("acme", "limit", 2)
    merge(founder, writer, admin)
    day(40, founder)
    founder.fleet.revoke("writer", after=before)
    assert founder.get("acme", "limit").value == 1
    day(60, founder, admin)
    assert admin.compact().ops == 1
    merge(founder, admin)
    with pytest.raises(NotFound, match="behind a checkpoint"):
        founder.as_of(day(45))


def test_nor_if_all_that_had_named_a_dropped_claim_here_did_not_count(founder, spawn, merge):
    away = spawn("away")
    day(1, founder, away)
    founder.believe("acme", "limit", 1)
    founder.guard.quarantine(agent="away")
    merge(founder, away)
    day(2, founder, away)
    away.revise("acme", "limit", 99)
    founder.believe("acme", "limit", 2)
    day(60, founder, away)
    assert away.get("acme", "limit").value == founder.compact().ops == 1
    merge(founder, away)
    with pytest.raises(NotFound, match="behind a checkpoint"):
        away.as_of(day(40))


@pytest.mark.parametrize("released", [False, True])
def test_nor_for_the_time_in_which_an_order_had_revived_what_is_dropped(founder, released):
    day(1, founder)
    founder.believe("other", "limit", 1)
    founder.believe("other", "limit", 2)
    founder.believe("acme", "limit", 1)
    doubted = founder.believe("acme", "limit", 2)
    day(40, founder)
    founder.guard.quarantine(claim=doubted)
    day(50, founder)
    if released:
        founder.guard.release(founder.guard.orders()[0])
    day(60, founder)
    assert founder.compact().ops == 1 + released
    if released:
        with pytest.raises(NotFound, match="behind a checkpoint"):
            founder.as_of(day(45))
        assert limit(founder, day(55)) == 2
    else:
        assert [limit(founder, day(number)) for number in (35, 45)] == [2, 1]


def test_expired_and_succeeded_ops_cost_it_none_of_the_history(founder):
    day(1, founder)
    founder.remember("scratch", ttl="1h")
    founder.believe("ines", "city", "Porto", valid_from="2019-01-01")
    founder.believe("ines", "city", "Oslo", valid_from="2024-01-01")
    founder.believe("acme", "limit", 1)
    day(60, founder)
    assert founder.compact().ops == 2
    assert limit(founder, day(31)) == 1


def test_another_spaces_checkpoint_closes_only_that_space(founder, caplog):
    founder.fleet.retain("scratch", history="1d")
    day(1, founder)
    founder.believe("acme", "limit", 1)
    for value in range(3):
        founder.view(space="scratch").believe("job", "step", value)
    day(10, founder)
    assert founder.compact().ops == 2
    with founder.as_of(day(2)) as past:
        assert past.get("acme", "limit").value == 1
        with pytest.raises(NotFound, match=r"'scratch'.*behind a checkpoint"):
            past.view(space="scratch")
    assert "checkpoint of 'scratch'" in caplog.text


def test_the_dead_share_is_what_compaction_drops_and_a_sample_comes_near(founder, monkeypatch):
    day(1, founder)
    with founder.batch() as batch:
        for n in range(400):
            batch.believe(f"live {n}", "state", n)
            batch.believe(f"key {n % 5}", "state", n)
            batch.believe(f"town {n % 50}", "mayor", n, valid_from=datetime(1600 + n, 1, 1))
            batch.remember(f"scratch {n}", ttl="1h")
    founder.believe("last", "entry", "stays")
    day(60, founder)
    (sampled,) = usage(founder, "shared")
    assert "about" in run("status --dir", founder.path).out
    monkeypatch.setattr(dead_share, "SAMPLE_OPS", 10_000)
    (exact,) = usage(founder, "shared")
    assert sampled.dead_bytes / sampled.bytes == pytest.approx(
        exact.dead_bytes / exact.bytes, abs=0.1
    )
    founder.compact()
    (after,) = usage(founder, "shared")
    assert (after.bytes, after.dead_bytes) == (exact.bytes - exact.dead_bytes, 0)
    assert exact.dead_bytes > after.bytes
