"""`as_of`: what this replica held then, or else an error that says why it cannot tell."""

import shutil
from datetime import UTC, datetime, timedelta

import pytest
import trio

from crdt_memory import Denied, Invalid, Memory, NotFound
from tests.cli.terminal import run
from tests.forge import as_delta, entries_of, files_holding, set_clock
from tests.surface.test_format_1 import KEPT


def now():
    return datetime.now(UTC)


def marks(memory):
    """This moment, in both ways of naming it."""
    return memory.version(), now()


def values(memory, points, subject="acme", predicate="limit"):
    found = set()
    for point in points:
        with memory.as_of(point) as past:
            belief = past.get(subject, predicate)
            found.add(belief and belief.value)
    (value,) = found
    return value


def test_an_agent_acted_on_100_whatever_arrives_or_is_quarantined_later(founder, spawn, merge):
    agent, late = spawn("agent"), spawn("late")
    late.believe("acme", "limit", 0, origin="tool:ledger")
    source = founder.believe("acme", "limit", 100, origin="tool:crm")
    merge(founder, agent)
    assert agent.get("acme", "limit").value == 100
    action = agent.remember("Approved an order of 90")
    points = (*marks(agent), action.written_at)

    founder.guard.quarantine(origin="tool:crm")
    merge(founder, late, agent)
    assert agent.get("acme", "limit").value == 0
    assert agent.get("acme", "limit", known_at=action.written_at).value == 0
    assert values(agent, points) == 100
    assert agent.rebuild()
    assert values(agent, points) == 100
    with agent.as_of(action.written_at) as past:
        assert past.explain(action).evidence[0].shown == (source,)
        assert past.guard.orders() == []


def test_every_kind_of_read_answers_as_it_did(founder, spawn, merge):
    other = spawn("other")
    unwritten = other.version()
    other.relate("acme", "owner", "ines")
    other.board("plan").append("first")
    for user in ("ana", "ben"):
        other.view(user=user).learn("refund the order", "open a refund ticket")
    founder.remember("acme wants a refund", about="acme")
    merge(founder, other)

    def answers(memory):
        return [
            *(memory.beliefs(), memory.board("plan").text, memory.lessons("refund the order")),
            *([hit.text for hit in memory.recall("acme refund")], memory.traverse("acme")),
            *(memory.digest(policy=True), memory.version(), list(memory.memories())),
            [member.revoked for member in memory.fleet.members()],
        ]

    then, points = answers(founder), marks(founder)
    founder.remember("acme got its refund")
    founder.fleet.revoke("other", after=unwritten)
    assert answers(founder) != then
    for point in points:
        with founder.as_of(point) as past:
            assert answers(past) == then


def test_its_clock_stands_still(founder):
    set_clock(founder, start := now())
    founder.believe("acme", "limit", 100, ttl="1h")
    set_clock(founder, start + timedelta(days=1))
    assert values(founder, [start + timedelta(minutes=59)]) == 100
    assert values(founder, [start + timedelta(minutes=61)]) is None


def test_views_keep_scope(founder):
    founder.view(user="dana").believe("dana", "prefers", "e-mail")
    with founder.as_of(now()) as past:
        assert past.view(user="dana").get("dana", "prefers").value == "e-mail"
        assert past.get("dana", "prefers") is past.view(user="eli").get("dana", "prefers") is None
        assert not past.view(user="eli").recall("dana prefers")


def test_a_version_says_so_if_it_cannot_place_the_private_space(founder):
    founder.view(space="private").believe("me", "mood", "calm")
    founder.believe("a", "b", 1)
    version = founder.version()
    with founder.as_of(version) as past:
        assert past.view(space="private").get("me", "mood").value == "calm"
    founder.view(space="private").believe("me", "mood", "tense")
    with founder.as_of(version) as past, pytest.raises(NotFound, match="private space"):
        past.view(space="private")


def in_batch(memory):
    with memory.batch() as batch:
        batch.believe("a", "b", 2)
        pytest.fail("The batch took a write.")


WRITES = {
    "believe": lambda past, _: past.believe("a", "b", 2),
    "a user's note": lambda past, _: past.view(user="dana").remember("x"),
    "batch": lambda past, _: in_batch(past),
    "believe_many": lambda past, _: past.believe_many([("a", "b", 2)]),
    "board": lambda past, _: past.board("plan").append("x"),
    "lease": lambda past, _: past.lease("job", ttl=5),
    "observe": lambda past, _: past.observe([{"role": "user", "content": "hi"}]),
    "reconcile": lambda past, _: past.reconcile("source:crm", [("a", "b", 3)]),
    "erase": lambda past, _: past.erase(subject="a"),
    "define": lambda past, _: past.fleet.define("b", many=True),
    "invite": lambda past, _: past.fleet.invite(address="127.0.0.1:1"),
    "quarantine": lambda past, _: past.guard.quarantine(user="dana"),
    "compact": lambda past, _: past.compact(),
    "rebuild": lambda past, _: past.rebuild(),
    "apply": lambda past, other: past.apply(other.delta()),
    "sync": lambda past, other: past.sync(other),
    "being synced with": lambda past, other: other.sync(past),
    "serve": lambda past, _: past.serve(),
    "spawn": lambda past, other: past.spawn(other.path.with_name("new")),
    "backup": lambda past, other: past.backup(other.path.with_name("new")),
    "leave": lambda past, _: past.leave(),
    "rotate_key": lambda past, _: past.rotate_key(),
}


def test_every_write_is_refused(founder, spawn):
    other = spawn("other")
    founder.believe("a", "b", 1)
    other.believe("c", "d", 1)
    before = founder.version(), other.version()
    with founder.as_of(now()) as past:
        for name, write in WRITES.items():
            with pytest.raises(Denied, match="from `as_of`, and can only be read"):
                write(past, other)
                pytest.fail(name)
        assert (past.version(), other.version()) == before
    assert founder.version() == before[0]
    assert not other.path.with_name("new").exists()


def test_a_body_that_came_late_was_not_held_before(founder, spawn):
    other = spawn("other")
    other.believe("acme", "limit", 100)
    (entry,) = entries_of(other)
    founder.apply(as_delta(entry.stripped()))
    without = marks(founder)
    founder.apply(as_delta(entry))
    with_it = marks(founder)
    founder.rebuild()
    assert (values(founder, without), values(founder, with_it)) == (None, 100)


def test_vectors_are_not_made_again(tmp_path):
    pytest.importorskip("numpy")
    asked = []

    def embedder(texts):
        asked.extend(texts)
        return [[1.0, len(text)] for text in texts]

    with Memory.open(tmp_path / "a", embedder=embedder) as memory:
        for n in range(20):
            memory.remember(f"note {n}")
        memory.recall("note")
        asked.clear()
        with memory.as_of(now()) as past:
            assert past.recall("note")
    assert 0 < len(asked) < 10


# What has since been erased


def test_erased_words_are_gone_from_the_past_and_from_the_disk(founder, tmp_path, caplog):
    founder.view(user="dana").remember("allergic to zanzibarnuts")
    points = marks(founder)
    with founder.as_of(points[0]) as opened_before:
        assert opened_before.view(user="dana").recall("zanzibarnuts")
        founder.erase(user="dana")
        assert files_holding(tmp_path, "zanzibarnuts") == []
    assert not caplog.text
    for point in points:
        with founder.as_of(point) as past:
            assert not past.view(user="dana").recall("zanzibarnuts")
    assert "one has since been erased" in caplog.text


def test_an_erased_claim_had_replaced_only_what_it_had_replaced_by_then(founder):
    founder.believe("acme", "limit", 1)
    founder.believe("acme", "plan", "free")
    first = founder.believe("acme", "limit", 2)
    points = marks(founder)
    founder.erase(claim=[first, founder.believe("acme", "plan", "pro")])
    founder.rebuild()
    assert values(founder, points) is None
    assert values(founder, points, predicate="plan") == "free"


def test_poison_that_was_quarantined_and_erased_does_not_rewrite_the_past(founder):
    founder.believe("acme", "limit", 100)
    poison = founder.believe("acme", "limit", 10**6)
    founder.believe("acme", "risk", "none", because=[poison])
    poisoned = marks(founder)
    founder.guard.quarantine(claim=poison)
    cured = marks(founder)
    founder.erase(claim=poison)
    assert (values(founder, poisoned), values(founder, cured)) == (None, 100)
    assert values(founder, poisoned, predicate="risk") == "none"
    assert values(founder, cured, predicate="risk") is None


def test_what_an_erased_edit_had_deleted_stays_deleted(founder):
    founder.board("plan").append("ship on Monday")
    edit = founder.board("plan").replace("Monday", "Friday")
    moment = now()
    founder.erase(claim=edit)
    with founder.as_of(moment) as past:
        assert past.board("plan").text == "ship on "


# What it cannot tell


def test_bad_points(founder, tmp_path):
    for bad in (None, 5, "yesterday", b"junk", now() + timedelta(hours=1)):
        with pytest.raises(Invalid, match="hint:"):
            founder.as_of(bad)
    with pytest.raises(NotFound, match="younger"):
        founder.as_of("2001-01-01")
    with Memory.open(tmp_path / "far") as far, pytest.raises(Invalid, match="another fleet"):
        founder.as_of(far.version())


def test_a_peers_version_is_refused_unless_this_replica_had_it_too(founder, spawn, merge):
    other = spawn("other")
    other.believe("a", "b", 1)
    passed_through = other.version()
    other.believe("a", "b", 2)
    merge(founder, other)
    both_had = other.version()
    founder.believe("c", "d", 1)
    other.believe("a", "b", 3)
    in_another_order = other.version()
    merge(founder, other)
    other.believe("a", "b", 4)
    for version in (passed_through, in_another_order, other.version()):
        with pytest.raises(NotFound, match="never had that version"):
            founder.as_of(version)
    assert values(founder, [both_had], "a", "b") == 2


def test_a_clock_that_was_set_back_names_no_one_moment(founder):
    start = now()
    set_clock(founder, start + timedelta(hours=2))
    founder.believe("acme", "limit", 1)
    version = founder.version()
    set_clock(founder, start + timedelta(hours=1))
    founder.believe("acme", "limit", 2)
    set_clock(founder, start + timedelta(hours=4))
    with pytest.raises(NotFound, match="set back"):
        founder.as_of(start + timedelta(minutes=90))
    assert values(founder, [version]) == 1
    assert values(founder, [start + timedelta(hours=3)]) == 2


def test_a_store_from_0_1_knows_only_what_came_after_its_migration(tmp_path):
    shutil.copytree(KEPT, tmp_path / "old")
    before = now()
    with Memory.open(tmp_path / "old") as memory:
        points = marks(memory)
        memory.believe("desk", "limit", 300)
        with pytest.raises(NotFound, match=r"0\.1 did not record"):
            memory.as_of(before)
        assert values(memory, points, "desk") == 200


def test_a_repaired_store_knows_only_what_came_after(founder):
    founder.believe("acme", "limit", 1)
    before = marks(founder)
    founder.believe("acme", "limit", 2)
    founder.close()
    Memory.repair(founder.path)
    with Memory.open(founder.path) as memory:
        for point in before:
            with pytest.raises(NotFound, match="was damaged"):
                memory.as_of(point)
        assert values(memory, marks(memory)) == 2


@pytest.mark.parametrize("copied_by", ["backup", "cp"])
def test_a_restored_store_does_not_answer_for_the_time_that_it_lost(
    founder, spawn, merge, tmp_path, copied_by
):
    agent = spawn("agent")
    agent.believe("acme", "limit", 1)
    kept = agent.version(), agent.history("acme", "limit")[0].written_at
    if copied_by == "backup":
        agent.backup(tmp_path / "copy")
    else:
        agent.close()
        shutil.copytree(agent.path, tmp_path / "copy")
    with Memory.open(agent.path) as agent:
        founder.believe("acme", "plan", "pro")
        merge(founder, agent)
        lost = now()
        if copied_by == "cp":  # Then only its own writes, coming back, can show the loss.
            agent.believe("acme", "limit", 2)
            merge(founder, agent)
    with Memory.open(tmp_path / "copy") as restored:
        merge(founder, restored)
        with pytest.raises(NotFound, match="from a backup"):
            restored.as_of(lost)
        assert values(restored, kept) == 1
        assert values(restored, marks(restored), predicate="plan") == "pro"


# The other fronts


def test_it_can_be_awaited(founder):
    founder.believe("acme", "limit", 100)
    moment = now()
    founder.believe("acme", "limit", 0)
    with trio.run(founder.aio.as_of, moment) as past:
        assert trio.run(past.aio.get, "acme", "limit").value == 100


def test_the_command_line_takes_a_time_or_a_version(founder, tmp_path):
    def command(words, *more, **options):
        return run(words, "--dir", founder.path, *more, **options)

    founder.believe("acme", "limit", 100)
    (file := tmp_path / "then.version").write_text(command("version").out)
    moment = now().isoformat()
    founder.believe("acme", "limit", 7)
    for point in (file, moment):
        assert command("get acme limit --json", "--as-of", point).json["value"] == 100
    for words in ("recall acme", "explain acme limit", "beliefs", "graph"):
        assert "100" in command(words, "--as-of", moment).out
    assert "is neither" in command("get acme limit --as-of noon", status=1).err
    command("believe a b 1 --as-of", moment, status=2)
