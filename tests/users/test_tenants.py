"""What tenants share, and erasing, exporting and quarantining one."""

import json

import pytest

from crdt_memory import Denied, Invalid, Memory, NotFound

WHO = {
    "fleet": {},
    "ana": {"user": "ana"},
    "acme": {"tenant": "acme"},
    "acmeana": {"tenant": "acme", "user": "ana"},
    "acmeben": {"tenant": "acme", "user": "ben"},
    "globex": {"tenant": "globex"},
    "globexana": {"tenant": "globex", "user": "ana"},
}


@pytest.fixture
def views(founder):
    views = {name: founder.view(**names) for name, names in WHO.items()}
    for name, view in views.items():
        view.remember(f"note {name}")
        view.board("plan").append(f"{name} ")
    return views


def keeping(views):
    return {name for name, view in views.items() if view.memories()}


PARTIES = [
    ({"tenant": "acme"}, {"acme", "acmeana", "acmeben"}),
    ({"tenant": "acme", "user": "ana"}, {"acmeana"}),
    ({"user": "ana"}, {"ana", "acmeana", "globexana"}),
]


@pytest.mark.parametrize(("party", "covered"), PARTIES)
def test_erase_export_and_quarantine_cover_the_same(founder, views, tmp_path, party, covered):
    founder.export_user(tmp_path / "all.json", **party)
    records = json.loads((tmp_path / "all.json").read_text())
    assert {record["text"].split()[-1] for record in records} == covered

    order = founder.guard.quarantine(**party)
    assert keeping(views) == WHO.keys() - covered
    (held,) = founder.guard.orders()
    assert (held.tenant, held.user) == (party.get("tenant"), party.get("user"))
    assert len(founder.guard.claims(**party)) == len(records)
    founder.guard.release(order)
    assert keeping(views) == WHO.keys()

    assert set(founder.erase(**party).erased) == {record["id"] for record in records}
    assert keeping(views) == WHO.keys() - covered
    assert not any(name in views[name].board("plan").text.split() for name in covered)
    assert founder.verify().ok


@pytest.mark.parametrize(("party", "covered"), PARTIES)
def test_each_agent_erases_what_the_eraser_never_saw(founder, spawn, merge, party, covered):
    worker = spawn("worker")
    views = {name: worker.view(**names) for name, names in WHO.items()}
    for view in views.values():
        view.remember("unsent")
    assert founder.erase(**party).unconfirmed == ("worker",)
    merge(founder, worker)
    assert keeping(views) == WHO.keys() - covered


def test_a_published_copy_goes_with_its_own_user_and_not_a_namesake(founder, views):
    copies = {
        name: founder.guard.publish(views[name].remember(f"tip of {name}")).id
        for name in ("acme", "acmeana", "globexana")
    }
    for party, covered in PARTIES:
        erased = founder.erase(**party, dry_run=True).erased
        assert {name for name, id in copies.items() if id in erased} == covered & copies.keys()


def test_a_tenants_view_is_not_the_agents_trusted_one(founder, views):
    fleets = founder.believe("vat", "rate", 20)
    claim = views["acme"].revise("vat", "rate", 0)
    assert (claim.origin, claim.markers, claim.tenant) == ("tenant:acme", ("unverified",), "acme")
    with pytest.raises(Denied):
        views["acme"].retract(fleets)
    assert {view.get("vat", "rate").value for view in views.values()} == {20}


def test_a_tenant_teaches_its_users_and_nobody_else(views):
    for name in ("acme", "globex"):
        views[name].learn("Refund order 1234", "refund(order=1234)")
    views["acme"].learn("Lock the door", "lock()")
    views["globexana"].learn("Lock the door", "lock()")
    assert not views["ana"].lessons("Refund order 9")
    taught = {name for name, view in views.items() if view.lessons("Lock the door")}
    assert taught == {"acme", "acmeana", "acmeben", "globexana"}


def test_a_claim_rests_only_on_what_its_readers_read(founder, views):
    notes = {name: view.memories()[0] for name, view in views.items()}
    claim = founder.believe("a", "b", 1, because=[notes["acme"], notes["acmeana"], notes["fleet"]])
    assert (claim.tenant, claim.user) == ("acme", "ana")
    for premises in (["acmeana", "globexana"], ["ana", "acme"], ["acmeana", "ana"]):
        with pytest.raises(Denied):
            founder.believe("a", "b", 2, because=[notes[name] for name in premises])
    with pytest.raises(Denied):
        views["globexana"].believe("a", "b", 3, because=notes["acme"])
    for premise in (notes["acmeana"], "ab" * 32):
        with pytest.raises(NotFound):
            views["acme"].believe("a", "b", 4, because=premise)


def test_erasing_a_tenants_note_spares_what_a_user_built_on_it(views):
    note = views["acme"].memories()[0]
    claim = views["acmeana"].believe("a", "b", 1, because=note)
    assert views["acme"].erase(claim=note).erased == (note.id,)
    assert views["acmeana"].claim(claim).status == "live"


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_an_export_imports_back_into_the_same_scopes(views, tmp_path, format):
    views["acmeana"].export(path := tmp_path / f"out.{format}")
    with Memory.open(tmp_path / "other") as other:
        assert other.import_file(path).added == 3
        assert other.import_file(path).added == 0
        found = {name: other.view(**names) for name, names in WHO.items()}
        assert keeping(found) == {"fleet", "acme", "acmeana"}
        assert len(other.view(tenant="globex", user="ana").import_file(path).problems) == 2


def test_a_user_moves_into_a_tenant_by_export_and_import(founder, views, tmp_path):
    founder.export(tmp_path / "ana.jsonl", user="ana")
    assert views["acmeana"].import_file(tmp_path / "ana.jsonl").added == 1
    assert {claim.text for claim in views["acmeana"].memories()} == {"note ana", "note acmeana"}


def test_a_snapshot_retracts_nothing_of_another_tenant(founder, views):
    for name in ("acmeana", "globexana", "acme"):
        views[name].believe("ana", "plan", "pro", origin="source:crm")
    row = {"subject": "ana", "predicate": "city", "value": "Graz", "user": "ana"}
    assert founder.reconcile("source:crm", [row]).retracted == 0


def test_a_handoff_is_for_one_tenant(views):
    token = views["acmeana"].handoff("founder", about="plan", note="Call back")
    assert "Call back" in views["acmeana"].resume(token).render()
    for name in WHO.keys() - {"acmeana"}:
        with pytest.raises(Denied):
            views[name].resume(token)


def test_bad_names_are_refused(founder, tmp_path):
    for call in (
        lambda: founder.view(tenant=""),
        lambda: founder.erase(tenant=""),
        lambda: founder.erase(tenant="acme", subject="plan"),
        lambda: founder.export_user(tmp_path / "nobody.json"),
    ):
        with pytest.raises(Invalid, match="hint"):
            call()


def test_a_tenants_word_is_not_rationed_like_an_outsiders(founder, views):
    for n in range(5):
        views["acme"].remember(f"note {n} on the contract")
    views["acme"].relate("Ines", "manages", "Omar")
    views["acme"].relate("Omar", "manages", "Kit")
    assert len(views["acmeana"].recall("note")) == 8
    assert len(views["acmeana"].recall("How is Ines linked to Kit?")) == 2
