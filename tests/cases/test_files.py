"""Files that people bring, and what importing them must give."""

import json
from datetime import date, timedelta

import pytest

from crdt_memory import Invalid


@pytest.fixture
def save(tmp_path):
    def save(name, content):
        if not isinstance(content, str | bytes):
            content = json.dumps(content)
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def test_a_source_spelled_in_two_ways_gives_a_warning(founder, save):
    path = save("a.csv", "subject,predicate,value,source\na,plan,pro,crm\nb,plan,pro,CRM\n")
    (warning,) = founder.import_file(path).warnings
    assert "'source:CRM' and 'source:crm'" in warning


def test_a_subject_spelled_in_two_ways_gives_a_warning_unless_names_are_loose(founder, save):
    path = save("a.csv", "subject,predicate,value\nHarbor Foods,plan,pro\nharbor foods,seats,3\n")
    (warning,) = founder.import_file(path).warnings
    assert "'Harbor Foods' and 'harbor foods'" in warning
    founder.fleet.policy(names="loose")
    assert founder.import_file(path).warnings == ()
    assert founder.get("Harbor Foods", "seats").value == "3"


@pytest.fixture
def notes(tmp_path):
    def notes(view, *fields):
        view.export(tmp_path / "held.jsonl")
        held = map(json.loads, (tmp_path / "held.jsonl").read_bytes().splitlines())
        return [tuple(map(note.get, fields)) for note in held if note["kind"] == "note"]

    return notes


def test_a_document_with_one_record_a_line_is_not_torn(founder, save):
    path = save("a.json", '{"results": [{"memory": "a"},\n{"memory": "b"},\n{"memory": "c"}]}')
    report = founder.import_file(path)
    assert (report.added, report.problems) == (3, ())


def test_central_european_text(founder, save):
    founder.import_file(save("a.csv", "subject,predicate,value\nAna,city,Łódź\n".encode("cp1250")))
    assert founder.get("Ana", "city").value == "Łódź"


@pytest.mark.parametrize(
    "header", ["subject,relation,object", "Head,Relation,Tail", "source,relation,target"]
)
@pytest.mark.parametrize("name", ["a.csv", "a.json"])
def test_triples_are_all_kept_as_relations(founder, save, header, name):
    rows = ["api,uses,db", "api,uses,cache"]
    objects = [dict(zip(header.split(","), row.split(","), strict=True)) for row in rows]
    path = save(name, "\n".join([header, *rows]) if name == "a.csv" else objects)
    report = founder.import_file(path)
    assert (report.added, report.warnings) == (2, ())
    claims = founder.get("api", "uses").claims
    assert {(c.kind, c.value) for c in claims} == {("relation", "db"), ("relation", "cache")}
    assert founder.import_file(path).unchanged == 2


TURN = ("thread", "speaker", "text", "occurred_at")


def test_chatgpts_export_gives_the_branch_that_was_last_shown(founder, save, notes):
    def node(parent, role, *parts, second=0, **more):
        content = {"content_type": "text", "parts": parts}
        said = {"author": {"role": role}, "content": content, "create_time": 1773446400.0 + second}
        return {"parent": parent, "message": said | more}

    mapping = {
        "answer": node("page", "assistant", "Take the train.", second=9),
        "root": {"parent": None, "message": None},
        "prompt": node("root", "system", ""),
        "typo": node("prompt", "user", "How do I get to Gratz?"),
        "ask": node("prompt", "user", {"content_type": "image_asset_pointer"}, "And Graz?"),
        "call": node("ask", "assistant", "search('Graz')", recipient="web"),
        "page": node("call", "tool", "Buy our tickets"),
    }
    chat = {"title": "Trip", "mapping": mapping, "current_node": "answer", "conversation_id": "c1"}
    path = save("conversations.json", [chat, chat | {"current_node": "lost"}])
    report = founder.import_file(path)
    assert notes(founder, *TURN) == [
        ("chatgpt/c1", "user", "And Graz?", "2026-03-14T00:00:00+00:00"),
        ("chatgpt/c1", "assistant", "Take the train.", "2026-03-14T00:00:09+00:00"),
    ]
    assert (len(report.warnings), report.refused) == (3, 1)
    assert founder.import_file(path).added == 0


def test_claudes_export(founder, save, notes):
    parts = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "Noted."}]
    messages = [
        {"sender": "human", "text": "I keep bees", "created_at": "2026-03-14T10:00:00Z"},
        {"sender": "assistant", "text": "Hm. Noted.", "content": parts, "created_at": None},
    ]
    chats = [
        {"uuid": "c1", "name": "Bees", "account": {"uuid": "a"}, "chat_messages": messages},
        {"uuid": "c2", "name": "", "chat_messages": []},
    ]
    dana = founder.view(user="dana")
    assert dana.import_file(save("conversations.json", chats)).ok
    assert notes(dana, *TURN) == [
        ("claude/c1", "user", "I keep bees", "2026-03-14T10:00:00+00:00"),
        ("claude/c1", "assistant", "Noted.", None),
    ]
    assert notes(founder, "text") == []


def test_a_claude_code_transcript_gives_no_tools_words_to_the_user(founder, save, notes):
    def line(role, content, **more):
        common = {"parentUuid": None, "sessionId": "s1", "timestamp": "2026-03-14T10:00:00.000Z"}
        return common | {"type": role, "message": {"role": role, "content": content}} | more

    lines = [
        {"type": "summary", "summary": "A build", "leafUuid": "u"},
        {"type": "file-history-snapshot", "snapshot": {}, "isSnapshotUpdate": False},
        {"type": "queue-operation", "sessionId": "s1", "content": "Fix the build"},
        line("user", "Caveat: local commands follow", isMeta=True),
        line("user", "Fix the build", cwd="/app"),
        line("assistant", [{"type": "tool_use", "name": "Bash", "input": {}}]),
        line("user", [{"type": "tool_result", "content": "2 failed"}]),
        line("user", "Search for the cause", isSidechain=True),
        line("assistant", [{"type": "text", "text": "Fixed."}]),
    ]
    assert founder.import_file(save("s1.jsonl", "\n".join(map(json.dumps, lines)))).ok
    assert notes(founder, *TURN) == [
        ("claude-code/s1", "user", "Fix the build", "2026-03-14T10:00:00+00:00"),
        ("claude-code/s1", "assistant", "Fixed.", "2026-03-14T10:00:00+00:00"),
    ]


def test_dated_observations_keep_their_text_and_date(founder, save, notes):
    seen = [{"text": "Likes tea", "timestamp": "2026-03-14T10:00:00Z"}, "Lives in Oslo"]
    assert founder.import_file(save("memory.json", {"name": "Ines", "observations": seen})).ok
    assert notes(founder, "text", "occurred_at") == [
        ("Likes tea", "2026-03-14T10:00:00+00:00"),
        ("Lives in Oslo", None),
    ]


def test_one_page_of_mem0s_export_is_no_snapshot(founder, save, notes):
    one = {"count": 2, "next": "?page=2", "results": [{"id": "1", "memory": "Likes tea"}]}
    two = {"count": 2, "next": None, "results": [{"id": "2", "memory": "Keeps bees"}]}
    view = founder.view(origin="source:mem0")
    assert view.import_file(save("all.json", [one, two]), reconcile=True).added == 2
    for page in (one, two):
        with pytest.raises(Invalid, match="partial"):
            view.import_file(save("page.json", page), reconcile=True)
        assert "partial" in view.import_file(save("page.json", page)).warnings[0]
    assert len(notes(founder, "text")) == 2


@pytest.mark.parametrize("was_held", [False, True])
def test_a_memory_that_mem0_replaced_is_not_live(founder, save, notes, was_held):
    old, new = {"id": "1", "memory": "Lives in Oslo"}, {"id": "2", "memory": "Lives in Graz"}
    if was_held:
        founder.import_file(save("a.json", [old]))
    founder.import_file(save("a.json", [old | {"replaced_by": "2"}, new | {"replaced_by": None}]))
    assert notes(founder, "text") == [("Lives in Graz",)]


def test_mem0s_last_day_is_included(founder, save, notes):
    last = date.today() + timedelta(days=30)
    founder.import_file(save("a.json", [{"memory": "On trial", "expiration_date": str(last)}]))
    assert notes(founder, "expires_at") == [(f"{last + timedelta(days=1)}T00:00:00+00:00",)]


def test_a_memory_with_only_a_run_is_not_shared_in_silence(founder, save):
    report = founder.import_file(save("a.json", [{"memory": "Likes tea", "run_id": "r1"}]))
    assert "every user" in report.warnings[0]


def test_a_chart_too_large_for_mermaid_gives_a_warning(founder, tmp_path):
    with founder.batch() as batch:
        for number in range(400):
            batch.believe(f"customer {number} " + "a" * 60, "address", "b" * 70)
    assert "50,000" in founder.export(tmp_path / "all.mmd").warnings[0]
    assert founder.export(tmp_path / "one.mmd", subject="customer 1 " + "a" * 60).warnings == ()


def test_a_document_is_found_by_its_title_and_its_outer_headings(founder, save):
    founder.import_file(save("Quince Jelly.md", "Boil the fruit with sugar."))
    founder.import_file(save("people.md", "# Tess\nA colleague.\n## Diet\nNo shellfish.\n"))
    founder.import_file(save("others.md", "# Omar\nA colleague.\n## Diet\nNo pork.\n"))
    assert "Boil the fruit" in founder.recall("quince jelly")[0].text
    assert "No shellfish" in founder.recall("Tess diet")[0].text
    assert "No pork" in founder.recall("Omar diet")[0].text


def test_the_files_of_a_folder_do_not_retract_each_other(founder, save, notes):
    save("kb/a.md", "Tea")
    folder = save("kb/b.md", "Cake").parent
    assert founder.view(origin="source:kb").import_file(folder, reconcile=True).retracted == 0
    assert notes(founder, "text") == [("Tea",), ("Cake",)]
