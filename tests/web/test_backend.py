"""One token for many users and tenants, and what other tokens still cannot do."""

import httpx
import pytest

from crdt_memory._web.app import create_app
from crdt_memory._web.server import Server
from crdt_memory._web.tokens import Tokens
from tests.web.helper import claim, events, ok, refused

ANA = {"tenant": "acme", "user": "ana"}
NAMESAKE = {"tenant": "globex", "user": "ana"}
ACME = {"tenant": "acme", "all_users": True}


def remember(api, who, text):
    return ok(api.post("/v1/notes", params=who, json={"text": text}), 201)["id"]


def texts(api, who=None, **query):
    page = ok(api.get("/v1/memories", params={**(who or {}), **query}))
    return [item["text"] for item in page["items"]]


def test_a_backend_lists_updates_and_erases_for_the_user_it_names(client):
    api = client("backend")
    for who, text in ((ACME, "ours"), (NAMESAKE, "theirs"), (ANA, "first")):
        remember(api, who, text)
    second = remember(api, ANA, "second")
    page = ok(api.get("/v1/memories", params={**ANA, "limit": 1}))
    assert texts(api, ANA, own=False, cursor=page["cursor"]) == ["first", "ours"]

    refused(api.patch(f"/v1/claims/{second}", params=NAMESAKE, json={"text": "x"}), 404)
    refused(api.post("/v1/erasures", params=NAMESAKE, json={"claims": [second]}), 404)
    new = ok(api.patch(f"/v1/claims/{second}", params=ANA, json={"text": "changed"}))
    assert (new["tenant"], new["user"], texts(api, ANA)) == ("acme", "ana", ["changed", "first"])
    report = ok(api.post("/v1/erasures", params=ANA, json={"claims": [new["id"]]}))
    assert (report["erased"], texts(api, ANA)) == ([new["id"], second], ["first"])


@pytest.mark.parametrize(
    "query",
    ["", "tenant=acme", "tenant=acme&user=", "all_users=true", "user=a&user=b", "user=a&tenant="],
)
def test_a_missing_name_never_widens_a_request(client, founder, query):
    api, kept = client("backend"), founder.view(**ANA).remember("kept")
    refused(api.post(f"/v1/notes?{query}", json={"text": "private"}), 400)
    refused(api.delete(f"/v1/records?{query}"), 400)
    assert founder.guard.claims() == [kept]


@pytest.mark.parametrize("terms", [("reader", {}), ("writer", {}), ("writer", ANA), ("admin", {})])
def test_other_tokens_cannot_name_a_user_erase_or_make_tokens(client, founder, terms):
    api = client(terms[0], **terms[1])
    own = founder.view(**terms[1]).remember("kept")
    refused(api.get("/v1/memories", params=NAMESAKE), 400)
    refused(api.post("/v1/erasures", json={"claims": [own.id]}), 403)
    refused(api.post("/v1/tokens", json={"user": "ana"}), 403)
    for path in ("records", "tokens", "members"):
        refused(api.get(f"/v1/{path}"), 403)
    for path in ("records", "tokens/t0"):
        refused(api.delete(f"/v1/{path}"), 403)
    assert texts(api) == ["kept"]


def test_a_tenants_token_writes_only_for_its_tenant(client, founder):
    api = client("writer", tenant="acme")
    assert ok(api.post("/v1/claims", json=claim()), 201)["origin"] == "tenant:acme"
    refused(api.post("/v1/claims", json=claim(origin="tool:crm")), 403)
    refused(api.get("/v1/peers"), 403)
    assert founder.view(**ANA).beliefs() and not founder.view(**NAMESAKE).beliefs()


def test_a_backend_can_be_confined_to_a_tenant(client, founder):
    api = client("backend", tenant="acme")
    founder.view(tenant="globex").remember("acme is a rival")
    client("reader", name="theirs", **NAMESAKE)
    remember(api, {"user": "ana"}, "ours")
    assert [note.text for note in founder.view(**ANA).memories()] == ["ours"]
    refused(api.get("/v1/memories", params=NAMESAKE), 403)
    refused(api.get("/v1/records", params={"user": "ana", "all_tenants": True}), 400)
    refused(api.post("/v1/tokens", json=NAMESAKE), 403)
    refused(api.delete("/v1/tokens/theirs"), 404)
    assert ok(api.get("/v1/tokens")) == []
    report = ok(api.delete("/v1/records", params={"all_users": True}))
    assert (len(report["erased"]), report["mentions"]) == (1, [])


def test_a_whole_user_is_exported_and_erased_with_their_tokens(client):
    api, hers, namesakes = client("backend"), client("writer", **ANA), client("reader", **NAMESAKE)
    note = remember(api, ANA, "hers")
    remember(api, NAMESAKE, "theirs")
    assert [record["text"] for record in ok(api.get("/v1/records", params=ANA))] == ["hers"]
    assert "all_tenants" in refused(api.delete("/v1/records", params={"user": "ana"}), 400)
    assert len(ok(api.get("/v1/records", params={"user": "ana", "all_tenants": True}))) == 2
    assert ok(api.delete("/v1/records", params={**ANA, "dry_run": True}))["erased"] == [note]
    assert texts(hers) == ["hers"]
    assert ok(api.delete("/v1/records", params=ANA))["erased"] == [note]
    refused(hers.get("/v1/memories"), 401)
    assert (texts(api, ANA), texts(namesakes)) == ([], ["theirs"])


def test_only_an_operator_reaches_a_users_records_in_another_space(client, founder):
    founder.view(space="hr", **ANA).remember("salary")
    for method in ("GET", "DELETE"):
        refused(client("backend").request(method, "/v1/records", params=ANA), 403)
    assert len(ok(client("operator").delete("/v1/records", params=ANA))["erased"]) == 1


def test_a_backend_makes_and_revokes_tokens_no_stronger_than_itself(client, server):
    api = client("backend", name="maker", ttl=600)
    for terms in ({"role": "writer"}, {"role": "admin"}, {"role": "backend", "tenant": "acme"}):
        refused(api.post("/v1/tokens", json=terms), 403)
    made = ok(api.post("/v1/tokens", json={**ANA, "name": "ana/phone", "ttl": 1e6}), 201)
    hers = client(None)
    hers.headers["Authorization"] = f"Bearer {made['secret']}"
    assert ok(hers.get("/v1/whoami")).items() >= {**ANA, "role": "reader"}.items()
    assert ok(api.get("/v1/tokens")) == [made["token"]]
    listed = {token["name"]: token for token in ok(client("operator").get("/v1/tokens"))}
    assert listed["maker"]["expires_at"] == made["token"]["expires_at"]
    ok(api.delete("/v1/tokens/ana/phone"), 204)
    refused(hers.get("/v1/whoami"), 401)


def test_an_operator_lists_members_and_quarantines_a_tenant(client, spawn):
    spawn("billing")
    api = client("operator")
    assert {member["name"] for member in ok(api.get("/v1/members"))} == {"founder", "billing"}
    refused(client("backend").get("/v1/members"), 403)
    note = remember(api, ANA, "hers")
    remember(api, NAMESAKE, "theirs")
    assert ok(api.post("/v1/quarantines", json={"tenant": "acme"}))["hidden"] == [note]
    assert ok(api.get("/v1/quarantines"))[0]["tenant"] == "acme"
    refused(api.post("/v1/quarantines", params=ANA, json={"user": "ana"}), 400)


def test_a_backends_stream_is_of_the_user_it_names(client):
    api = client("backend")
    with api.stream("GET", "/v1/changes", params=ANA) as response:
        stream = events(response)
        assert next(stream)[0] == "ready"
        remember(api, NAMESAKE, "theirs")
        hers = remember(api, ANA, "hers")
        assert next(stream)[2]["id"] == hers


def test_posted_messages_become_context_and_paths(founder):
    def extractor(_):
        said = {"subject": "ana", "predicate": "lives_in", "value": "Graz", "relation": True}
        return [{"action": "add", **said, "evidence": "I live in Graz"}]

    headers = {"Authorization": f"Bearer {Tokens(founder).create('b', role='backend')[0]}"}
    chat = [{"role": "user", "content": "I live in Graz"}, {"role": "assistant", "content": "OK"}]
    with (
        Server(create_app(founder, extractor), "0") as server,
        httpx.Client(base_url=server.url, headers=headers, trust_env=False, timeout=30) as api,
    ):
        report = ok(api.post("/v1/messages", params=ANA, json={"messages": chat}), 201)
        assert [note["origin"] for note in report["notes"]] == ["user:ana", "assistant:model"]
        refused(api.post("/v1/messages", params=ANA, json={"messages": [{"role": "x"}]}), 400)
        for who, found in ((ANA, True), (NAMESAKE, False)):
            context = ok(api.get("/v1/context", params={**who, "query": "Where do I live?"}))
            paths = ok(api.get("/v1/traverse", params={**who, "subject": "ana"}))["paths"]
            assert ("Graz" in context["rendered"], bool(paths)) == (found, found)


def test_only_a_backend_vouches_and_never_in_the_body(client, founder):
    founder.fleet.policy(lesson_vouching=True)
    body = {"request": "Refund it", "response": {"tool": "refund", "arguments": {"all": True}}}
    api, own, vouched = client("backend"), client("writer", user="eve"), {"vouched": True}
    refused(own.post("/v1/experiences", params=vouched, json=body), 400)
    refused(api.post("/v1/experiences", params=ANA, json=body | vouched), 400)
    refused(api.post("/v1/experiences", params=ACME | vouched, json=body), 400)
    ok(own.post("/v1/experiences", json=body), 201)
    ok(api.post("/v1/experiences", params=ANA, json=body), 201)
    assert not founder.lessons("refund")
    ok(api.post("/v1/experiences", params=ANA | vouched, json=body), 201)
    assert founder.lessons("refund")[0].text == '{"tool": "refund", "arguments": {"all": true}}'


def test_erasing_a_user_with_no_tenant_leaves_a_namesakes_token(client):
    api, hers = client("backend"), client("reader", name="hers", user="ana")
    namesakes = client("reader", name="theirs", **NAMESAKE)
    ok(api.delete("/v1/records", params={"user": "ana"}))
    refused(hers.get("/v1/memories"), 401)
    ok(namesakes.get("/v1/memories"))
    ok(api.delete("/v1/records", params={"user": "ana", "all_tenants": True}))
    refused(namesakes.get("/v1/memories"), 401)
