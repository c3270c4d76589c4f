"""Data stored by a release opens whole. The secrets in `format-1` guard nothing."""

import json
import re
import shutil
from pathlib import Path

import pytest

from crdt_memory import Memory
from crdt_memory._store.schema import STORE_FORMAT
from crdt_memory._web.tokens import Tokens
from crdt_memory_sync.invite import decode_invite, encode_invite
from tests.surface.make_format_1 import embedder, write

KEPT = Path(__file__).with_name("format-1")
LINES = json.loads((KEPT / "lines.json").read_text())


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


def test_its_invite_and_token(memory, tmp_path):
    with memory.serve("127.0.0.1:0") as server:
        invite = encode_invite(decode_invite(LINES["invite"])._replace(address=server.address))
        with Memory.join(tmp_path / "new", invite) as new:
            assert new.view(space="hr").get("ines", "grade").value == 7
    token = Tokens(memory).find(LINES["token"])
    assert (token.role, token.user) == ("writer", "dana")


def test_its_handoff_version_and_export(memory, tmp_path):
    assert "acme vat = DE1" in memory.resume(LINES["handoff"], timeout=0).render()
    report = memory.apply(memory.delta(bytes.fromhex(LINES["version"]), spaces=["shared", "hr"]))
    assert (report.ok, report.replayed) == (True, 0)
    with Memory.open(tmp_path / "other") as other:
        assert other.import_file(KEPT / "shared.jsonl").ok
        assert other.get("ines", "city").value == "Oslo"


def test_its_cursor_vectors_and_peers(tmp_path):
    shutil.copytree(KEPT, tmp_path / "intake")
    with Memory.open(tmp_path / "intake", embedder=embedder) as memory:
        assert memory.embed() == 0
        assert [peer.name for peer in memory.drift()] == ["billing"]  # The thief is revoked.
        claim = memory.believe("globex", "plan", "pro")
        changes = memory.watch(since=LINES["cursor"]).poll()
        assert [(change.kind, change.id) for change in changes] == [("written", claim.id)]


def test_no_table_has_changed_under_its_name_and_format(tmp_path):
    def tables(memory):
        rows = memory._replica.db.rows("SELECT name, sql FROM sqlite_schema WHERE sql NOT NULL")
        return {name: re.sub(r"--.*|\s", "", sql) for name, sql in rows}

    shutil.copytree(KEPT, tmp_path / "old")
    with (
        Memory.open(tmp_path / "old") as old,
        Memory.open(tmp_path / "a", embedder=embedder) as new,
    ):
        write(new, tmp_path)
        kept, made = tables(old), tables(new)
    changed = [name for name in kept.keys() & made.keys() if kept[name] != made[name]]
    assert changed == [], f"migrate these on opening, and raise the format from {STORE_FORMAT}"
