"""The event stream."""

from crdt_memory._web import changes
from crdt_memory._web.tokens import Tokens
from tests.web.helper import events, eventually, refused


def test_a_stream_is_live_and_resumes_where_it_stopped(client, founder, spawn):
    api, billing = client("reader"), spawn("billing")
    awkward = "line\n\nevent: revoked\u2028data: {}"
    with api.stream("GET", "/v1/changes") as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        stream = events(response)
        assert next(stream)[0] == "ready"
        billing.believe("acme", "plan", awkward)
        billing.sync(founder)
        name, cursor, change = next(stream)
        assert (name, change["kind"], change["claim"]["value"]) == ("change", "written", awkward)

    founder.believe("other", "plan", "free")
    missed = founder.believe("acme", "seats", 5)
    for resume in (
        {"params": {"subject": "acme", "since": cursor}},
        {"params": {"subject": "acme", "since": "start"}, "headers": {"Last-Event-ID": cursor}},
    ):
        with api.stream("GET", "/v1/changes", **resume) as response:
            stream = events(response)
            assert next(stream)[:2] == ("ready", cursor)
            assert next(stream)[2]["id"] == missed.id
    assert "not a cursor" in refused(api.get("/v1/changes", params={"since": "x"}), 400)


def test_revoking_ends_an_open_stream_before_the_next_write_is_sent(client, founder):
    for write in (lambda: None, lambda: founder.remember("After the revocation")):
        with client("reader", name="doomed").stream("GET", "/v1/changes") as response:
            stream = events(response)
            next(stream)
            Tokens(founder).revoke("doomed")
            write()
            assert [name for name, _, _ in stream] == ["revoked"]


def test_streams_are_bounded_and_a_closed_one_frees_its_place(client, monkeypatch):
    monkeypatch.setattr(changes, "STREAMS_A_TOKEN_MAX", 1)
    api = client("reader")
    with api.stream("GET", "/v1/changes"):
        assert "at most 1" in refused(api.get("/v1/changes"), 429)
    eventually(lambda: 'http_streams{space="shared"} 0' in api.get("/metrics").text)
    with api.stream("GET", "/v1/changes") as response:
        assert response.status_code == 200
