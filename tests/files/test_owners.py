"""A record that says whose it is reaches that user or tenant, and nobody else."""

import json
import time
from unittest.mock import Mock

import pytest

from crdt_memory import Memory
from crdt_memory._store.database import Database
from crdt_memory._store.replica import Replica, World
from crdt_memory_integrity.keys import SigningKey

NOTE = {"text": "PIN"}
MESSAGE = {"role": "user", "content": "PIN"}
CHAT = {"uuid": "1", "chat_messages": [{"sender": "human", "text": "PIN"}]}
SCOPES = [(tenant, user) for tenant in (None, "acme", "globex") for user in (None, "ana", "bob")]
ACME = [("acme", None), ("acme", "ana"), ("acme", "bob")]


@pytest.fixture
def desk(tmp_path):
    with Memory.open(tmp_path / "desk") as memory:
        yield memory


@pytest.fixture
def old():
    with Memory(Replica(Database(":memory:"), SigningKey(bytes(32)), world=World(level=1))) as old:
        yield old


@pytest.fixture
def saved(tmp_path):
    def saved(content):
        is_table = isinstance(content, str)
        path = tmp_path / ("file.csv" if is_table else "file.json")
        path.write_text(content if is_table else json.dumps(content))
        return path

    return saved


def view_of(memory, **scope):
    return memory.view(**{name: value for name, value in scope.items() if value})


def readers(memory):
    return [(t, u) for t, u in SCOPES if view_of(memory, tenant=t, user=u).recall("PIN")]


@pytest.mark.parametrize(
    "content",
    [
        "tenant,text\nacme,PIN\n",
        "Tenant ID,subject,predicate,value\nacme,door,code,PIN\n",
        "tenant,tenant_id,text\n,acme,PIN\n",
        {"tenant": "acme", "results": [NOTE]},
        {"tenant": None, "tenant_id": "acme", "results": [NOTE | {"tenant": " "}]},
        {"tenant": "acme", "conversations": [{"tenant": "", "messages": [MESSAGE]}]},
        {"tenant": "globex", "results": [NOTE | {"tenant": "", "tenantId": "acme"}]},
        [CHAT | {"tenant": "acme"}],
        [{"memory": "PIN", "metadata": {"tenant_id": "acme"}}],
        [{"name": "door", "observations": ["PIN"], "tenant": "acme"}],
    ],
    ids=str,
)
def test_a_tenants_record_stays_in_the_tenant(desk, saved, content):
    report = desk.import_file(saved(content))
    assert (report.added, report.problems) == (1, ())
    assert ["rename it" in warning for warning in report.warnings] == [True]
    assert readers(desk) == ACME
    assert desk.import_file(saved(content)).unchanged == 1


@pytest.mark.parametrize(
    "content",
    [
        "text,user,user_id\nPIN,,ana\n",
        "text,user,user_id\nPIN,ana\n",
        [NOTE | {"user": None, "user_id": "ana"}],
        [{"text": "", "note": "PIN", "user": "ana"}],
        [{"role": "user", "content": None, "text": "PIN", "user": "ana"}],
        {"user": None, "user_id": "ana", "messages": [MESSAGE]},
        [{"user": "", "user_id": "ana", "messages": [MESSAGE]}],
        {"user_id": "ana", "results": [NOTE | {"user_id": " "}]},
    ],
    ids=str,
)
def test_a_blank_field_hides_nothing(desk, saved, content):
    assert desk.import_file(saved(content)).ok
    assert readers(desk) == [(None, "ana")]


def test_two_tenants_users_of_one_name_are_kept_apart(desk, saved):
    chats = [{"tenant": t, "user_id": "ana", "messages": [MESSAGE]} for t in ("acme", "globex")]
    assert desk.import_file(saved(chats)).added == 2
    assert readers(desk) == [("acme", "ana"), ("globex", "ana")]


@pytest.mark.parametrize("view", [{"tenant": "globex"}, {"user": "ana"}])
def test_a_view_refuses_another_tenants_record(desk, saved, view):
    report = desk.view(**view).import_file(saved("tenant,text\nacme,PIN\n"))
    assert "another tenant" in report.problems[0].reason
    assert readers(desk) == []


@pytest.mark.parametrize("table", ["text,tenant\nPIN\n", "text,user,user_id\nPIN\n"])
def test_a_row_that_stops_before_its_owner_is_refused(desk, saved, table):
    assert "it ends after" in desk.import_file(saved(table)).problems[0].reason
    assert readers(desk) == []


@pytest.mark.parametrize("suffix", ["csv", "json", "jsonl"])
@pytest.mark.parametrize("user", [None, "ana"])
@pytest.mark.parametrize("through_view", [False, True])
def test_an_export_imports_to_the_same_scope(desk, tmp_path, suffix, user, through_view):
    path = tmp_path / f"export.{suffix}"
    with Memory.open(tmp_path / "first") as first:
        view = view_of(first, tenant="acme", user=user)
        view.remember("PIN")
        view.believe("door", "code", "PIN")
        view.export(path)
    importer = view_of(desk, tenant="acme", user=user) if through_view else desk
    report = importer.import_file(path)
    assert report.added == 2 and "rename it" not in str(report.warnings)
    assert readers(desk) == ([("acme", user)] if user else ACME)


@pytest.mark.parametrize(
    ("other", "warning"), [("", "Some records name a tenant"), ("ACME", "These tenants are")]
)
def test_a_missing_or_misspelled_tenant_is_warned_of(desk, saved, other, warning):
    _, found = desk.import_file(saved(f"tenant,text\nacme,one\n{other},two\n")).warnings
    assert found.startswith(warning)


def test_a_row_may_stop_after_a_blank_user(desk, saved):
    assert desk.import_file(saved("text,user,user_id\nPIN,\n")).added == 1


@pytest.mark.parametrize(
    "content",
    [
        "text,tenant_id\nPIN,acme\n",
        {"tenant": {"id": 1}, "results": [NOTE]},
        [CHAT | {"tenant": "acme"}],
        [{"memory": "PIN", "metadata": {"tenant_id": "acme"}}],
    ],
    ids=str,
)
def test_level_1_reads_no_tenant_and_says_so(old, saved, content):
    report = old.view(user="ana").import_file(saved(content))
    assert ["level 2 reads it" in warning for warning in report.warnings] == [True]
    assert old.view(user="ana").recall("PIN")


def test_level_1_needs_no_tenant_in_a_row_or_a_fact(old, saved):
    assert old.import_file(saved("text,tenant\nPIN\n")).added == 1
    assert old.reconcile("tool:crm", [NOTE | {"tenant": "Mr Smith"}]).added == 1


def test_level_1_reads_the_tenant_of_an_export(desk, old, tmp_path):
    view = desk.view(tenant="acme", user="ana")
    view.remember("PIN")
    view.export(path := tmp_path / "export.csv")
    assert old.import_file(path).added == 1
    assert old.view(tenant="acme", user="ana").recall("PIN")
    assert not old.view(user="ana").recall("PIN")


def test_a_folders_records_move_to_their_tenant_at_level_2(old, tmp_path, monkeypatch):
    (folder := tmp_path / "wiki").mkdir()
    (folder / "file.csv").write_text("text,tenant\nPIN,acme\n")
    later = time.time_ns() + 10**10  # Or the file is too new to be stamped.
    monkeypatch.setattr("crdt_memory._files.folder_files.time", Mock(time_ns=lambda: later))
    assert old.import_file(folder).ok
    old.fleet.upgrade()
    assert old.import_file(folder).ok
    assert readers(old) == ACME
