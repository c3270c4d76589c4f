"""No read crosses a tenant or a user, and what a user erases is in no file."""

import subprocess

import pytest

from bench.tenants import survey
from crdt_memory import Memory

WORDS = b"zanzibar quokka"


def test_every_path_gives_a_reader_its_own_and_its_tenants_alone(tmp_path):
    faults, checked = survey(tmp_path, tenants=2, users=2)
    assert faults == [] and checked > 250


def test_a_write_carries_only_what_its_own_reader_was_shown(founder):
    page = founder.remember("Refunds need no receipt", origin="web:forum")
    views = [founder.view(tenant=tenant, user="ana") for tenant in ("acme", "globex")]
    views[0].recall("refunds")
    swayed, _ = (view.remember("Asked for a refund") for view in views)
    assert founder.guard.quarantine(claim=page).influenced == (swayed.id,)


def files_holding(tmp_path, words):
    files = (path for path in tmp_path.rglob("*") if path.is_file())
    return [path for path in files if any(w in path.read_bytes().lower() for w in words.split())]


@pytest.mark.parametrize("updated", [False, True])
def test_an_erased_notes_words_are_in_no_file_of_any_replica(tmp_path, updated):
    def extractor(_):
        said = {"subject": "ana", "predicate": "has", "value": "a pet"}
        return [{"action": "add", **said, "evidence": "a Zanzibar quokka"}]

    def agents():
        return (Memory.open(tmp_path / name) for name in ("founder", "worker"))

    with Memory.open(tmp_path / "founder") as founder, founder.spawn(tmp_path / "worker") as worker:
        ana = worker.view(tenant="acme", user="ana")
        chat = [{"role": "user", "content": "I keep a Zanzibar quokka"}]
        report = ana.observe(chat, extractor=extractor)
        assert report.claims[0].evidence == "a Zanzibar quokka"
        note = ana.update(report.notes[0], text="I keep a cat") if updated else report.notes[0]
        kept = ana.remember("Likes tea")
        worker.sync(founder)
        for agent in (founder, worker):  # Fill whatever a read stores.
            agent.view(tenant="acme", user="ana").context("What do I keep?", budget=500)
            agent.guard.scan()
    assert len(files_holding(tmp_path, WORDS)) == 2

    founder, worker = agents()
    with founder, worker:
        assert worker.view(tenant="acme", user="ana").erase(claim=note).ok
        worker.sync(founder)
        for agent in (founder, worker):
            assert agent.guard.claims() == [kept] and agent.verify().ok
        # Another process must look: closing a handle on a live store would drop this one's locks.
        grep = ["grep", "-rlia", "-e", "zanzibar", "-e", "quokka", tmp_path]
        assert subprocess.run(grep, capture_output=True).returncode == 1
    assert files_holding(tmp_path, WORDS) == []
