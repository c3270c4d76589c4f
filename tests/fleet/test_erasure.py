"""Erasure destroys bytes everywhere, and leaves every chain whole."""

import pytest

from crdt_memory import Denied, Invalid, Memory, NotFound
from tests.forge import as_delta, entries_of, files_holding, forge, payload


def test_the_word_is_in_no_file_of_any_replica_offline_ones_too(founder, spawn, merge, tmp_path):
    note = founder.remember("The password is zebrafish")
    online, offline = spawn("online"), spawn("offline")
    assert online.recall("zebrafish") and len(files_holding(tmp_path, "zebrafish")) >= 3
    report = founder.erase(claim=note)
    assert (report.ok, report.erased, report.unconfirmed) == (
        True,
        (note.id,),
        ("offline", "online"),
    )
    merge(founder, online)
    assert files_holding(offline.path, "zebrafish")
    online.apply(offline.delta())  # The body comes back from a replica that has not heard.
    merge(online, offline)
    late = spawn("late")
    assert files_holding(tmp_path, "zebrafish") == []
    for agent in (founder, online, offline, late):
        assert agent.verify() and agent.rebuild() and agent.digest() == founder.digest()


@pytest.mark.parametrize("role", ["admin", "writer"])
def test_a_body_that_is_waiting_for_its_parent_is_erased_too(spawn, merge, role):
    writer = spawn("writer", voice="desk")
    eraser, slow = (
        spawn("eraser", role=role, voice="desk" if role == "writer" else None),
        spawn("slow"),
    )
    writer.remember("first")
    note = writer.remember("zebrafish")
    merge(eraser, writer)
    eraser.erase(claim=note)
    assert slow.apply(as_delta(entries_of(writer)[-1])).pending == 1
    assert slow.apply(as_delta(entries_of(eraser)[-1])).taken == 1
    assert files_holding(slow.path, "zebrafish") == []


def test_another_processes_reader_delays_scrubbing_and_that_is_reported(founder):
    note = founder.remember("zebrafish")
    with Memory.open(founder.path) as other, other._replica.db.read():
        other._replica.db.rows("SELECT 1 FROM ops")
        assert not founder.erase(claim=note).scrubbed
    founder.believe("acme", "plan", "pro")
    assert files_holding(founder.path, "zebrafish") == []


def test_what_an_erased_claim_replaced_stays_dead(founder, spawn, merge):
    founder.believe("acme", "plan", "pro")
    billing = spawn("billing")
    billing.erase(claim=billing.revise("acme", "plan", "free"))
    merge(founder, billing)
    assert founder.get("acme", "plan") is None
    assert [claim.status for claim in founder.history("acme", "plan")] == ["replaced"]


def test_erasing_a_user_is_literal_and_reaches_writes_the_eraser_never_saw(
    founder, spawn, merge, tmp_path
):
    billing = spawn("billing")
    founder.view(user="*").remember("quagga")
    founder.view(user="dana").remember("stays")
    billing.view(user="*").remember("quagga again")
    billing.view(user="*", space="private").remember("quagga in private")
    assert len(founder.erase(user="*").erased) == 1
    merge(founder, billing)
    assert files_holding(tmp_path, "quagga") == []
    assert founder.view(user="dana").recall("stays")
    billing.view(user="*").remember("back again")
    founder.fleet.trust("web:example.org", "trusted")
    merge(founder, billing)
    assert founder.view(user="*").recall("back again")


def test_a_dry_run_lists_what_would_go_and_what_still_mentions_it(founder):
    about = {
        founder.believe("Ines", "city", "Lyon").id,
        founder.view(user="dana").remember("She moved", about=["Ines"]).id,
    }
    mention = founder.remember("Lunch with ines on Friday")
    founder.remember("Lunch alone")
    report = founder.erase(subject="Ines", dry_run=True)
    assert (set(report.erased), report.mentions) == (about, (mention,))
    assert founder.get("Ines", "city")
    founder.erase(subject="Ines")
    assert founder.get("Ines", "city") is None


def test_only_the_author_or_an_admin_can_erase(founder, spawn):
    claim = founder.believe("acme", "plan", "pro")
    billing = spawn("billing")
    with pytest.raises(Denied, match="admin"):
        billing.erase(claim=claim)
    forged = payload({"kind": "erase", "targets": [bytes.fromhex(claim.id)]}, b"\1")
    assert founder.apply(as_delta(forge(billing, [forged]))).taken == 1
    assert founder.get("acme", "plan").value == "pro"
    with pytest.raises(Invalid, match="exactly one"):
        founder.erase()


def test_a_void_erasure_leaves_a_gap_that_a_peer_fills(founder, spawn, merge):
    claim = founder.believe("acme", "plan", "pro")
    thief, witness = spawn("thief", role="admin"), spawn("witness")
    thief.erase(claim=claim)
    witness.apply(thief.delta())
    founder.fleet.revoke("thief")
    witness.apply(founder.delta(spaces=[]))
    assert witness.verify().gaps == (claim.id,)
    merge(founder, witness)
    assert witness.verify() and witness.get("acme", "plan").value == "pro"


def test_a_later_dry_run_names_who_lacks_the_erasure_and_nobody_else(founder, spawn):
    near, _ = spawn("near"), spawn("far")
    founder.view(user="dana").remember("Likes tea")
    assert founder.erase(user="tom", dry_run=True).unconfirmed == ()
    assert founder.erase(subject="tom", dry_run=True).unconfirmed == ()
    assert founder.erase(user="dana").unconfirmed == ("far", "near")
    near.sync(founder)
    founder.believe("acme", "plan", "pro")
    founder.rebuild()
    assert founder.erase(user="dana", dry_run=True).unconfirmed == ("far",)
    assert founder.erase(user="tom", dry_run=True).unconfirmed == ()


@pytest.mark.parametrize("what", [{"user": "dana"}, {"tenant": "acme"}, {"subject": "dana"}])
def test_who_lacks_an_erasure_is_still_named_after_a_key_rotation(founder, spawn, what):
    founder.view(tenant="acme", user="dana").believe("dana", "likes", "tea")
    worker = spawn("worker")
    founder.erase(**what)
    founder.rotate_key()
    assert founder.erase(**what, dry_run=True).unconfirmed == ("worker",)
    worker.sync(founder)
    assert founder.erase(**what, dry_run=True).unconfirmed == ()


@pytest.mark.parametrize("party", [{"user": "dana"}, {"tenant": "acme"}])
def test_another_admin_names_who_lacks_a_partys_erasure(founder, spawn, party):
    founder.view(tenant="acme", user="dana").remember("Likes tea")
    _, admin = spawn("worker"), spawn("admin", role="admin")
    founder.erase(**party)
    admin.sync(founder)
    for asked in (party, {"tenant": "acme", "user": "dana"}):
        assert admin.erase(**asked, dry_run=True).unconfirmed == ("worker",)
    assert admin.erase(tenant="other", user="tom", dry_run=True).unconfirmed == ()


def test_mentions_are_found_under_every_alias_of_a_subject(founder):
    founder.believe("dsmith", "phone", "555")
    for alias in ("dsmith", "patient 7"):
        founder.fleet.alias("Dana Smith", alias)
    left = [
        founder.relate("clinic", "treats", "patient 7"),
        *map(founder.remember, ["dsmith has diabetes", "Patient 7 rang", "Dana Smith paid"]),
    ]
    founder.remember("The clinic is shut")
    report = founder.erase(subject="Dana Smith")
    assert [claim.id for claim in report.mentions] == [claim.id for claim in left]


def test_mentions_are_found_under_loose_spellings_of_a_subject(founder):
    founder.fleet.policy(names="loose")
    left = [founder.relate("clinic", "treats", "dana__smith"), founder.remember("Ask dana-smith")]
    report = founder.erase(subject="Dana Smith")
    assert [claim.id for claim in report.mentions] == [claim.id for claim in left]


def test_mentions_are_whole_words_and_can_be_erased_together(founder):
    founder.believe("order-77", "customer", "acme")
    texts = ["A customer, Tom, rang", "tom@example.org wrote", "客户tom要退款"]
    notes = [founder.remember(text) for text in texts]
    report = founder.erase(user="tom")
    assert list(report.mentions) == notes
    assert founder.erase(claim=report.mentions).erased == tuple(note.id for note in notes)
    assert [hit.text for hit in founder.recall("")] == ["order-77 customer = acme"]


def test_one_unknown_id_erases_none_of_several(founder):
    note = founder.remember("Likes tea")
    with pytest.raises(NotFound):
        founder.erase(claim=[note, "0" * 64])
    assert founder.claim(note) == note


def test_a_users_export_has_what_is_theirs_only_by_its_premise(founder, spawn, merge, tmp_path):
    unsynced = spawn("unsynced")
    premise = founder.view(user="dana").remember("Has diabetes")
    derived = unsynced.believe("dana", "diet", "diabetic", because=[premise.id])
    merge(founder, unsynced)
    assert founder.export_user(tmp_path / "dana.json", user="dana").count == 2
    assert founder.erase(user="dana").erased == (premise.id, derived.id)
