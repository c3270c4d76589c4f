"""Exports import back, keep to their view, and never hand a spreadsheet a formula."""

import csv
import json

import networkx
import pytest

from crdt_memory import Denied, Invalid, Memory

FORMULAS = ["=1+1", "+1", "-x", "@SUM(A1)", "\t=1", " =1", "\n=1", "'=1", "＝1"]
VALUES = [
    *FORMULAS,
    "007",
    "",
    " a ",
    'x,"y"\nz',
    "a\r\nb",
    "\u2028",
    7,
    -1.5,
    None,
    False,
    [1],
    {},
]


@pytest.fixture
def other(tmp_path):
    with Memory.open(tmp_path / "other-fleet") as memory:
        yield memory


def records(view, path, **selection):
    view.export(path, format="jsonl", **selection)
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


@pytest.mark.parametrize("format", ["jsonl", "json", "csv", "tsv"])
def test_an_export_imports_back(founder, other, tmp_path, format):
    crm = founder.view(origin="tool:crm")
    for number, value in enumerate(VALUES):
        crm.believe(f"s{number}", "holds", value)
    crm.believe("a", "plan", "old", valid_from="2020-01-01", valid_to="2021-01-01")
    crm.believe(" a ", "plan", "pro", confidence=0.6, markers=["assumed"], evidence="=mail")
    crm.deny("a", "plan", "free", metadata={"ticket": 4}, ttl=3600)
    crm.relate("a", "owns", "b")
    crm.remember("=Called", about=["a;b"], thread="t", speaker="Dana", occurred_at="2026-01-02")
    crm.remember("Step one", key="how", layer="procedural")
    crm.retract(crm.believe("gone", "is", 1))
    path = tmp_path / f"out.{format}"
    assert founder.export(path).count == len(VALUES) + 6

    report = other.import_file(path)
    assert report.problems == ()
    assert ["' a ' and 'a'" in warning for warning in report.warnings] == [True]
    signed = dict.fromkeys(["id", "author", "author_key", "written_at"])
    before, after = ([r | signed for r in records(m, tmp_path / "x")] for m in (founder, other))
    assert after == before
    for memory in (founder, other):
        assert memory.import_file(path).unchanged == len(before)


def test_agents_words_come_back_as_sources_and_still_dispute(
    founder, spawn, merge, other, tmp_path
):
    peer, path = spawn("peer"), tmp_path / "out.jsonl"
    founder.believe("acme", "plan", "pro")
    peer.believe("acme", "plan", "free")
    merge(founder, peer)
    founder.export(path)
    assert peer.import_file(path).unchanged == 2
    other.import_file(path)
    belief = other.get("acme", "plan")
    assert belief.markers == ("disputed",)
    assert f"source:agent:peer/{peer.key[:8]}" in {claim.origin for claim in belief.claims}


def test_a_round_trip_raises_no_trust(founder, other, tmp_path):
    page = founder.believe("acme", "ceo", "Eve", origin="web:example.org")
    founder.believe("acme", "contact", "Eve", because=[page])
    founder.export(tmp_path / "out.jsonl")
    other.import_file(tmp_path / "out.jsonl")
    assert [belief.markers for belief in other.beliefs()] == [("unverified",)] * 2


def test_no_cell_is_a_formula(founder, tmp_path):
    for text in FORMULAS:
        founder.believe(text, text, text, evidence=text, origin=text)
        founder.remember(text, thread=text, speaker=text, key=text)
    founder.export(tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as stream:
        cells = [cell for row in csv.reader(stream) for cell in row]
    assert "'=1+1" in cells
    assert [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@＝"))] == []


def test_selecting_a_user_or_a_subject(founder, tmp_path):
    dana, path = founder.view(user="dana"), tmp_path / "out"
    ids = [
        founder.believe("acme", "plan", "pro").id,
        founder.relate("ines", "works_at", "acme").id,
        founder.remember("Called", about=["acme"]).id,
        founder.believe("globex", "plan", "free").id,
        dana.believe("acme", "mood", "glad").id,
    ]
    founder.view(user="omar").remember("Private")

    def exported(view, **selection):
        return [record["id"] for record in records(view, path, **selection)]

    assert exported(founder) == ids[:4]
    assert exported(dana) == ids
    assert exported(founder, subject="acme") == ids[:3]
    assert exported(founder, user="dana") == exported(dana, user="dana") == ids[4:]
    with pytest.raises(Denied):
        exported(dana, user="omar")


def test_graphs(founder, tmp_path):
    founder.relate("ines", "works_at", "acme")
    founder.believe("globex", "plan", "free")
    assert founder.export(tmp_path / "all.graphml").count == 3
    assert list(networkx.read_graphml(tmp_path / "all.graphml").edges()) == [("ines", "acme")]
    founder.export(tmp_path / "acme.mmd", subject="acme")
    chart = (tmp_path / "acme.mmd").read_text()
    assert "works_at" in chart
    assert "globex" not in chart


def test_a_failed_export_leaves_the_old_file(founder, tmp_path):
    def interrupt(done, total):
        raise KeyboardInterrupt

    path = tmp_path / "folder" / "out.jsonl"
    founder.believe("a", "is", 1)
    with pytest.raises(Invalid, match="folder exists"):
        founder.export(path)
    path.parent.mkdir()
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt):
        founder.export(path, progress=interrupt)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


def test_the_replicas_own_files_cannot_be_overwritten(founder):
    for file in founder.path.iterdir():
        with pytest.raises(Invalid):
            founder.export(file, format="csv")
    assert founder.verify().ok


def test_claims_that_are_revised_during_an_export_reach_the_copy(founder, other, tmp_path):
    founder.believe_many((f"s{number}", "is", "old") for number in range(300))
    revised = [(subject, "is", "new") for subject in ("s0", "s299")]
    path = tmp_path / "x.jsonl"
    report = founder.export(path, progress=lambda *_: founder.believe_many(revised))
    assert report.count == 301 and "during the export" in report.warnings[0]
    other.import_file(path)
    assert [other.get(s, "is").value for s in ("s0", "s1", "s299")] == ["new", "old", "new"]


@pytest.mark.parametrize("ttl", [1e-6, 3600, None])
def test_a_claim_stays_ended_without_its_successor(founder, other, tmp_path, ttl):
    founder.believe("ana", "job", "Acme", valid_from="2020-01-01", origin="source:a")
    founder.believe("ana", "job", "Globex", valid_from="2022-01-01", origin="source:b", ttl=ttl)
    rows = records(founder, path := tmp_path / "x.jsonl")
    assert rows[0].get("valid_to") == (ttl and "2022-01-01T00:00:00+00:00")
    assert other.import_file(path).ok
    for memory in (founder, other):
        assert [b.value for b in memory.beliefs()] == ([] if ttl == 1e-6 else ["Globex"])
        assert memory.get("ana", "job", at="2021-01-01").value == "Acme"
        assert memory.import_file(path).unchanged == len(rows)
