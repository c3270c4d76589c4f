"""Data stored by a release opens whole. The key in `format-1` guards nothing."""

import shutil
from pathlib import Path

import pytest

from crdt_memory import Memory

KEPT = Path(__file__).with_name("format-1")


@pytest.fixture(params=["as stored", "rebuilt"])
def memory(request, tmp_path):
    shutil.copytree(KEPT, tmp_path / "intake")
    with Memory.open(tmp_path / "intake", create=False) as memory:
        assert memory.rebuild() if request.param == "rebuilt" else memory.verify()
        yield memory


def test_it_holds_every_kind_of_op_of_format_1(memory):
    kinds = memory._replica.db.rows("SELECT DISTINCT kind FROM ops WHERE kind NOT NULL ORDER BY 1")
    assert " ".join(kind for (kind,) in kinds) == (
        "archive claim edit erase experience found grant note open policy restore retract revoke"
        " text"
    )


def test_its_beliefs(memory):
    assert [(b.subject, b.predicate, b.value, *b.markers) for b in memory.beliefs()] == [
        ("ACME Inc", "plan", "free", "disputed"),
        ("acme", "employs", "ines"),
        ("acme", "owner", None, "open"),
        ("acme", "tier", "gold", "inferred"),
        ("acme", "vat", "DE1"),
        ("desk", "limit", 200),
        ("ines", "city", "Oslo"),
    ]
    assert memory.get("ines", "city", at="2020-01-01").value == "Porto"
    assert memory.view(space="hr").get("ines", "grade").value == 7
    assert memory.view(user="dana").get("dana", "prefers").value == "e-mail"


def test_its_notes_boards_lessons_and_members(memory):
    def found(query, view=memory):
        return [hit.text for hit in view.recall(query) if hit.kind == "note"]

    assert found("parcel") == ["A restored parcel 包裹"]
    assert found("restart") == ["Restart the modem"]
    assert found("couriers") == ["Couriers rest on Sundays"]
    assert found("doubt", memory.view(space="private")) == ["A private doubt"]
    assert found("erased", memory.view(user="gone")) == []
    assert memory.board("plan").text == "Ship it on Monday 🚀"
    assert "track" in memory.view(user="new").lessons("Where is order 1234?")[0].text
    assert [order.reason for order in memory.guard.orders()] == ["spam"]
    members = [(member.name, member.revoked) for member in memory.fleet.members()]
    assert members == [("intake", False), ("billing", False), ("thief", True)]


def test_its_digest_and_delta_and_that_writing_goes_on(memory, tmp_path):
    digest = (KEPT / "shared.digest").read_text()
    assert memory.digest() == digest
    (tmp_path / "empty").mkdir()
    shutil.copy(KEPT / "key.pem", tmp_path / "empty")
    with Memory.join(tmp_path / "empty", (KEPT / "shared.delta").read_bytes()) as restored:
        assert restored.digest() == digest
    assert memory.believe("acme", "plan", "gold").replaced
    assert memory.verify().forks == ()
