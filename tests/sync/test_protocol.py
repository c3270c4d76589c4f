"""The state machine, on a network that loses, repeats, reorders and lies."""

import itertools
import os
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import pytest

from crdt_memory_sync import fetch, frames
from crdt_memory_sync import messages as m
from crdt_memory_sync.announce import OFFERS_MAX
from crdt_memory_sync.log import Head
from tests.forge import as_delta, entries_of, forge, payload
from tests.sync.wire import Wire, write

IDLE = {"Compare", "Compared", "Peers", "Releases"}


def pair(**options):
    wire = Wire(**options)
    other = wire.spawn("other")
    wire.start("founder")
    wire.start("other", "founder")
    return wire, wire.founder, other


def crowd(size, **options):
    wire = Wire(**options)
    wire.start("founder")
    for number in range(size - 1):
        wire.spawn(f"a{number}")
        wire.start(f"a{number}", "founder")
    return wire


def assert_quiet(wire):
    mark = len(wire.sent)
    wire.run(60)
    assert wire.kinds_sent(mark) <= IDLE


def forks(memory):
    return len(memory.verify().forks)


def test_a_write_is_pushed_in_one_message_without_waiting_for_a_comparison():
    wire, founder, other = pair()
    wire.run(1)
    founder.believe("acme", "plan", "pro")
    wire.run(0.011)
    assert other.get("acme", "plan").value == "pro"


def test_a_flood_of_writes_leaves_in_batches():
    wire, founder, other = pair()
    wire.run(1)
    mark = len(wire.sent)
    for number in range(300):
        founder.believe(f"s{number}", "p", number)
        wire.run(0.0005)
    wire.run(0.2)
    assert len(other.beliefs()) == 300
    assert len(wire.sent) - mark < 100 and wire.entries_sent(mark) < 330


def test_what_a_peer_has_from_elsewhere_is_announced_in_batches_and_acknowledged_at_once():
    wire = crowd(3)
    wire.run(12)
    mark = len(wire.sent)
    for number in range(40):
        wire.founder.believe(f"s{number}", "p", number)
        wire.run(0.025)
    haves = Counter((s.sender, s.receiver) for s in wire.sent[mark:] if type(s.message) is m.Have)
    assert haves["a0", "founder"] == 40 and 1 <= haves["a0", "a1"] <= 5

    wire.reachable = lambda sender, receiver: {sender, receiver} != {"founder", "a1"}
    wire.founder.believe("by", "way of", "a0")
    wire.run(0.3)
    assert wire.agree()
    wire.founder.believe("and now", "without", "a wait")
    wire.run(0.045)
    assert wire.agree()


def test_dropping_each_message_in_turn_still_converges_and_does_not_loop():
    def exchange(dropped):
        # The two know nothing of each other, so the handshake is at its longest.
        wire = Wire()
        admin = wire.spawn("admin", role="admin")
        write(wire.spawn("left"), 3, "l")
        write(wire.spawn("right", by=admin), 3, "r")
        counter = itertools.count()
        wire.meddle = lambda _, __, message: None if next(counter) == dropped else message
        wire.start("left")
        wire.start("right", "left")
        wire.run(20)
        return wire

    whole = exchange(None)
    assert {"Hello", "Proof", "Compare", "Want", "Entries", "Have"} <= whole.kinds_sent()
    for dropped in range(sum(one.time < 1 for one in whole.sent)):
        wire = exchange(dropped)
        assert wire.agree() and len(wire.memories["left"].beliefs()) == 6, dropped
        assert_quiet(wire)


@pytest.mark.parametrize("seed", range(3))
def test_a_fleet_converges_through_loss_duplication_and_reordering(seed):
    wire = crowd(8, seed=seed, loss=0.3, duplicate=0.2, jitter=0.5)
    for step in range(30):
        wire.random.choice(list(wire.memories.values())).believe(f"s{step}", "p", step)
        wire.run(0.3)
    wire.run(90)
    assert wire.agree() and len(wire.founder.beliefs()) == 30


def test_each_agent_is_sent_an_entry_about_once_and_keeps_few_links():
    wire = crowd(16, loss=0.1, jitter=0.02)
    wire.run(20)
    mark = len(wire.sent)
    for name, memory in wire.memories.items():
        memory.believe(name, "p", 1)
        wire.run(0.1)
    wire.run(15)
    assert wire.agree()
    assert wire.entries_sent(mark) <= 1.5 * 16 * 15
    for node in wire.nodes.values():
        assert sum(link.dialled is not None for link in node.state.links.values()) <= 7


def test_idle_traffic_and_the_cost_of_one_lost_entry_do_not_grow_with_the_store():
    def costs(stored):
        wire, founder, other = pair()
        write(founder, stored)
        wire.run(10)
        mark = len(wire.sent)
        wire.run(100)
        idle = sum(len(one.frame) for one in wire.sent[mark:])
        wire.meddle = lambda _, __, message: None if isinstance(message, m.Have) else message
        mark = len(wire.sent)
        founder.believe("new", "p", 1)
        wire.run(7)
        assert other.get("new", "p") and wire.entries_sent(mark) == 1
        return idle, sum(len(one.frame) for one in wire.sent[mark:])

    for small, large in zip(costs(20), costs(1100), strict=True):
        assert large < 1.3 * small


def test_many_heads_are_compared_in_pages_and_only_where_they_differ():
    wire = Wire()
    founder, other = wire.founder, wire.spawn("other", role="admin")
    for number in range(700):
        founder.view(space=f"team{number}").believe("s", "p", number)
    wire.start("founder")
    wire.start("other", "founder")
    wire.run(3)
    assert other.version() == founder.version()
    wire.meddle = lambda _, __, message: None if isinstance(message, m.Have) else message
    founder.view(space="team77").believe("s", "p", "new")
    mark = len(wire.sent)
    wire.run(7)
    assert other.view(space="team77").get("s", "p").value == "new"
    assert sum(len(one.frame) for one in wire.sent[mark:]) < 5000  # All heads would be 55,000.


def test_a_restored_backup_loses_nothing_shows_a_fork_and_then_the_traffic_stops():
    #   0 - ... - 299 - 300 - ... - 309     the original, which the founder holds
    #                 \ 300'- ... - 304'    the backup, written to after it was restored
    wire, founder, other = pair()
    write(other, 300)
    backup = wire.clone("backup", of=other)
    write(other, 10, "today")
    wire.run(2)
    del wire.nodes["other"]
    write(backup, 5, "restored")
    mark = len(wire.sent)
    wire.start("backup", "founder")
    wire.run(40)
    assert wire.agree() and len(backup.beliefs()) == 315
    assert forks(founder) == forks(backup) == 1
    assert wire.entries_sent(mark) < 50
    assert_quiet(wire)


def test_a_newcomer_gets_a_long_forked_chain_with_its_trunk_sent_once():
    wire = Wire()
    author = wire.spawn("author")
    write(author, 1100)
    twin = wire.clone("twin", of=author)
    write(author, 30, "a")
    write(twin, 20, "b")
    author.apply(twin.delta(author.version()))
    wire.start("author")
    wire.start("founder", "author")
    wire.run(2)
    assert wire.agree() and wire.entries_sent() < 1250


def test_hundreds_of_branches_at_one_position_all_arrive():
    wire, founder, other = pair()
    branches = [forge(other, [payload({"kind": "future", "n": n})]) for n in range(300)]
    assert other.apply(as_delta(*branches)).taken == 300
    wire.run(40)
    assert len(entries_of(founder)) == 300
    assert_quiet(wire)


def test_entries_that_one_peer_advertises_and_withholds_come_from_another():
    wire = Wire(dials=0)
    liar, honest, victim = (wire.spawn(name) for name in ("liar", "honest", "victim"))
    write(liar, 5)
    honest.apply(liar.delta())
    wire.meddle = lambda sender, _, message: (
        None if sender == "liar" and isinstance(message, m.Entries) else message
    )
    wire.start("liar")
    wire.start("victim", "liar", "honest")
    wire.run(0.1)
    assert "Want" in wire.kinds_sent()
    wire.start("honest")
    wire.run(1)
    assert len(victim.beliefs()) == 5


def test_of_two_slow_peers_with_one_long_chain_only_one_sends_most_of_it(monkeypatch):
    monkeypatch.setattr(fetch, "PAGE_ENTRIES_MAX", 10)
    wire = Wire(dials=0)
    twin, newcomer = wire.spawn("twin"), wire.spawn("newcomer")
    write(twin, 200)
    wire.founder.sync(twin)
    wire.delay = 0.4  # Longer than a reservation lasts, so that both are asked.
    for name, *seeds in (["founder"], ["twin"], ["newcomer", "founder", "twin"]):
        wire.start(name, *seeds)
    wire.run(25)
    assert len(newcomer.beliefs()) == 200 and 200 < wire.entries_sent() < 240


def test_useless_entries_earn_a_delay_that_redialling_does_not_clear():
    wire, _, other = pair()
    other.believe("acme", "plan", "pro")
    wire.run(1)
    node = wire.nodes["founder"]
    (link,) = node.state.links
    assert node.throttled_until(link) < wire.now
    node.receive(link, frames.encode(m.Have((), (entries_of(other)[0].encode(),) * 1000)), wire.now)
    again, _ = node.accept(other._replica.key.public, wire.now)
    assert node.throttled_until(again) >= wire.now + 1


def test_endless_made_up_heads_are_bounded_and_barely_delay_others():
    wire = Wire(dials=0)
    liar, victim = wire.spawn("liar"), wire.spawn("victim")
    author = wire.founder._replica.key.public

    def lie(sender, _, message):
        if sender != "liar" or not isinstance(message, m.Have | m.Entries):
            return message
        keys = [author, *(wire.random.randbytes(32) for _ in range(m.HEADS_MAX - 1))]
        return m.Have(tuple(Head("shared", key, 10**9, wire.random.randbytes(32)) for key in keys))

    wire.meddle = lie
    for name, *seeds in (["liar"], ["founder"], ["victim", "liar", "founder"]):
        wire.start(name, *seeds)
    for step in range(12):
        liar.believe("noise", "p", step)
        wire.run(2)
    assert max(link.offer_count for link in wire.nodes["victim"].state.links.values()) == OFFERS_MAX
    write(wire.founder, 100)  # Too many to push, so the victim must ask.
    wire.run(0.6)
    assert victim.get("s99", "p")


def test_a_changed_entry_is_refused_reported_to_both_and_fetched_whole_from_another():
    wire, founder, other = pair(dials=0)
    founder.believe("acme", "plan", "professional")

    def tamper(sender, _, message):
        if sender != "founder" or not isinstance(message, m.Entries):
            return message
        changed = [raw.replace(b"professional", b"PROFESSIONAL") for raw in message.entries]
        return message._replace(entries=tuple(changed))

    wire.meddle = tamper
    wire.run(60)
    assert other.get("acme", "plan") is None
    assert other.drift()[0].error.reason == founder.drift()[0].error.reason == "altered-ops"
    assert 1 <= other.drift()[0].refused <= 10  # It backs off.
    wire.spawn("third").apply(founder.delta())
    wire.start("third", "other")
    wire.run(1)
    assert other.get("acme", "plan").value == "professional"


def without_bodies(entry):
    return replace(entry, payloads=[None] * len(entry.payloads))


def test_gaps_are_fetched_by_id_and_those_that_nobody_can_fill_cause_no_traffic():
    wire, founder, other = pair()
    author = wire.spawn("author")
    with author.batch() as batch:
        write(batch, m.BODIES_MAX + 50)
    founder.apply(as_delta(*map(without_bodies, entries_of(author))))
    wire.run(10)
    assert len(other.verify().gaps) == m.BODIES_MAX + 50
    assert_quiet(wire)
    wire.start("author", "founder")
    wire.run(15)
    assert wire.agree() and other.verify().ok


def test_a_peer_asked_for_a_body_before_it_had_the_entry_is_soon_asked_again():
    wire, founder, other = pair()
    author = wire.spawn("author")
    author.believe("acme", "plan", "pro")
    wire.run(10)
    wire.meddle = lambda _, __, message: (
        None if isinstance(message, (m.Have, m.Entries)) else message
    )
    founder.apply(as_delta(without_bodies(entries_of(author)[0])))
    wire.run(15)
    assert any(isinstance(one.message, m.WantBodies) for one in wire.sent) and founder.verify().gaps
    other.apply(author.delta())
    wire.run(15)
    assert founder.verify().ok


def test_a_peer_that_withholds_bodies_is_asked_for_them_rarely():
    wire, founder, other = pair()
    other.believe("acme", "plan", "pro")
    founder.apply(as_delta(without_bodies(entries_of(other)[0])))
    wire.meddle = lambda _, __, message: (
        message._replace(bodies=()) if isinstance(message, m.Bodies) else message
    )
    wire.run(700)
    assert sum(isinstance(one.message, m.WantBodies) for one in wire.sent) == 2


def test_an_entry_that_outgrew_the_limit_as_its_gaps_filled_still_travels():
    wire, founder, other = pair()
    bodies = [payload({"kind": "future", "pad": "x" * 250_000}) for _ in range(5)]
    entry = forge(other, bodies)
    other.apply(as_delta(without_bodies(entry)))
    assert other._replica.fill("shared", zip(entry.op_ids(), bodies, strict=True)) == 5
    wire.run(10)
    assert wire.agree() and founder.verify().ok


def test_a_rebuild_under_a_running_node_changes_nothing():
    wire, founder, _ = pair()
    write(founder, 5)
    wire.run(1)
    assert founder.rebuild().ok
    write(founder, 5, "later")
    wire.run(1)
    assert wire.agree()
    assert_quiet(wire)


def test_a_peer_that_restarts_while_its_old_link_is_half_open_reconnects_at_once():
    wire, founder, other = pair()
    wire.run(1)
    wire.start("other", "founder")
    other.believe("acme", "plan", "pro")
    wire.run(0.5)
    assert founder.get("acme", "plan") and len(wire.nodes["founder"].state.links) == 2
    wire.run(31)
    assert len(wire.nodes["founder"].state.links) == 1
    assert founder.drift()[0].connected


def test_a_page_that_is_still_arriving_is_not_asked_for_again_and_keeps_its_link():
    wire, _, other = pair()
    wire.run(1)
    node = wire.nodes["founder"]
    (link,) = node.state.open_links()
    have = m.Have((Head("shared", other._replica.key.public, 0, bytes(32)),))
    actions = node.receive(link.number, frames.encode(have), wire.now)
    for second in range(2, 100):
        actions += node.arriving(link.number, second)
    assert not link.closed
    assert sum(isinstance(one.message, m.Want) for one in actions) == 1


def test_a_silent_link_is_given_up_and_redialled():
    wire, founder, other = pair()
    wire.run(1)
    wire.start("founder")
    founder.believe("acme", "plan", "pro")
    wire.run(32)
    assert other.get("acme", "plan")


def test_two_agents_that_call_each_other_keep_one_link_and_never_call_themselves_again():
    wire = Wire()
    wire.spawn("other")
    for name in wire.memories:
        wire.start(name, "founder", "other")
    wire.run(5)
    assert [len(node.state.links) for node in wire.nodes.values()] == [1, 1]
    assert_quiet(wire)


def test_a_seed_that_is_a_load_balancer_is_tried_again_after_it_led_back_to_the_caller():
    wire = Wire()
    wire.spawn("other").believe("acme", "plan", "pro")
    wire.start("founder", "service")
    wire.start("other")
    wire.routes["service"] = "founder"
    wire.run(200)
    assert sum(isinstance(one.message, m.Hello) for one in wire.sent) < 20
    wire.routes["service"] = "other"
    wire.run(40)
    assert wire.agree()


def test_agents_learn_of_each_other_and_outlive_their_only_seed():
    wire = crowd(6)
    wire.run(2)
    del wire.nodes["founder"]
    wire.memories["a0"].believe("acme", "plan", "pro")
    wire.run(1)
    assert wire.agree()


def test_halves_that_each_found_enough_peers_meet_again_after_a_partition():
    wire = crowd(9, dials=2)
    wire.run(40)
    del wire.nodes["founder"]
    wire.reachable = lambda one, other: int(one[1:] < "4") == int(other[1:] < "4")
    wire.memories["a0"].believe("left", "p", 1)
    wire.memories["a7"].believe("right", "p", 1)
    wire.run(120)
    assert not wire.agree()
    wire.reachable = lambda one, other: True
    wire.run(70)
    assert wire.agree()


def test_a_full_seed_still_introduces_everyone():
    wire = crowd(8, callers_max=2)
    wire.memories["a0"].believe("acme", "plan", "pro")
    wire.run(60)
    assert wire.agree()


def trace():
    wire = crowd(5, seed=7, loss=0.2, jitter=0.1)
    for name, memory in wire.memories.items():
        memory.believe(name, "p", 1)
    wire.run(40)
    return b"".join(one.frame for one in wire.sent).hex()


def test_the_same_seed_sends_the_same_bytes_whatever_the_hash_order():
    code = "from tests.sync.test_protocol import trace; print(trace())"
    root = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    path = os.pathsep.join([root, *sys.path])
    environment = {**os.environ, "PYTHONHASHSEED": "12345", "PYTHONPATH": path}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True) == (
        trace() + "\n"
    )
