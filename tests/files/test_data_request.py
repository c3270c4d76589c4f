"""Exporting everything gives what erasing the user would destroy, and nobody else's."""

import csv
import json

import pytest

from tests.cli.terminal import run


@pytest.fixture
def held(founder):
    dana, hr = founder.view(user="dana"), founder.view(user="dana", space="hr")
    dana.believe("dana", "phone", "555-0100")
    dana.believe("dana", "phone", "555-0199")
    dana.retract(dana.remember("Lives in Leeds"))
    dana.mark_open("dana", "birthday")
    dana.learn("Reset my router", "Hold the button", success=False)
    hr.board("leave").append("=Away in May")
    founder.guard.quarantine(claim=hr.remember("Asked for a raise"))
    founder.view(user="dana", space="private").remember("Sounded upset")
    founder.believe("acme", "plan", "pro", origin="user:dana")
    founder.remember("Nothing of hers")
    founder.view(user="bob").remember("Nothing of hers")
    founder.view(user="bob", space="hr").board("leave").append("Nothing of hers")
    return founder


def test_it_is_what_erasure_would_destroy(held, tmp_path):
    report = held.export_user(path := tmp_path / "dana.json", user="dana")
    records = json.loads(text := path.read_text())
    assert [r["id"] for r in records] == list(held.erase(user="dana", dry_run=True).erased)
    assert report.count == 10 and "Nothing of hers" not in text

    def has(**fields):
        return any(fields.items() <= record.items() for record in records)

    assert has(value="555-0100", status="replaced")
    assert has(text="Lives in Leeds", status="retracted")
    assert has(text="Asked for a raise", status="quarantined", space="hr")
    assert has(kind="board", board="leave", text="=Away in May", space="hr")
    assert has(request="Reset my router", response="Hold the button", failed=True)
    assert has(kind="open", subject="dana", predicate="birthday")
    held.erase(user="dana")
    assert held.export_user(path, user="dana").count == 0


def test_a_table_is_defused_and_neither_form_imports(held, tmp_path):
    for name in ("dana.jsonl", "dana.csv"):
        held.export_user(path := tmp_path / name, user="dana")
        report = held.import_file(path)
        assert (report.added, report.refused) == (0, 10)
    rows = csv.DictReader(path.read_text("utf-8-sig").splitlines())
    assert [row["text"] for row in rows if row["board"]] == ["'=Away in May"]


@pytest.mark.parametrize("options", ["", "--user dana --subject acme", "--user dana --format mmd"])
def test_it_takes_a_user_and_nothing_narrower(founder, tmp_path, options):
    out = tmp_path / "out.json"
    result = run(f"export --everything {options}", out, "--dir", founder.path, status=1)
    assert "hint:" in result.err and not out.exists()


def test_the_command_says_when_its_answer_is_a_part(tmp_path):
    for space in ("shared", "hr"):
        run(f"remember Zanzibar --user dana --space {space} --dir", tmp_path / "desk")
    part = run("export", tmp_path / "a.csv", "--user=dana", "--dir", tmp_path / "desk")
    assert "1 more record of this user. --everything" in part.err
    whole = run(
        "export", tmp_path / "a.json", "--user=dana", "--everything", "--dir", tmp_path / "desk"
    )
    assert whole.out.startswith("Wrote 2 records") and not whole.err
