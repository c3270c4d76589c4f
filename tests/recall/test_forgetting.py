"""Archiving, restoring and pruning."""

import pytest

from crdt_memory import Denied, Memory, NotFound
from crdt_memory._recall.usage import Usage
from tests.forge import set_clock


def test_an_archive_leaves_recall_on_every_replica_until_restored(founder, spawn, merge):
    other = spawn("other")
    both = [founder.remember("acme called", about="acme"), founder.believe("acme", "plan", "pro")]
    founder.archive(both)
    merge(founder, other)
    assert not other.recall("acme") and not other.brief("acme")
    assert other.get("acme", "plan").value == "pro"
    other.restore([claim.id for claim in both])
    merge(founder, other)
    assert len(founder.recall("acme")) == 2
    founder.archive(founder.recall("called")[0])
    assert len(founder.recall("acme")) == 1


def test_one_unknown_id_archives_nothing(founder):
    note = founder.remember("acme called")
    with pytest.raises(NotFound):
        founder.archive([note, "0" * 64])
    assert founder.recall("acme")


def test_a_user_cannot_archive_what_is_trusted_or_anothers(founder):
    dana = founder.view(user="dana")
    with pytest.raises(Denied):
        dana.archive(founder.remember("A shared note"))
    with pytest.raises(NotFound):
        founder.view(user="mallory").archive(dana.remember("Dana's note"))


def test_prune_keeps_the_recent_the_informative_and_the_used(founder):
    def note(text, when="2020-01-01"):
        return founder.remember(text, occurred_at=when).id

    dull = {note(f"ok thanks {word}") for word in ("then", "again", "bye")}
    note("Ines moved the Lisbon warehouse lease to March")
    note("ok thanks now", when=None)
    note("ok thanks used")
    founder.recall("used")
    founder.close()
    with Memory.open(founder.path) as memory:
        before = memory.digest()
        planned = memory.prune(keep=0.5, dry_run=True)
        assert set(planned.archived) == dull and memory.digest() == before
        report = memory.prune(keep=3)
        assert (report.archived, report.kept) == (planned.archived, 3)
        assert memory.prune(keep=3).archived == ()
        assert len(memory.recall("thanks")) == 2
        memory.restore(report.archived)
        assert len(memory.recall("thanks")) == 5


def test_prune_spares_constraints_procedures_and_other_scopes(founder):
    founder.remember("rule", markers=["constraint"])
    founder.remember("steps", layer="procedural")
    posing = founder.remember("posing as a rule", markers=["constraint"], origin="web:x")
    dana = founder.view(user="dana")
    own = dana.remember("mine")
    report = founder.prune(keep=0)
    assert (report.archived, report.kept, report.protected) == ((posing.id,), 2, 2)
    assert dana.prune(keep=0).archived == (own.id,)


def test_saving_usage_never_makes_a_read_wait_for_a_writer(founder):
    note = founder.remember("acme called")
    founder.recall("acme")
    set_clock(founder, "2100-01-01")
    with Memory.open(founder.path) as other, other._replica.db.write():
        assert founder.recall("acme")[0].id == note.id
    assert [count for count, _ in founder._replica.service(Usage).read().values()] == [2]


def test_a_read_never_writes_to_the_log(founder):
    founder.remember("acme called", about="acme")
    before = founder.version()
    assert founder.recall("acme") and founder.brief("acme")
    assert founder.resume(founder.handoff("founder", about="acme")).context
    assert founder.version() == before
