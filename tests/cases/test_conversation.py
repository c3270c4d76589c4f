"""Ways in which `ingest` lost a claim, or kept a wrong one, with no warning."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from crdt_memory import OpenAIExtractor

NUTS = {"subject": "Mia", "predicate": "allergic_to", "value": "nuts"}
CITY = {"subject": "Mia", "predicate": "city", "value": "Graz"}


@pytest.fixture
def endpoint(monkeypatch):
    """An extractor whose server gives these answers: a status, or a choice."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            answer = answers.pop(0)
            self.send_response(answer if isinstance(answer, int) else 200)
            self.send_header("Retry-After", "0")
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [answer]}).encode())

    answers = []
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        yield lambda *given: answers.extend(given) or OpenAIExtractor(url, "small")
        server.shutdown()


def test_two_values_from_one_extraction_both_hold(founder):
    report = founder.ingest("...", extractor=lambda _: [NUTS, {**NUTS, "value": "penicillin"}])
    belief = founder.get("Mia", "allergic_to")
    assert report.ok and set(belief.values) == {"nuts", "penicillin"} and belief.settled


def test_one_object_a_line(founder):
    report = founder.ingest("...", extractor=lambda _: f"{json.dumps(NUTS)}\n{json.dumps(CITY)}")
    assert report.ok and len(founder.beliefs()) == 2


@pytest.mark.parametrize("reason", ["length", None])
def test_a_draft_in_reasoning_that_was_cut_off_is_not_stored(founder, endpoint, reason):
    message = {"content": f"<think>Perhaps {json.dumps([NUTS])}. But wait"}
    report = founder.ingest(
        "...", extractor=endpoint({"message": message, "finish_reason": reason})
    )
    assert "cut short" in report.problems[0] and founder.beliefs() == []


def test_a_confidence_in_quotes_is_read(founder):
    report = founder.ingest("...", extractor=lambda _: [{**NUTS, "confidence": "0.9"}])
    assert [claim.confidence for claim in report.claims] == [0.9]


def test_a_busy_server_is_asked_again(founder, endpoint):
    extractor = endpoint(429, {"message": {"content": json.dumps([NUTS])}})
    assert len(founder.ingest("...", extractor=extractor).claims) == 1


def test_a_refusal_is_named(founder, endpoint):
    extractor = endpoint({"message": {"content": None, "refusal": "I cannot."}})
    (problem,) = founder.ingest("...", extractor=extractor).problems
    assert "refused" in problem and "I cannot." in problem and "address" not in problem


@pytest.mark.parametrize("mark", [{"denial": True}, {"action": "deny"}, {"kind": "denial"}])
def test_a_denial_is_not_an_assertion(founder, mark):
    report = founder.ingest("...", extractor=lambda _: [{**NUTS, **mark}])
    assert [claim.kind for claim in report.claims] == ["denial"]


@pytest.mark.parametrize("dated", [{}, {"valid_from": "2024-01-01"}])
def test_an_old_chat_does_not_undo_a_newer_fact(founder, dated):
    founder.believe("Mia", "city", "Vienna", **dated)
    assert founder.ingest("...", extractor=lambda _: [CITY], occurred_at="2020-05-01").ok
    belief = founder.get("Mia", "city")
    assert belief.value == "Vienna" and belief.settled


def test_erasing_a_note_takes_what_was_extracted_from_it(founder, tmp_path):
    said = "Mia swells up from nuts."
    report = founder.ingest(said, extractor=lambda _: [{**NUTS, "evidence": said}])
    assert set(founder.erase(claim=report.note).erased) == {report.note.id, report.claims[0].id}
    assert founder.history("Mia", "allergic_to") == []
    founder.close()
    files = [path for path in (tmp_path / "founder").iterdir() if path.is_file()]
    assert files and not any(b"swells" in path.read_bytes() for path in files)
