"""Tokens: making and ending them, and what each role may do."""

import time
from hashlib import sha256

import pytest

from tests.cli.terminal import run, transcript
from tests.forge import files_holding
from tests.web.helper import claim, ok, refused

ADMIN_ONLY = ("/v1/alerts", "/v1/quarantines")


def operations(client):
    paths = ok(client(None).get("/openapi.json"))["paths"]
    return [(method, path.replace("{id}", "0" * 8)) for path in paths for method in paths[path]]


def test_the_commands():
    transcript("""
        $ crdt-memory token create chat --role writer --user dana
        Made a new replica…
        Made the token chat: writer of shared, for the user dana. It cannot be shown again.
        cmt_…
        $ crdt-memory token create chat
        error: There is a token named 'chat' already.
        hint: …
        [1]
        $ crdt-memory token list
        name role space tenant user expires
        chat writer shared - dana -
        $ crdt-memory token revoke chat
        Revoked the token chat: writer of shared, for the user dana.
        $ crdt-memory token revoke chat
        error: There is no token named 'chat'.
        hint: …
        [1]
    """)


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        ("--role admin --user dana", "cannot be bound"),
        ("--space private", "never leaves"),
        ("--role admin --tenant acme", "cannot be bound"),
        ("--user ''", "blank"),
    ],
)
def test_terms_that_make_no_sense_are_refused(terms, cause):
    assert cause in run(f"token create a {terms}", status=1).err
    assert run("token list --json").json == []


def test_only_a_hash_is_stored_and_revoking_holds_at_once(client, founder):
    secret = run("token create ci --json --dir", founder.path).json["token"]
    api, bearer = client(None), {"Authorization": f"Bearer {secret}"}
    assert ok(api.get("/v1/whoami", headers=bearer))["role"] == "reader"
    assert not files_holding(founder.path, secret[-30:].strip("-"))
    founder.rebuild()
    ok(api.get("/v1/whoami", headers=bearer))
    run("token revoke ci --dir", founder.path)
    assert "revoked" in refused(api.get("/v1/whoami", headers=bearer), 401)


def test_a_stored_token_keeps_working_and_an_unknown_role_only_reads(client, founder):
    """The table is written out here, since later releases must read it as it is."""
    db = founder._replica.db
    with db.write():
        db.rows(
            "CREATE TABLE local_tokens (hash, name, role, space, user, tenant, created, expires)"
        )
        for role in ("writer", "auditor"):
            row = (sha256(f"cmt_{role}".encode()).digest(), role, role, 10**15, 4 * 10**15)
            db.rows("INSERT INTO local_tokens VALUES (?, ?, ?, 'ops', 'dana', 'acme', ?, ?)", *row)
    api, writer = client(None), {"Authorization": "Bearer cmt_writer"}
    written = ok(api.post("/v1/claims", json=claim(), headers=writer), 201)
    assert (written["space"], written["user"]) == ("ops", "dana")
    refused(
        api.post("/v1/claims", json=claim(), headers={"Authorization": "Bearer cmt_auditor"}), 403
    )


def test_a_token_expires(client):
    lasting, brief = client("reader", ttl=3600), client("reader", ttl=0.01)
    time.sleep(0.02)
    ok(lasting.get("/v1/whoami"))
    refused(brief.get("/v1/whoami"), 401)


def test_every_route_but_health_needs_a_token(client):
    api = client(None)
    for method, path in set(operations(client)) - {("get", "/health")}:
        for headers in ({}, {"Authorization": "Bearer cmt_wrong"}):
            response = api.request(method, path, headers=headers)
            refused(response, 401)
            assert response.headers["www-authenticate"] == 'Bearer realm="crdt-memory"'


def test_a_reader_cannot_write_and_a_writer_cannot_guard(client):
    reader, writer = client("reader"), client("writer")
    for method, path in operations(client):
        if path.startswith(ADMIN_ONLY):
            assert "admin" in refused(writer.request(method, path), 403)
        if method != "get" or path.startswith(ADMIN_ONLY):
            refused(reader.request(method, path), 403)


def test_a_user_s_token_speaks_only_as_that_user(client, founder):
    api, trusted = client("writer", user="dana"), founder.believe("acme", "plan", "free")
    for origin in ("tool:crm", "source:almanac", "user:bo"):
        refused(api.post("/v1/claims", json=claim(origin=origin)), 403)
        refused(api.post("/v1/notes", json={"text": "Hello", "origin": origin}), 403)
    refused(api.delete(f"/v1/claims/{trusted.id}"), 403)
    written = ok(api.post("/v1/claims", json=claim(verb="revise")), 201)
    assert (written["origin"], written["user"]) == ("user:dana", "dana")
    assert written["markers"] == ["unverified"]
    assert founder.get("acme", "plan").claims == (trusted,)


def test_a_request_that_names_a_user_or_space_is_refused_and_not_ignored(client, founder):
    api = client("writer")
    for field in ("user", "space"):
        assert field in refused(api.post("/v1/claims", json=claim(**{field: "x"})), 400)
        assert field in refused(api.post("/v1/claims", json=claim(), params={field: "x"}), 400)
    assert founder.beliefs() == []
