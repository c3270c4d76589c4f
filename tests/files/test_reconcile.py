"""Reconciling makes one origin match a snapshot, and touches nothing else."""

from datetime import UTC, datetime

import pytest

from crdt_memory import Denied, Invalid


def values(view):
    return {(belief.subject, belief.predicate): sorted(belief.values) for belief in view.beliefs()}


def counts(report):
    return report.added, report.revised, report.retracted, report.unchanged


def test_it_adds_revises_and_retracts_and_then_rests(founder):
    founder.reconcile("tool:crm", [("a", "plan", "pro"), ("b", "plan", "pro"), ("c", "seats", 3)])
    snapshot = [("a", "plan", "free"), ("c", "seats", 3), ("d", "plan", "pro")]
    assert counts(founder.reconcile("tool:crm", iter(snapshot))) == (1, 1, 1, 1)
    assert values(founder) == {(s, p): [value] for s, p, value in snapshot}
    version = founder.version()
    assert counts(founder.reconcile("tool:crm", snapshot)) == (0, 0, 0, 3)
    assert founder.version() == version


def test_a_fact_can_come_back(founder):
    for snapshot in ([("a", "is", 1)], []):
        founder.reconcile("tool:crm", snapshot)
    assert values(founder) == {}
    assert counts(founder.reconcile("tool:crm", {("a", "is"): 1})) == (1, 0, 0, 0)


def test_other_origins_users_and_notes_are_left_alone(founder):
    founder.believe("a", "plan", "pro", origin="tool:billing")
    founder.view(user="dana").believe("a", "seats", 3, origin="tool:crm")
    note = founder.remember("Called on Monday", origin="tool:crm")
    founder.reconcile("tool:crm", [("a", "plan", "free")])
    assert "disputed" in founder.get("a", "plan").markers
    assert founder.reconcile("tool:crm", []).retracted == 1
    assert values(founder.view(user="dana")) == {("a", "plan"): ["pro"], ("a", "seats"): [3]}
    assert founder.claim(note).status == "live"


def test_a_users_view_reconciles_only_its_own_scope(founder):
    founder.reconcile("tool:crm", [("a", "is", 1)])
    dana = founder.view(user="dana")
    assert counts(dana.reconcile("tool:crm", [("b", "is", 2)])) == (1, 0, 0, 0)
    assert values(founder) == {("a", "is"): [1]}
    with pytest.raises(Denied):
        founder.view(origin="web:x").reconcile("tool:crm", [])


def test_many_values_and_another_agents_claims(founder, spawn, merge):
    founder.fleet.define("tag", many=True)
    peer = spawn("peer")
    peer.reconcile("tool:crm", [("a", "tag", tag) for tag in "xy"])
    merge(founder, peer)
    assert counts(founder.reconcile("tool:crm", [("a", "tag", t) for t in "yz"])) == (1, 0, 1, 1)
    merge(founder, peer)
    assert values(peer) == {("a", "tag"): ["y", "z"]}


@pytest.mark.parametrize(
    "bad", [("b", "is"), "abc", {"subject": "b"}, ("b", None, 1), ("b", "is", 2**70)]
)
def test_one_bad_fact_changes_nothing(founder, bad):
    founder.reconcile("tool:crm", [("a", "is", 1)])
    version = founder.version()
    with pytest.raises(Invalid, match="Fact 2"):
        founder.reconcile("tool:crm", [("c", "is", 1), bad])
    assert (founder.version(), values(founder)) == (version, {("a", "is"): [1]})
    assert founder.verify().ok


def test_a_file_is_a_snapshot_of_the_sources_and_users_in_it(founder, tmp_path):
    path, header = tmp_path / "crm.csv", "subject,predicate,value,source,user\n"
    path.write_text(header + "a,is,1,crm,dana\nb,is,1,crm,omar\nc,is,1,billing,\n")
    founder.import_file(path)
    path.write_text(header + "a,is,2,crm,dana\n")
    assert counts(founder.import_file(path, reconcile=True)) == (0, 1, 1, 0)
    assert values(founder.view(user="omar")) == {("c", "is"): ["1"]}


@pytest.mark.parametrize(
    ("rows", "cause"), [("", "no rows"), ("b,is,1,crm\na,i", "line 3"), ("b,is,1,\n", "--origin")]
)
def test_a_torn_or_empty_file_retracts_nothing(founder, tmp_path, rows, cause):
    founder.reconcile("source:crm", [("a", "is", 1)])
    (tmp_path / "crm.csv").write_text("subject,predicate,value,source\n" + rows)
    with pytest.raises(Invalid, match=cause):
        founder.import_file(tmp_path / "crm.csv", reconcile=True)
    assert values(founder) == {("a", "is"): [1]}


def test_an_edited_document_loses_its_old_passages(founder, tmp_path):
    path, handbook = tmp_path / "handbook.md", founder.view(origin="source:handbook")
    for days in (14, 30):
        path.write_text(f"# Hours\nNine to five.\n# Refunds\nWithin {days} days.\n")
        report = handbook.import_file(path, reconcile=True)
    assert counts(report) == (1, 0, 1, 1)
    assert [hit.text for hit in founder.recall("refunds")] == ["# Refunds\nWithin 30 days."]


def test_a_snapshot_that_is_still_being_written_is_refused(founder, tmp_path):
    path = tmp_path / "crm.csv"
    path.write_text("subject,predicate,value,source\n" + "a,is,1,crm\n" * 1000)

    def write_more(done, total):
        with path.open("a") as stream:
            stream.write("b,is,1,crm\n")

    with pytest.raises(Invalid, match="changed while"):
        founder.import_file(path, reconcile=True, progress=write_more)
    assert values(founder) == {}


@pytest.mark.parametrize("hidden", ["all", "later writes", "one claim"])
@pytest.mark.parametrize("returns", [False, True])
def test_a_release_leaves_what_the_last_snapshot_said(founder, hidden, returns):
    kept = [("a", "is", 1)]
    dated = {"subject": "b", "predicate": "is", "value": 2, "valid_from": "2020-01-01"}
    founder.reconcile("tool:crm", [*kept, dated])
    targets = {
        "all": {"origin": "tool:crm"},
        "later writes": {"origin": "tool:crm", "since": datetime.now(UTC)},
        "one claim": {"claim": founder.get("b", "is").claims[0].id},
    }
    order = founder.guard.quarantine(**targets[hidden])
    assert counts(founder.reconcile("tool:crm", kept)) == (0, 0, 1, 1)
    assert counts(founder.reconcile("tool:crm", kept)) == (0, 0, 0, 1)
    if returns:
        assert founder.reconcile("tool:crm", [*kept, dated]).unchanged == 1
        assert counts(founder.reconcile("tool:crm", [*kept, dated])) == (0, 0, 0, 2)
    founder.guard.release(order)
    assert values(founder) == {("a", "is"): [1]} | ({("b", "is"): [2]} if returns else {})


BADGE = {"subject": "ana", "predicate": "badge", "value": "ok"}


@pytest.mark.parametrize("fact", [BADGE, {"text": "Badge"}, {"text": "Badge", "key": "k"}])
@pytest.mark.parametrize("layer", ["semantic", "working"])
def test_another_expiry_or_other_metadata_is_news(founder, fact, layer):
    fact = fact | {"layer": layer}
    for change in (
        {},
        {"expires_at": datetime(2090, 1, 1, tzinfo=UTC)},
        {"expires_at": datetime(2900, 1, 1, 0, 0, 0, 1, tzinfo=UTC)},
        {"metadata": {"floor": 1}},
        {"metadata": {"floor": 2}},
    ):
        assert founder.reconcile("tool:hr", [fact | change]).unchanged == 0
        assert counts(founder.reconcile("tool:hr", [fact | change])) == (0, 0, 0, 1)
        (hit,) = founder.recall("badge")
        assert change.items() <= vars(founder.claim(hit.id)).items()
    assert founder.reconcile("tool:hr", [fact | change | {"expires_at": "2020-01-01"}]).retracted
    assert not founder.recall("badge")


@pytest.mark.parametrize(("stored", "stated"), [(30, 0), (490, 510), (510, 490)])
def test_an_expiry_that_0_1_rounded_is_no_news(founder, stored, stated):
    for micros in (stored, stated):
        expiry = datetime(2999, 1, 1, 0, 0, 0, micros, tzinfo=UTC)
        report = founder.reconcile("tool:hr", [{"text": "Badge", "expires_at": expiry}])
    assert (report.added, report.unchanged) == (0, 1)
