"""Data stored by 0.2 opens whole. The secrets in `format-2` guard nothing."""

import json
import re
import shutil
from pathlib import Path

import pytest

from crdt_memory import CrdtMemoryError, Memory
from crdt_memory._fleet import recovery_file
from crdt_memory._internal.tokens import Tokens
from tests.surface import make_format_1
from tests.surface.make_format_1 import embedder
from tests.surface.make_format_2 import CHAT, PASSPHRASE, extractor, write

KEPT = Path(__file__).with_name("format-2")
LINES = json.loads((KEPT / "lines.json").read_text())


@pytest.fixture(params=["as stored", "rebuilt"])
def memory(request, tmp_path):
    shutil.copytree(KEPT, tmp_path / "intake")
    with Memory.open(tmp_path / "intake", create=False) as memory:
        assert memory.rebuild() if request.param == "rebuilt" else memory.verify()
        yield memory


def notes(view, query):
    return [hit.text for hit in view.recall(query) if hit.kind == "note"]


def test_it_holds_every_kind_of_op_of_level_2(memory):
    kinds = memory._replica.db.rows("SELECT DISTINCT kind FROM ops WHERE kind NOT NULL ORDER BY 1")
    assert " ".join(kind for (kind,) in kinds) == (
        "archive checkpoint claim edit erase experience found grant invite lease leave note open"
        " policy restore retract revoke rotate text upgrade withdraw"
    )
    assert memory.fleet.level == 2


def test_its_beliefs(memory):
    job = memory.get("job", "state")
    assert (job.value, job.markers) == ("done", ())  # Two keys, and one voice.
    assert memory.get("harbor foods", "seat").value == "Oslo"
    iban = memory.get("globex", "iban")
    assert (iban.value, "disputed" in iban.markers) == ("DE01", True)
    assert memory.get("ines", "city", at="2020-01-01").value == "Porto"
    assert notes(memory, "globex summary") == ["Globex, in summary"]


def test_its_tenants_and_conversation(memory):
    mia = memory.view(tenant="acme", user="mia")
    assert mia.get("mia", "allergy").values == ("shellfish",)
    assert set(mia.get("mia", "allergy", at="2025-01-01").values) == {"nuts", "shellfish"}
    assert (notes(mia, "contract"), mia.board("list").text) == (
        ["The contract is Gold"],
        "Oat milk",
    )
    again = mia.observe(CHAT, extractor=extractor, thread="intake")
    assert (again.notes, again.claims) == ((), ())
    assert list(mia.memories(cursor=LINES["page"])) == list(mia.memories())[1:]

    other = memory.view(tenant="globex", user="mia")
    assert (other.get("mia", "allergy"), notes(other, "contract")) == (None, [])
    assert notes(memory.view(tenant="spam"), "offer") == []
    assert notes(memory.view(tenant="gone"), "erased") == []


def test_its_lessons_and_leases(memory):
    (lesson,) = memory.view(user="new").lessons("Fly to Rome")
    assert json.loads(lesson.text) == {"tool": "book", "arguments": {"to": "<value>"}}
    assert not memory.view(user="new").lessons("Where is order 1234?")  # Nobody vouched for it.
    with memory.spawn(memory.path.parent / "rival") as rival:
        rival.sync(memory)
        assert rival.lease("ticket 1", ttl="1m").holder == "intake"


def test_its_checkpoint_and_past(memory):
    scratch = memory.view(space="scratch")
    assert [claim.value for claim in scratch.history("counter", "value")] == [3]
    assert scratch.get("counter", "unit").value == "orders"
    with pytest.raises(CrdtMemoryError, match="checkpoint"):
        scratch.get("counter", "value", known_at="2020-01-01")
    with memory.as_of(bytes.fromhex(LINES["then"])) as then:
        assert then.get("order 7", "limit_seen").value == 100


def test_its_members_invites_and_token(memory, tmp_path):
    members = [(m.name, m.revoked) for m in memory.fleet.members() if m.voice == "worker"]
    assert sorted(members) == [("first", True), ("second", False), ("second", True)]
    assert sorted(invite.state for invite in memory.fleet.invites()) == [
        "open",
        "open",
        "withdrawn",
    ]
    with (
        memory.serve("127.0.0.1:0") as server,
        Memory.join(tmp_path / "new", LINES["invite"], peers=[server.address]) as new,
    ):
        assert new.view(space="scratch").get("counter", "value").value == 3
    token = Tokens(memory).find(LINES["token"])
    assert (token.role, token.tenant, token.user) == ("writer", "acme", "mia")


def test_its_digests_delta_and_export_and_that_writing_goes_on(memory, tmp_path):
    def digests(memory):
        return {space: memory.digest(space, policy=True) for space in LINES["digests"]}

    assert digests(memory) == LINES["digests"]
    (tmp_path / "empty").mkdir()
    shutil.copy(KEPT / "key.pem", tmp_path / "empty")
    with Memory.join(tmp_path / "empty", (KEPT / "all.delta").read_bytes()) as restored:
        assert digests(restored) == LINES["digests"]
    with Memory.open(tmp_path / "other") as other:
        assert other.import_file(KEPT / "shared.jsonl").ok
        assert other.get("job", "state").value == "done"
    assert memory.view(space="scratch").believe("counter", "value", 4).replaced
    assert memory.verify().forks == ()


def test_its_cursor_vectors_and_recovery_file(tmp_path):
    shutil.copytree(KEPT, tmp_path / "intake")
    with Memory.open(tmp_path / "intake", embedder=embedder) as memory:
        assert memory.embed() == 0
        claim = memory.believe("initech", "plan", "pro")
        changes = memory.watch(since=LINES["cursor"]).poll()
        assert [(change.kind, change.id) for change in changes] == [("written", claim.id)]
        assert recovery_file.read(KEPT / "recovery", PASSPHRASE).public.hex() == memory.key


def test_no_table_has_changed_under_its_name_and_format(tmp_path):
    def tables(memory):
        rows = memory._replica.db.rows("SELECT name, sql FROM sqlite_schema WHERE sql NOT NULL")
        return {name: re.sub(r"--.*|\s", "", sql) for name, sql in rows}

    shutil.copytree(KEPT, tmp_path / "old")
    with (
        Memory.open(tmp_path / "old") as old,
        Memory.open(tmp_path / "a", embedder=embedder) as new,
    ):
        make_format_1.write(new, tmp_path)
        write(new, tmp_path)
        kept, made = tables(old), tables(new)
    assert "derived_passage_indexes" in kept
    changed = [name for name in kept.keys() & made.keys() if kept[name] != made[name]]
    assert changed == [], "migrate these on opening, and raise the store's format"
