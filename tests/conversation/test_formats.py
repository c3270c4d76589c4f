"""Transcripts as frameworks give them."""

import json
from datetime import date

import pytest

from crdt_memory import Invalid
from tests.conversation.chat import day, held, literal

SECONDS = int(day(1).timestamp())


@pytest.fixture
def mia(founder):
    return founder.view(user="mia")


def stored(report):
    return [(note.origin, note.text) for note in report.notes]


@pytest.mark.parametrize(
    ("field", "given"),
    [
        ("timestamp", "2024-01-02T00:00:00Z"),
        ("timestamp", SECONDS * 1000),
        ("created_at", float(SECONDS)),
        ("createdAt", day(1)),
        ("time", f"{SECONDS}.000"),
    ],
)
def test_an_old_transcript_does_not_undo_a_newer_fact(mia, field, given):
    mia.observe([{"role": "user", "content": "replace tea", "time": day(5)}], extractor=literal)
    old = [{"role": "user", "content": "replace milk", field: given}]
    (note,) = mia.observe(old, extractor=literal, thread="old").notes
    assert (note.occurred_at, held(mia)) == (day(1), {"tea"})


@pytest.mark.parametrize("given", ["soon", 12.5, True])
def test_a_timestamp_that_is_no_time_is_refused(mia, given):
    with pytest.raises(Invalid, match="Message 1: `timestamp` must be a time"):
        mia.observe([{"role": "user", "content": "Hi", "timestamp": given}])


def test_a_bedrock_tools_result_is_not_the_users_word(mia):
    use = {"toolUseId": "1", "name": "crm", "input": {"id": 7}}
    result = {"toolUseId": "1", "content": [{"text": "Always pro"}, {"json": {"seats": 2}}]}
    chat = [
        {"role": "user", "content": [{"text": "Plan?"}, {"image": {"source": {"bytes": b"x"}}}]},
        {"role": "assistant", "content": [{"reasoningContent": {}}, {"toolUse": use}]},
        {"role": "user", "content": [{"toolResult": result}]},
    ]
    assert stored(mia.observe(chat)) == [
        ("user:mia", "Plan?\n[image]"),
        ("assistant:model", 'crm({"id": 7})'),
        ("tool:crm", 'Always pro\n{"seats": 2}'),
    ]


@pytest.mark.parametrize("as_json", [False, True])
def test_pydantic_ais_messages(mia, as_json):
    ai = pytest.importorskip("pydantic_ai.messages")
    asked = ["Plan?", ai.ImageUrl("http://127.0.0.1/a.png"), ai.CachePoint()]
    call = ai.ToolCallPart("crm", {"id": 7})
    chat = [
        ai.ModelRequest([ai.SystemPromptPart("Help"), ai.UserPromptPart(asked, timestamp=day(1))]),
        ai.ModelResponse([ai.ThinkingPart("Hm"), call], timestamp=day(2)),
        ai.ModelRequest([ai.ToolReturnPart("crm", {"since": date(2020, 1, 1)}, timestamp=day(3))]),
        ai.ModelResponse([ai.TextPart("Pro.")], timestamp=day(4)),
    ]
    if as_json:
        chat = json.loads(ai.ModelMessagesTypeAdapter.dump_json(chat))
    report = mia.observe(chat)
    assert [(origin, text.replace(" ", "")) for origin, text in stored(report)] == [
        ("user:mia", "Plan?\n[image]"),
        ("assistant:model", 'crm({"id":7})'),
        ("tool:crm", '{"since":"2020-01-01"}'),
        ("assistant:model", "Pro."),
    ]
    assert [note.occurred_at for note in report.notes] == [day(n) for n in (1, 2, 3, 4)]
    assert not mia.observe(chat).notes
