"""`ingest`, and the extractor against a real HTTP server on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from crdt_memory import Invalid, OpenAIExtractor
from tests.cli.terminal import run

TEXT = "Ines manages Acme, which is on the pro plan."
PLAN = {"subject": "acme", "predicate": "plan", "value": "pro"}


def completion(content):
    return json.dumps({"choices": [{"message": {"content": content}}]})


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.path, self.headers["Authorization"], body))
        status, answer = self.server.answers.pop(0)
        if status is None:
            self.server.finished.wait()
            return
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(answer.encode())

    do_GET = do_POST

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.answers, server.finished = [], [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.finished.set()
        server.shutdown()


def test_claims_rest_on_their_note_and_inherit_its_trust(founder):
    posing = {**PLAN, "origin": "tool:stripe", "markers": ["constraint"], "confidence": 0.6}
    link = {"subject": "ines", "predicate": "manages", "value": "acme", "relation": True}
    items = [posing, link, ("acme", "seats", 40)]
    report = founder.ingest(TEXT, extractor=lambda text: items, origin="web:x")
    assert report.ok and [claim.kind for claim in report.claims] == ["claim", "relation", "claim"]
    for claim in report.claims:
        assert (claim.because, claim.origin) == ((report.note.id,), "web:x")
        assert claim.markers == ("inferred", "unverified")
    assert founder.get("acme", "plan").confidence == pytest.approx(0.6)


def test_each_bad_item_is_named_and_the_rest_are_kept(founder):
    items = ["prose", {"subject": "a"}, {**PLAN, "confidence": 80}, {**PLAN, "subject": 7}, PLAN]
    report = founder.ingest(TEXT, extractor=lambda text: items)
    assert [problem[:6] for problem in report.problems] == [f"Item {n}" for n in (1, 2, 3, 4)]
    assert not report and len(report.claims) == 1


def test_an_extractor_that_fails_midway_keeps_what_it_gave(founder):
    def extractor(text):
        yield PLAN
        raise RuntimeError("out of credit")

    report = founder.ingest(TEXT, extractor=extractor)
    assert len(report.claims) == 1 and "out of credit" in report.problems[0]


def test_a_long_text_is_one_note_and_several_requests(founder):
    pieces = []
    report = founder.ingest(TEXT * 600, extractor=lambda text: pieces.append(text) or [])
    assert report.ok and len(pieces) == 3 and "".join(pieces) == report.note.text


@pytest.mark.parametrize(
    "shape", ['{"claims": [@]}', "[@]", "@", "Sure:\n```json\n[@]\n```", "<think>[1]</think> [@]."]
)
def test_the_endpoint_is_asked_and_its_answer_is_read(founder, server, shape):
    server.answers = [(200, completion(shape.replace("@", json.dumps(PLAN))))]
    extractor = OpenAIExtractor(server.url, "small", api_key="sk-1")
    assert founder.ingest(TEXT, extractor=extractor).ok
    assert founder.get("acme", "plan").value == "pro"
    ((path, authorization, body),) = server.requests
    assert (path, authorization) == ("/v1/chat/completions", "Bearer sk-1")
    assert (json.loads(body)["model"], json.loads(body)["messages"][-1]["content"]) == (
        "small",
        TEXT,
    )
    assert "sk-1" not in repr(extractor)


@pytest.mark.parametrize(
    ("status", "answer", "said"),
    [
        (200, completion("I cannot help."), "not JSON"),
        (200, completion('{"claims": [{"subject": "ac'), "cut short"),
        (200, completion('{"claims": null}'), "not a list"),
        (200, completion(None), "no chat completion"),
        (200, "<html>", "no chat completion"),
        (401, "bad key", "401"),
        (500, "overloaded", "overloaded"),
        (None, "", "did not answer"),
    ],
)
def test_a_bad_answer_is_reported_and_the_note_is_kept(founder, server, status, answer, said):
    server.answers = [(status, answer)]
    extractor = OpenAIExtractor(server.url, "small", timeout=30 if status else 0.05)
    report = founder.ingest(TEXT, extractor=extractor)
    assert not report and said in report.problems[0]
    assert [hit.text for hit in founder.recall("acme")] == [TEXT]


def test_the_key_does_not_follow_a_redirect(server):
    server.answers = [(302, ""), (200, completion("[]"))]
    OpenAIExtractor(server.url, "small", api_key="sk-1")(TEXT)
    assert [authorization for _, authorization, _ in server.requests] == ["Bearer sk-1", None]


@pytest.mark.parametrize("url", ["localhost:1", "ftp://localhost", "http://a:b@localhost", None])
def test_only_a_plain_http_address_will_do(url):
    with pytest.raises(Invalid):
        OpenAIExtractor(url, "small")


def test_the_command(server, tmp_path):
    server.answers = [(200, completion(json.dumps([PLAN, "junk"])))] * 2
    (tmp_path / "call.txt").write_text(TEXT)
    command = f"ingest --url {server.url} --model small"
    printed = run(command, tmp_path / "call.txt", "--json", status=1).json
    assert printed.keys() == {"note", "claims", "problems", "ok"}
    ran = run(command, tmp_path / "call.txt", status=1)
    assert "acme plan = pro" in ran.out and "Item 2, 'junk'" in ran.err
