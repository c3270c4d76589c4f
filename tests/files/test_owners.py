"""A record that says whose it is reaches that user or tenant, and nobody else."""

import json

import pytest

from crdt_memory import Memory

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
    assert (report.added, report.problems, report.warnings) == (1, (), ())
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
    assert importer.import_file(path).added == 2
    assert readers(desk) == ([("acme", user)] if user else ACME)


@pytest.mark.parametrize(
    ("other", "warning"), [("", "Some records name a tenant"), ("ACME", "These tenants are")]
)
def test_a_missing_or_misspelled_tenant_is_warned_of(desk, saved, other, warning):
    (found,) = desk.import_file(saved(f"tenant,text\nacme,one\n{other},two\n")).warnings
    assert found.startswith(warning)


def test_a_row_may_stop_after_a_blank_user(desk, saved):
    assert desk.import_file(saved("text,user,user_id\nPIN,\n")).added == 1
