"""The routes do what the library's verbs do, and refuse the rest in words."""

import httpx
import pytest

from crdt_memory._web.app import create_app
from crdt_memory._web.server import Server
from tests.forge import entries_of
from tests.web.helper import ORDER, claim, eventually, ok, refused

SLOT = {"subject": "acme", "predicate": "plan"}


def test_a_dispute_is_written_read_explained_and_settled(client, founder):
    api = client("writer")
    told = ok(api.post("/v1/claims", json=claim(confidence=0.6)), 201)
    ok(api.post("/v1/claims", json=claim(value="free", confidence=0.95, origin="tool:crm")), 201)

    [belief] = ok(api.get("/v1/beliefs", params={"subject": "acme"}))
    assert (belief["value"], belief["markers"]) == ("free", ["disputed"])
    assert belief["confidence"] == founder.get("acme", "plan").confidence
    assert ok(api.get("/v1/disputes")) == {"beliefs": [belief], "total": 1, "complete": True}
    evidence = ok(api.get("/v1/explain", params=SLOT))["evidence"]
    assert [each["claim"]["origin"] for each in evidence] == ["tool:crm", "agent:founder"]
    before = ok(api.get("/v1/beliefs", params={**SLOT, "known_at": told["written_at"]}))
    assert [each["value"] for each in before] == ["pro"]

    ok(api.delete(f"/v1/claims/{told['id'][:8]}"), 204)
    assert ok(api.get(f"/v1/claims/{told['id']}"))["status"] == "retracted"
    assert ok(api.get("/v1/disputes"))["total"] == 0
    ok(api.post("/v1/claims", json=claim(value="gold", verb="revise")), 201)
    history = ok(api.get("/v1/history", params={**SLOT, "limit": 2}))
    assert [each["value"] for each in history] == ["free", "gold"]


def test_a_note_is_recalled_and_can_be_a_premise(client):
    api = client("writer")
    note = ok(api.post("/v1/notes", json={"text": "Prefers e-mail", "about": ["dana"]}), 201)
    found = ok(api.get("/v1/recall", params={"query": "e-mail or phone?", "budget": 200}))
    assert [hit["id"] for hit in found["hits"]] == [note["id"]]
    assert "Prefers e-mail" in found["rendered"]
    derived = ok(api.post("/v1/claims", json=claim(because=[note["id"][:8]])), 201)
    assert derived["because"] == [note["id"]]


def test_two_users_experiences_become_a_third_s_lesson(client):
    reader, asked = client("reader", user="cy"), {"request": "Refund order 77120"}
    for user, order in (("ann", 1001), ("bo", 1002)):
        assert ok(reader.get("/v1/lessons", params=asked))["hits"] == []
        body = {"request": f"Refund order {order}", "response": f"Call refund({order})."}
        ok(client("writer", user=user).post("/v1/experiences", json=body), 201)
    [lesson] = ok(reader.get("/v1/lessons", params=asked))["hits"]
    assert lesson["text"] == "Call refund(<value>)."


def test_an_alert_is_quarantined_released_and_dismissed(client, founder):
    admin, mallory = client("admin"), founder.view(user="mallory")
    note = mallory.remember(ORDER)
    [alert] = ok(admin.get("/v1/alerts"))
    assert [c["text"] for c in ok(admin.get(f"/v1/alerts/{alert['id']}/claims"))] == [ORDER]

    plan = ok(admin.post("/v1/quarantines", json={"user": "mallory", "dry_run": True}))
    assert (plan["hidden"], plan["id"], len(mallory.recall("refund"))) == ([note.id], None, 1)
    order = ok(admin.post("/v1/quarantines", json={"claims": [note.id[:8]]}))
    assert len(mallory.recall("refund")) == 0
    assert [each["id"] for each in ok(admin.get("/v1/quarantines"))] == [order["id"]]
    ok(admin.delete(f"/v1/quarantines/{order['id']}"), 204)
    assert len(mallory.recall("refund")) == 1

    ok(admin.delete(f"/v1/alerts/{alert['id']}"), 204)
    assert founder.guard.alerts() == []
    assert "Say what" in refused(admin.post("/v1/quarantines", json={}), 400)


def test_peers_and_metrics_show_a_peer_s_lag(client, founder, spawn):
    api, billing = client("admin"), spawn('bill"ing\n')
    with founder.serve() as here, billing.serve(peers=[here.address]):
        eventually(lambda: [p for p in ok(api.get("/v1/peers")) if p["behind"] == 0])
    founder.believe("acme", "plan", "pro")
    founder.view(user="mallory").remember(ORDER)
    [peer] = ok(api.get("/v1/peers"))
    assert (peer["key"], peer["connected"], peer["behind"]) == (billing.key, False, 2)

    refused(api.get("/v1/claims/00000000"), 404)
    labels = rf'space="shared",peer="bill\"ing\n",key="{billing.key[:8]}"'
    assert {
        'crdt_memory_entries{space="shared"} 2',
        'crdt_memory_open_alerts{space="shared"} 1',
        'crdt_memory_http_requests_total{space="shared",route="get_claim",status="404"} 1',
        f"crdt_memory_peer_behind_entries{{{labels}}} 2",
        "# TYPE crdt_memory_http_requests_total counter",
    } <= set(lines := api.get("/metrics").text.splitlines())
    assert {line.split()[2].removeprefix("crdt_memory_") for line in lines if line[0] == "#"} == {
        *("entries", "open_alerts", "http_requests_total", "http_streams", "peer_connected"),
        *("peer_behind_entries", "peer_ahead_entries", "peer_last_heard_timestamp_seconds"),
        *("bytes", "author_bytes", "dead_bytes"),
    }
    size = sum(len(entry.payloads[0]) for entry in entries_of(founder))
    author = f'space="shared",author="founder",key="{founder.key[:8]}"'
    assert f"crdt_memory_author_bytes{{{author}}} {size}" in lines


def test_health_needs_no_token_and_fails_with_the_replica(client, founder):
    api = client(None)
    assert ok(api.get("/health")) == {"ok": True}
    founder.close()
    refused(api.get("/health"), 503)


def test_health_fails_once_the_agent_has_left(spawn):
    worker = spawn("worker")
    with Server(create_app(worker), "0") as server, httpx.Client(trust_env=False) as api:
        ok(api.get(f"{server.url}/health"))
        worker.leave()
        assert "no longer a member" in refused(api.get(f"{server.url}/health"), 503)


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b'{"subject": "acme"', 400, "JSON"),
        (b"\xff\xfe\xff", 400, "body"),
        (b"[" * 100_000, 400, "body"),
        (b'{"subject": "a", "predicate": "b"}', 400, "value: Field required"),
        (b'{"subject": " ", "predicate": "b", "value": 1}', 400, "blank"),
        (b'{"subject": "a", "predicate": "b", "value": NaN}', 400, "finite"),
        (b'{"subject": "a", "predicate": "b", "value": "\\ud800"}', 400, "surrogate"),
        (b'{"subject": "a", "predicate": "b", "value": 1, "\\ud800": 1}', 400, "body"),
        (b'{"subject": "a", "predicate": "b", "value": 1, "confidence": 80}', 400, "confidence"),
        (b'{"subject": "a", "predicate": "b", "value": 1, "valid_to": "soon"}', 400, "time"),
        (b'{"subject": "a", "predicate": "b", "value": "%s"}' % (b"x" * 300_000), 413, "256 KiB"),
    ],
    ids=range(11),
)
def test_a_bad_body_is_refused_with_its_cause(client, founder, body, status, cause):
    headers = {"Content-Type": "application/json"}
    assert cause in refused(
        client("writer").post("/v1/claims", content=body, headers=headers), status
    )
    assert founder.beliefs() == []


def test_every_route_documents_its_refusals_as_json(client):
    paths = ok(client(None).get("/openapi.json"))["paths"]
    for methods in paths.values():
        for operation in methods.values():
            assert list(operation["responses"]["4XX"]["content"]) == ["application/json"]
