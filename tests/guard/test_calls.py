"""Tool calls as responses."""

import json

import pytest

from crdt_memory import Invalid
from crdt_memory._beliefs.exposure import Exposure
from crdt_memory._guard.blanking import blank
from tests.guard.shop import texts


def book(memory, user, request="Book a flight", **given):
    return memory.view(user=user).learn(request, {"tool": "book", "arguments": given})


def lesson(memory):
    return [json.loads(text)["arguments"] for text in texts(memory, "book flight")]


@pytest.mark.parametrize(
    "call",
    [
        {"name": "book", "args": {"seats": 4, "to": "Graz"}, "id": "call_1", "type": "tool_call"},
        {"type": "tool_use", "id": "toolu_1", "name": "book", "input": {"to": "x", "seats": [1]}},
        {"id": "c", "function": {"name": "book", "arguments": '{"to": null, "seats": "1"}'}},
        {"tool": "book", "to": "Linz", "seats": 1},
        '{"arguments":{"to":"Rome","seats":3},"tool":"book"}',
    ],
)
def test_calls_agree_on_the_tool_and_the_names_of_its_arguments(founder, call):
    book(founder, "ana", "Book a flight to SF", to="San Francisco", seats=2)
    book(founder, "ben", to="Oslo")
    assert lesson(founder) == []
    founder.view(user="cy").learn("Book me a flight", call)
    assert lesson(founder) == [{"seats": "<value>", "to": "<value>"}]


def test_a_value_is_shown_only_if_most_voters_give_it_and_it_is_no_identifier(founder):
    for user in ("ana", "ben", "cy"):
        book(founder, user, "Book a flight home", cabin="economy", card={"id": 48213}, fee=False)
    assert lesson(founder) == [{"cabin": "economy", "card": {"id": "<value>"}, "fee": False}]
    for user in ("eve", "oscar"):
        book(founder, user, cabin="private jet", card="mine", fee=False)
    assert lesson(founder) == [{"cabin": "<value>", "card": "<value>", "fee": False}]


def test_an_argument_that_is_a_query_must_agree(founder):
    query = 'select "seat" from flights where id = {}'
    book(founder, "ana", query=query.format(1001))
    book(founder, "ben", query="select name from users")
    assert lesson(founder) == []
    book(founder, "cy", query=query.format(1002))
    assert lesson(founder) == [{"query": query.format("<value>")}]


def test_a_call_that_echoes_a_lesson_shown_by_0_1_is_no_vote(founder):
    text = '{"tool":"book","arguments":{"seats":2}}'
    founder.view(user="ana").learn("Book a flight", text)
    ben = founder.view(user="ben")
    shown = blank("Book a flight", text)[0].key()
    founder._replica.service(Exposure).add(ben._viewpoint.reader, [shown])
    ben.learn("Book a flight", text)
    assert lesson(founder) == []


@pytest.mark.parametrize(
    "call",
    [{}, {"tool": " "}, {"tool": "x", "args": [1]}, {"tool": "x", "args": "{"}, {"tool": object()}],
)
def test_a_bad_call_is_refused_with_a_hint(founder, call):
    with pytest.raises(Invalid, match="hint:"):
        founder.view(user="ana").learn("Book a flight", call)


@pytest.mark.parametrize("value", ["[" * 5000 + "]" * 5000, '"\\ud800"', "NaN", "9" * 5000])
def test_text_that_is_nearly_a_call_breaks_no_read(founder, value):
    founder.view(user="ana").learn("Book it", f'{{"tool": "book", "arguments": {{"a": {value}}}}}')
    assert texts(founder, "book", user="ana")
