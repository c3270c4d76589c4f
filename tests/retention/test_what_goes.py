"""What a checkpoint drops, and what it must leave."""

from datetime import UTC, datetime, timedelta

import pytest

from crdt_memory import Denied, Invalid, NotFound


def rewrite(memory, *values, **options):
    return [memory.believe("acme", "plan", value, **options) for value in values]


def values(memory):
    return [claim.value for claim in memory.history("acme", "plan")]


def days_ago(days):
    return datetime.now(UTC) - timedelta(days=days)


def test_with_no_retain_nothing_is_ever_dropped(founder, spawn, clock):
    clock.drive(founder)
    founder.erase(claim=founder.remember("a secret"))
    founder.remember("scratch", ttl=1)
    founder.retract(rewrite(founder, 1, 2, 3)[-1])
    before = founder.digest(), founder.version()
    clock.pass_days(3650)
    assert founder.compact().ops == 0
    founder.fleet.retain("team", history=0)
    founder.fleet.retain(history=0)
    founder.fleet.retain(history=None)
    assert founder.compact().ops == 0
    assert founder.digest() == before[0] and values(founder) == [1, 2, 3]


def test_only_what_has_been_dead_for_longer_than_history_goes(admin, clock):
    rewrite(admin, 1, 2)
    clock.pass_days(20)
    rewrite(admin, 3)
    assert admin.compact().ops == 0
    clock.pass_days(11)
    assert (admin.compact(dry_run=True).ops, values(admin)) == (1, [1, 2, 3])
    assert (admin.compact().ops, values(admin)) == (1, [2, 3])
    assert admin.compact().ops == 0
    clock.pass_days(20)
    assert (admin.compact().ops, values(admin)) == (1, [3])


def test_a_backdated_write_does_not_shorten_the_window(admin, agent, spawn, clock):
    thief = spawn("thief")  # Its clock stays behind.
    rewrite(admin, "honest")
    thief.sync(admin)
    clock.pass_days(60)
    thief.revise("acme", "plan", "poison")
    admin.sync(thief)
    assert admin.compact().ops == 0
    admin.fleet.revoke("thief", after=agent("witness", spaces=["team"]).version())
    assert admin.get("acme", "plan").value == "honest"


def test_dead_text_leaves_the_file_and_the_index(admin, clock):
    admin.remember("zanzibar scratch", layer="working")
    admin.retract(admin.remember("quixotic mistake"))
    admin.erase(claim=admin.remember("a secret"))
    with admin.batch() as batch:
        batch.remember("xylophone scratch", ttl=1)
        batch.remember("a lasting note")
    admin.rebuild()
    clock.pass_days(32)
    assert admin.compact().ops == 6
    assert [hit.text for hit in admin.recall("lasting scratch note")] == ["a lasting note"]
    assert admin.verify()
    admin.close()
    stored = b"".join(path.read_bytes() for path in admin.path.glob("replica.db*"))
    assert [word for word in (b"zanzibar", b"quixot", b"xylophon") if word in stored] == []


def test_a_premise_stays_dead_without_holding_its_slots_history(admin, clock):
    (first,) = rewrite(admin, 1)
    risk = admin.believe("acme", "risk", "low", because=[first])
    rewrite(admin, 2, 3, 4)
    clock.pass_days(31)
    assert admin.compact().ops == 2
    assert [(c.value, c.status) for c in admin.history("acme", "plan")] == [
        (1, "replaced"),
        (4, "live"),
    ]
    assert admin.claim(risk).markers == ("stale",)
    admin.retract(risk)
    admin.remember("so that the retraction is not the chain's head")
    clock.pass_days(31)
    assert (admin.compact().ops, values(admin)) == (3, [4])


def test_what_a_quarantined_claim_replaced_stays_and_so_does_it(admin, clock):
    *_, doubted = rewrite(admin, 1, 2, 3)
    admin.guard.quarantine(claim=doubted)
    clock.pass_days(31)
    assert admin.compact().ops == 1
    assert admin.get("acme", "plan").value == 2
    admin.guard.release(admin.guard.orders()[0])
    assert admin.get("acme", "plan").value == 3


def test_a_users_retraction_keeps_the_fleets_earlier_claim(admin, clock):
    rewrite(admin, "old", valid_from=days_ago(9))
    (new,) = rewrite(admin, "new", valid_from=days_ago(5))
    admin.view(user="dana").believe("acme", "plan", "hers", valid_from=days_ago(7), origin="tool:a")
    admin.retract(new)
    clock.pass_days(31)
    admin.compact()
    assert admin.get("acme", "plan").value == "old"
    assert admin.view(user="dana").get("acme", "plan").value == "hers"


def test_an_ending_still_ends_an_addition_that_comes_late(admin, agent, clock):
    def say(memory, action, days):
        change = {"action": action, "subject": "dana", "predicate": "allergy", "value": "nuts"}
        turn = {"role": "user", "content": "about nuts", "time": days_ago(days)}
        view = memory.view(user="dana")
        return view.observe([turn], extractor=lambda _: [change | {"evidence": "nuts"}])

    away = agent("away")
    assert say(away, "add", 9).claims and say(admin, "add", 8).claims
    assert say(admin, "end", 7).claims
    clock.pass_days(31)
    admin.compact()
    admin.sync(away)
    assert admin.view(user="dana").get("dana", "allergy") is None


def test_an_op_whose_target_has_not_arrived_stays(admin, agent, clock):
    slow, other = agent("slow"), agent("other")
    before = slow.version()
    rewrite(slow, "first")
    other.apply(slow.delta(before))
    seen = other.version()
    for value in ("second", "third", "fourth"):
        other.revise("acme", "plan", value)
    admin.apply(other.delta(seen))
    clock.pass_days(31)
    assert admin.compact().ops == 1
    admin.sync(slow)
    assert [claim.value for claim in admin.get("acme", "plan").claims] == ["fourth"]


def test_votes_board_edits_and_experiences_stay(admin, agent, clock):
    admin.fleet.define("plan", quorum=2)
    other = agent("other")
    for value in ("free", "pro", "gold"):
        for voter in (admin, other):
            voter.revise("acme", "plan", value)
            admin.sync(other)
    admin.board("notes").append("draft")
    admin.board("notes").replace("draft", "final")
    admin.view(user="dana").learn("refund the order", "press refund")
    clock.pass_days(31)
    assert admin.compact().ops == 0


def test_a_release_goes_only_with_its_hold(admin, clock):
    admin.lease("task", ttl="90d").release()
    held = admin.lease("leader", ttl="90d")
    held.renew()
    clock.pass_days(31)
    assert admin.compact().ops >= 4
    assert held.held and admin.lease("task", ttl=1).held


def test_a_revoked_flood_goes_once_the_revocation_is_old(admin, agent, clock):
    flooder = agent("flooder")
    (good,) = rewrite(flooder, "good")
    rewrite(flooder, *range(20))
    admin.sync(flooder)
    clock.pass_days(20)
    admin.fleet.revoke("flooder", after=good)
    clock.pass_days(20)
    assert admin.compact().ops == 0
    clock.pass_days(11)
    assert admin.compact().ops == 20
    assert admin.get("acme", "plan").value == "good" and admin.verify()


def test_a_read_behind_a_checkpoint_says_so(admin, clock, caplog):
    first, _ = rewrite(admin, 1, 2)
    clock.pass_days(31)
    admin.compact()
    for read in (
        lambda: admin.get("acme", "plan", at=first.written_at),
        lambda: admin.get("acme", "plan", known_at=first.written_at),
        lambda: admin.recall("acme", at=first.written_at),
    ):
        with pytest.raises(Invalid, match="behind a checkpoint"):
            read()
    with pytest.raises(NotFound):
        admin.claim(first)
    assert values(admin) == values(admin) == [2]
    assert caplog.text.count("behind a checkpoint") == 1
    assert admin.get("acme", "plan", known_at=days_ago(-2)).value == 2


def test_a_rollback_behind_a_checkpoint_says_so(admin, agent, clock, caplog):
    writer = agent("writer")
    kept = writer.believe("acme", "seats", 5)
    rewrite(writer, 1)
    monday = writer.version()
    rewrite(writer, 2, 3)
    admin.sync(writer)
    clock.pass_days(31)
    admin.compact()
    friday = admin.version()
    rewrite(writer, 4)
    admin.sync(writer)
    assert admin.fleet.revoke("writer", after=friday, dry_run=True).behind_checkpoint == ()
    assert admin.fleet.revoke("writer", after=monday).behind_checkpoint == ("shared",)
    assert "behind a checkpoint" in caplog.text
    assert admin.claim(kept).status == "live" and admin.get("acme", "plan") is None


def test_a_rollback_of_a_dropped_op_says_so(admin, agent, clock):
    rewrite(admin, "honest")
    thief, before = agent("thief"), admin.version()
    thief.revise("acme", "plan", "poison", ttl=1)
    admin.sync(thief)
    clock.pass_days(31)
    assert admin.compact().ops == 2
    assert admin.fleet.revoke("thief", after=before).behind_checkpoint == ("shared",)


def test_bad_arguments(admin, agent):
    for space, history in (("shared", "soon"), ("shared", -1), ("private", "1d"), ("@control", 1)):
        with pytest.raises(Invalid, match="hint"):
            admin.fleet.retain(space, history=history)
    with pytest.raises(Denied):
        agent("writer").fleet.retain(history="1d")


def test_progress_is_reported_up_to_the_end(admin, clock):
    with admin.batch() as batch:
        for n in range(1200):
            batch.remember(f"scratch {n}", ttl=1)
    clock.pass_days(31)
    reports, version = [], admin.version()
    dry = admin.compact(dry_run=True)
    assert admin.version() == version
    assert admin.compact(progress=lambda *each: reports.append(each)).ops == dry.ops == 1200
    shares = [done / total for done, total in reports]
    assert shares == sorted(shares) and 0 < shares[0] < 0.5 and shares[-1] == 1
