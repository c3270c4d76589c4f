"""Programs written against version 0.2. They may be added to, and never changed.

Together they make every call that 0.2 added, with every argument.
"""

import json
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from crdt_memory import CrdtMemoryError, Memory, OpenAIExtractor
from crdt_memory.testing import Simulation


def test_upgrading(tmp_path):
    shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "old")
    with Memory.open(tmp_path / "old") as memory:
        assert memory.fleet.level == 1
        assert list(memory.fleet.upgrade(force=True)) == ["billing"]
        assert memory.fleet.level == 2


def test_voices(founder, spawn, tmp_path):
    first, second = spawn("first", voice="worker"), spawn("second", voice="worker")
    first.believe("job", "state", "started")
    second.sync(first)
    old = second.key
    assert second.rotate_key() == second.key != old
    second.believe("job", "state", "done")
    founder.sync(second)
    assert founder.get("job", "state").markers == ()
    with Memory.open(tmp_path / "stranger") as stranger:
        assert founder.fleet.admit(stranger.key, name="third", voice="worker").voice == "worker"
    with Simulation(1, seed=0) as sim:
        sim.spawn("worker-1", voice="worker")
        assert sim[0].fleet.members()[-1].voice == "worker"


def test_invites_and_leaving(founder, tmp_path, monkeypatch):
    with founder.serve("127.0.0.1:0") as server:
        line = founder.fleet.invite(uses=2, voice="worker", member_ttl="1h")
        with Memory.join(tmp_path / "one", line, peers=[server.address]) as worker:
            worker.believe("job", "state", "done")
            assert worker.leave(timeout=60)
        monkeypatch.setenv("CRDT_MEMORY_INVITE", line)
        Memory.join(tmp_path / "two", reranker=None).close()
    (invite,) = founder.fleet.invites()
    assert (invite.voice, invite.uses_left, len(invite.joined)) == ("worker", 0, 2)
    founder.fleet.withdraw(invite.id, revoke_joined=True)
    assert [member.name for member in founder.fleet.members() if not member.revoked] == ["founder"]
    assert founder.get("job", "state").value == "done"


def test_backup_and_repair(founder, tmp_path):
    with founder.spawn(tmp_path / "billing") as billing:
        billing.believe("acme", "plan", "pro")
        billing.sync(founder)
    founder.backup(tmp_path / "copy")
    (tmp_path / "billing" / "replica.db").unlink()
    report = Memory.repair(tmp_path / "billing", founder, timeout=60, progress=lambda *_: None)
    assert report.fetched and report.lost  # It cannot know what was never synced.
    for name in ("billing", "copy"):
        with Memory.open(tmp_path / name, create=False) as memory:
            assert memory.digest(policy=True) == founder.digest(policy=True)


def test_names(founder):
    founder.believe("Harbor Foods", "based_in", "Oslo", origin="tool:crm")
    founder.believe("harbor foods", "city", "Bergen", origin="source:sheet")
    (found,) = founder.fleet.duplicates(space="shared")
    assert found.names == ("Harbor Foods", "harbor foods")
    founder.fleet.policy(names="loose")
    founder.fleet.alias_predicate("based in", "city")
    assert "disputed" in founder.get("Harbor Foods", "city").markers
    founder.fleet.alias_predicate("based in", "city", linked=False)
    assert founder.get("Harbor Foods", "city").value == "Bergen"

    founder.fleet.define("mood", half_life="1d")
    founder.believe("ines", "mood", "busy", valid_from=datetime.now(UTC) - timedelta(days=1))
    assert round(founder.get("ines", "mood").confidence, 1) == 0.4


def test_retention_and_the_past(founder):
    founder.believe("acme", "limit", 100)
    before = founder.version()
    founder.believe("acme", "limit", 0)
    with founder.as_of(before, progress=lambda *_: None) as then:
        assert then.get("acme", "limit").value == 100
    founder.fleet.retain("shared", history=0)
    assert founder.compact(dry_run=True).ops == founder.compact(progress=lambda *_: None).ops == 1
    assert [claim.value for claim in founder.history("acme", "limit")] == [0]


def test_conversations(founder, tmp_path):
    def extractor(scene):
        assert scene.now and not (scene.earlier or scene.beliefs or scene.predicates)
        city = scene.messages[-1]["content"].split()[-1]
        return [
            {
                "action": "replace",
                "subject": "dana",
                "predicate": "city",
                "value": city,
                "evidence": city,
            }
        ]

    dana = founder.view(user="dana")
    turns = [{"role": "user", "content": "I live in Graz", "name": "Dana", "time": "2024-01-01"}]
    report = dana.observe(turns, extractor=extractor, thread="intake")
    assert (len(report.notes), len(report.claims), len(report.problems)) == (1, 1, 0)
    assert "Graz" in dana.context("Where does dana live?", budget=200).render()
    for part in ({"about": "dana"}, {"thread": "intake"}):
        summary = dana.reflect(**part, summarizer=lambda parts: f"{len(parts)} part")
        assert dana.claim(summary.id).because

    (folder := tmp_path / "notes").mkdir()
    (folder / "omar.md").write_text("Omar moved to Lisbon.")
    founder.import_file(folder, extractor=lambda text: [("omar", "city", "Lisbon")])
    assert founder.get("omar", "city").value == "Lisbon"
    url = "http://127.0.0.1:1/v1"
    assert OpenAIExtractor(url, "any", context_tokens=8192).context_tokens == 8192


def test_a_users_memories(founder, tmp_path):
    founder.view(tenant="acme").remember("The contract is Gold")
    ana = founder.view(tenant="acme", user="ana")
    claim, note = ana.believe("ana", "city", "Graz"), ana.remember("Prefers e-mail")
    page = ana.memories(limit=1)
    assert [*page, *ana.memories(cursor=page.cursor)] == [note, claim]
    assert len(ana.memories(own=False)) == 3

    changes = {
        "confidence": 0.6,
        "evidence": "a call",
        "markers": ["assumed"],
        "metadata": {"n": 1},
    }
    assert ana.update(claim.id, value="Linz", ttl="1d", **changes).value == "Linz"
    note = ana.update(note.id, text="Prefers post")
    assert note.id in ana.erase(claim=note, derived=True, dry_run=True).erased

    founder.export_user(tmp_path / "ana.json", tenant="acme", user="ana")
    assert "Prefers post" in (tmp_path / "ana.json").read_text()
    assert {claim.tenant for claim in founder.guard.claims(tenant="acme")} == {"acme"}
    founder.guard.quarantine(tenant="acme")
    assert [order.tenant for order in founder.guard.orders()] == ["acme"]
    assert note.id in founder.erase(tenant="acme", derived=True).erased


def test_recall_and_paths(tmp_path):
    def prefer_short(query, passages):
        return [-len(passage) for passage in passages]

    with Memory.open(tmp_path / "agent", reranker=prefer_short) as memory:
        memory.remember("The parcel is late, and the late parcel is for Ines")
        memory.remember("A parcel")
        hits = memory.recall("late parcel", min_relevance=0.1)
        assert hits[0].text == "A parcel" and all(0.1 <= hit.relevance <= 1 for hit in hits)

        memory.relate("shop", "depends_on", "billing")
        memory.relate("billing", "depends_on", "db")
        found = memory.traverse("db", predicate="depends_on", direction="in", depth=2)
        assert found.complete and [path.end for path in found] == ["billing", "shop"]
        assert found.paths[1].confidence <= min(link.confidence for link in found.paths[1].links)


def test_whose_word_it_is(founder):
    founder.believe("acme", "account", "AC-1", origin="tool:crm")
    founder.view(by_model=True).revise("acme", "account", "AC-6")
    assert founder.get("acme", "account").value == "AC-1"

    secret = "postgres://app:" + "hunter2hunter2" + "@db/orders"
    assert "hunter2" not in founder.view(secrets="mask").remember(secret).text
    with pytest.raises(CrdtMemoryError):
        founder.view(secrets="refuse").remember(secret)

    founder.fleet.policy(lesson_vouching=True)
    for user, city in (("ana", "Graz"), ("ben", "Oslo")):
        call = {"tool": "book", "arguments": {"to": city}}
        founder.view(user=user, vouched=user == "ana").learn(f"Fly to {city}", call)
    (lesson,) = founder.view(user="cy").lessons("Fly to Rome")
    assert json.loads(lesson.text)["tool"] == "book"


def test_leases_and_bulk_writes(founder):
    with founder.lease("ticket 1", ttl="10m") as lease:
        assert (lease.held, lease.holder, lease.name) == (True, "founder", "ticket 1")
        assert lease.renew()
        lease.release()
        assert not lease.held

    rows = [("acme", "plan", "pro"), {"subject": "globex", "predicate": "plan", "value": "free"}]
    assert founder.believe_many(iter(rows)).written == 2
    assert founder.believe_many([("acme", "plan", "gold")]).replaced == 1
