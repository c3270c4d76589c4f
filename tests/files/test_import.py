"""Importing: what is written, for whom, and that doing it twice adds nothing."""

import json
from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from crdt_memory import Denied, Invalid, Memory


@pytest.fixture
def save(tmp_path):
    def save(content, name="claims.csv"):
        if not isinstance(content, str):
            content = "\n".join(map(json.dumps, content))
        (tmp_path / name).write_text(content, encoding="utf-8")
        return tmp_path / name

    return save


@pytest.fixture
def held(tmp_path):
    def held(view, **selection):
        view.export(tmp_path / "held.jsonl", **selection)
        return [json.loads(line) for line in (tmp_path / "held.jsonl").read_bytes().splitlines()]

    return held


def import_twice(memory, path, view=None):
    report = (view or memory).import_file(path)
    version = memory.version()
    again = (view or memory).import_file(path)
    assert (again.added, again.revised, memory.version()) == (0, 0, version)
    return report


HEADER = "subject,predicate,value,source\n"


def test_sources_become_origins_and_compete(founder, save):
    report = import_twice(founder, save(HEADER + "acme,plan,pro,crm\nacme,plan,free,billing\n"))
    belief = founder.get("acme", "plan")
    assert (report.ok, report.added, report.warnings) == (True, 2, ())
    assert {claim.origin for claim in belief.claims} == {"source:crm", "source:billing"}
    assert "disputed" in belief.markers


def test_each_bad_line_is_named_by_number(founder, save):
    good = [json.dumps({"subject": name, "predicate": "is", "value": 1}) for name in "abcde"]
    lines = [good[0], good[3] + good[4], good[1], good[2], good[4][:20]]
    report = founder.import_file(save("\n".join(lines), "claims.jsonl"))
    assert not report
    assert [belief.subject for belief in founder.beliefs()] == ["a", "b", "c"]
    assert [problem.line for problem in report.problems] == [2, 5]
    assert "two objects" in report.problems[0].reason
    assert "torn" in report.problems[1].reason


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"subject": "x" * 2000}, "1 KiB"),
        ({"value": "x" * 300_000}, "256 KiB"),
        ({"value": float("nan")}, "JSON value"),
        ({"value": 2**70}, "64 bits"),
        ({"value": "\ud800"}, "surrogate"),
        ({"predicate": "\ud800"}, "surrogate"),
        ({"source": "\ud800"}, "surrogate"),
        ({"evidence": "\ud800"}, "surrogate"),
        ({"value": json.loads("[" * 40 + "]" * 40)}, "32 deep"),
        ({"markers": ["sure"]}, "no marker"),
        ({"valid_from": "2026-02-01", "valid_to": "2026-01-01"}, "not after"),
    ],
    ids=lambda item: item if isinstance(item, str) else "",
)
def test_a_row_the_store_refuses_spares_the_rest(founder, save, fields, cause):
    good = {"subject": "a", "predicate": "is", "value": 1}
    report = founder.import_file(save([good | fields, good], "claims.jsonl"))
    assert (report.added, [problem.line for problem in report.problems]) == (1, [1])
    assert cause in report.problems[0].reason


def test_a_document_cut_short_writes_nothing(founder, save):
    rows = [{"subject": f"s{n}", "predicate": "is", "value": n} for n in range(1500)]
    with pytest.raises(Invalid, match="cut short"):
        founder.import_file(save(json.dumps(rows)[:-9], "claims.json"))
    assert founder.beliefs() == []


def test_a_sources_last_row_wins_until_the_predicate_holds_many(founder, save):
    path = save(HEADER + "".join(f"book,author,{name},shop\n" for name in "abac"))
    assert "`many`" in import_twice(founder, path).warnings[0]
    assert founder.get("book", "author").values == ("c",)
    founder.fleet.define("author", many=True)
    founder.import_file(path)
    assert sorted(founder.get("book", "author").values) == ["a", "b", "c"]


def test_a_value_can_change_and_change_back(founder, save):
    reports = [founder.import_file(save(f"{HEADER}acme,plan,{plan},crm\n")) for plan in "aba"]
    assert [(report.added, report.revised) for report in reports] == [(1, 0), (0, 1), (0, 1)]
    assert founder.get("acme", "plan").value == "a"


def test_an_old_file_does_not_undo_a_revision(founder, save):
    path = save(HEADER + "acme,plan,pro,crm\n")
    founder.import_file(path)
    founder.revise("acme", "plan", "free")
    assert founder.import_file(path).unchanged == 1
    assert founder.get("acme", "plan").settled


def test_what_a_peer_imported_is_not_added_again(founder, spawn, merge, save):
    path, peer = save(HEADER + "acme,plan,pro,crm\n"), spawn("peer")
    founder.import_file(path)
    merge(founder, peer)
    assert peer.import_file(path).unchanged == 1


ROW = st.fixed_dictionaries(
    {
        "subject": st.just("a"),
        "predicate": st.just("p"),
        "value": st.sampled_from(["x", "X", "y", "z"]),
        "source": st.sampled_from(["one", "one", "two"]),
        "kind": st.sampled_from(["claim", "claim", "claim", "denial", "relation"]),
        "valid_from": st.sampled_from([None, None, "2020-01-01", "2021-01-01", "2999-01-01"]),
        "confidence": st.sampled_from([0.8, 0.8, 0.5]),
    }
)


@settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(files=st.lists(st.lists(ROW, min_size=1, max_size=7), min_size=1, max_size=2))
def test_any_file_imported_twice_adds_nothing(tmp_path_factory, save, files):
    with Memory.open(tmp_path_factory.mktemp("agent")) as memory:
        for rows in files:
            assert import_twice(memory, save(rows, "claims.jsonl")).ok


def test_cells_stay_text_unless_the_predicate_has_a_type(founder, save):
    founder.fleet.define("seats", type="integer")
    founder.fleet.define("active", type="boolean")
    rows = "a,isbn,0201853949,s\na,Seats,012,s\na,active,TRUE,s\nb,seats,1.5,s\n"
    report = founder.import_file(save(HEADER + rows))
    assert [belief.value for belief in founder.beliefs()] == [12, True, "0201853949"]
    assert [problem.line for problem in report.problems] == [5]


def test_a_users_view_keeps_to_its_scope_and_origin(founder, save):
    path = save(
        "subject,predicate,value,source,User ID\n"
        "a,is,1,crm,\nb,is,1,crm,dana\nc,is,1,crm,omar\nd,is,1,,\n"
    )
    dana = founder.view(user="dana")
    report = import_twice(founder, path, dana)
    assert [problem.line for problem in report.problems] == [4]
    assert "origins were set aside" in report.warnings[0]
    claims = [claim for belief in dana.beliefs() for claim in belief.claims]
    assert [(c.subject, c.user, c.origin) for c in claims] == [
        (subject, "dana", "user:dana") for subject in "abd"
    ]
    assert founder.beliefs() == founder.view(user="omar").beliefs() == []


def test_a_missing_user_among_named_ones_is_pointed_out(founder, save):
    report = founder.import_file(save("text,user\nLikes tea,dana\nLives in Oslo,\n"))
    assert "Every user will see" in report.warnings[0]


def test_a_pinned_origin_beats_the_files(founder, save):
    founder.view(origin="web:example.org").import_file(save(HEADER + "a,is,1,crm\n"))
    assert founder.get("a", "is").markers == ("unverified",)


def test_grants_bind_an_import(spawn, save):
    path = save(HEADER + "a,is,1,crm\nb,is,1,billing\n")
    with pytest.raises(Denied):
        spawn("reader", role="reader").import_file(path)
    report = spawn("relay", origins=["source:crm"]).import_file(path)
    assert (report.added, [problem.line for problem in report.problems]) == (1, [3])


def test_the_mcp_memory_servers_file(founder, save, held):
    lines = [
        {"type": "entity", "name": "Ines", "entityType": "person", "observations": ["Likes tea"]},
        {"type": "relation", "from": "Ines", "to": "Acme", "relationType": "works_at"},
        {"type": "relation", "from": "Ines", "to": "Globex", "relationType": "works_at"},
    ]
    report = import_twice(founder, save(lines, "memory.json"))
    assert (report.added, report.warnings) == (4, ())
    assert founder.get("Ines", "type").value == "person"
    assert sorted(founder.get("Ines", "works_at").values) == ["Acme", "Globex"]
    assert [(r["text"], r["about"]) for r in held(founder) if "text" in r] == [
        ("Likes tea", ["Ines"])
    ]


def test_mem0s_export_keeps_each_users_scope_and_follows_edits(founder, save, held):
    tea = {"id": "1", "memory": "Likes tea", "user_id": "dana", "metadata": None}
    tea |= {"created_at": "2026-03-14T10:00:00-07:00", "updated_at": None}
    results = [
        tea,
        {"id": "2", "memory": "Lives in Oslo", "user_id": "omar", "metadata": {"topic": "home"}},
        {"id": "3", "memory": "Old news", "user_id": "omar", "expiration_date": "2020-01-01"},
    ]
    report = import_twice(founder, save(json.dumps({"results": results}), "mem0.json"))
    assert (report.added, held(founder)) == (2, [])
    assert "expired" in report.warnings[0]
    (note,) = held(founder, user="dana")
    assert (note["text"], note["origin"]) == ("Likes tea", "user:dana")
    assert datetime.fromisoformat(note["occurred_at"]) == datetime(2026, 3, 14, 17, tzinfo=UTC)
    assert [note["metadata"] for note in held(founder, user="omar")] == [{"topic": "home"}]
    founder.import_file(save([tea | {"memory": "Likes coffee"}], "mem0.json"))
    assert [note["text"] for note in held(founder, user="dana")] == ["Likes coffee"]


def test_a_chat_keeps_its_repeats_and_can_grow(founder, save, held):
    chat = [
        {"role": "user", "name": "dana", "content": "ok"},
        {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]},
        {"role": "assistant", "content": [{"type": "text", "text": "Sent."}, {"type": "image"}]},
        {"role": "user", "name": "dana", "content": "ok"},
    ]
    assert len(import_twice(founder, save(json.dumps(chat), "desk.json")).warnings) == 2
    assert founder.import_file(save(json.dumps([*chat, chat[0]]), "desk.json")).added == 1
    assert [(note["thread"], note["speaker"], note["text"]) for note in held(founder)] == [
        ("desk", "dana", "ok"),
        ("desk", "assistant", "Sent."),
        ("desk", "dana", "ok"),
        ("desk", "dana", "ok"),
    ]


@pytest.mark.parametrize("name", ["long.md", "long.jsonl"])
def test_text_longer_than_one_op_is_split(founder, save, held, name):
    text = " ".join(f"word{number}" for number in range(40_000))
    assert import_twice(founder, save(text if name == "long.md" else [{"text": text}], name)).ok
    assert "".join(note["text"] + " " for note in held(founder)).split() == text.split()


def test_progress_is_reported_to_the_end(founder, save):
    calls = []
    path = save(HEADER + "".join(f"s{number},is,1,crm\n" for number in range(1200)))
    founder.import_file(path, progress=lambda done, total: calls.append((done, total)))
    assert calls[-2:] == [(1000, 1200), (1200, 1200)]


def test_an_import_in_a_batch_commits_with_it(founder, save):
    with founder.batch() as batch:
        batch.import_file(save(HEADER + "a,is,1,crm\n"))
        assert founder.beliefs() == []
    assert founder.get("a", "is").value == "1"


def test_a_held_value_is_written_again_after_the_rows_that_replace_it(founder, save):
    founder.import_file(save(HEADER + "acme,plan,a,crm\n"))
    import_twice(founder, save(HEADER + "".join(f"acme,plan,{plan},crm\n" for plan in "bca")))
    assert [claim.value for claim in founder.get("acme", "plan").claims] == ["a"]


def test_a_row_that_has_expired_ends_its_claim_unless_another_row_renews_it(founder, save):
    badge = {"subject": "ana", "predicate": "badge", "value": "ok"}
    lapsed = badge | {"expires_at": "2020-01-01"}
    import_twice(founder, save([lapsed, badge], "a.jsonl"))
    assert founder.get("ana", "badge").value == "ok"
    assert import_twice(founder, save([lapsed], "a.jsonl")).retracted == 1
    assert founder.get("ana", "badge") is None


def test_a_claim_does_not_repeat_an_addition(founder, save):
    nuts, milk = ({"subject": "a", "predicate": "avoids", "value": v} for v in ("nuts", "milk"))
    import_twice(founder, save([row | {"kind": "addition"} for row in (nuts, milk)], "a.jsonl"))
    import_twice(founder, save([nuts], "a.jsonl"))
    assert founder.get("a", "avoids").values == ("nuts",)


def test_a_files_sources_may_each_have_their_own_grant(founder, spawn, save):
    writer = spawn("writer", origins=["source:a"])
    founder.fleet.admit(writer.key, name="writer", origins=["source:b"])
    founder.sync(writer)
    assert import_twice(writer, save(HEADER + "u,is,1,a\nv,is,1,b\n")).added == 2
    assert [belief.subject for belief in writer.beliefs()] == ["u", "v"]
