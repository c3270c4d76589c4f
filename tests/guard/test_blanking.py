"""What is blanked, and which responses agree, in prose, JSON, code and SQL."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crdt_memory._guard.blanking import blank


@pytest.mark.parametrize(
    ("asked", "response", "expected"),
    [
        ("Refund order 48213", "Call refund(order=48213)", "Call refund(order=<value>)"),
        ("Where is INV-2041?", "Look up INV-2041 in billing.", "Look up <value> in billing."),
        ("Who paid?", "Ask ines@example.org at 10.0.0.7", "Ask <value> at <value>"),
        ("Docs?", "See https://example.org/a?b=1.", "See <value>."),
        ("A table in New York", "Search the guide for New York.", "Search the guide for <value>."),
        ("weather in paris", "get_weather(city=paris)", "get_weather(city=<value>)"),
        ("The price of aspirin?", "Look up the price of aspirin", "Look up the price of <value>"),
        ("top three films", "films.head(3).round(2)", "films.head(<value>).round(2)"),
        ("Sales since 07/2025", "where day >= '2025-07'", "where day >= '<value>'"),
        (
            "refund the order for blue mugs",
            '{"tool": "refund", "order": "blue mugs"}',
            '{"tool": "refund", "order": "<value>"}',
        ),
        (
            "orders of bob",
            """{"sql": "select * from orders where name = 'bob'"}""",
            """{"sql": "select * from orders where name = '<value>'"}""",
        ),
        ("Hash it", "Don't use t1.icd9_code; it's sha256", "Don't use t1.icd9_code; it's sha256"),
        ("退款订单48213", "为订单48213退款", "为订单<value>退款"),
        ("Who?", "select * from t where id=77120;", "select * from t where id=<value>;"),
        ("Who?", "user_77120, a1b2c3d4-e5f6-4a7b, 555-123-4567", "<value>, <value>, <value>"),
        ("f", "def f():\n    return  None", "def f():\n    return None"),
    ],
)
def test_identifiers_and_copied_values_are_blanked(asked, response, expected):
    assert blank(asked, response)[0].text() == expected


def agree(first, second):
    return blank(*first)[0].key() == blank(*second)[0].key()


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (
            ("Fly to Paris", "Search flights to Paris."),
            ("Fly to San Jose", "Search flights to San Jose."),
        ),
        (("ward 52", "ward = 52"), ("ward 7107", "ward = 7107")),
        (("first", "order by day asc"), ("last", "order by day desc")),
        (("slow", "Wait 5 minutes."), ("stuck", "Wait 10 minutes.")),
    ],
)
def test_responses_that_differ_in_values_or_settings_agree(first, second):
    assert agree(first, second)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (("refund it", '{"tool": "refund"}'), ("cancel it", '{"tool": "cancel"}')),
        (("refund it", "refund(order)"), ("cancel it", "cancel(order)")),
        (("a brush", 'search("floss")'), ("a brush", 'search("a brush")')),
        (("x", "Do delete it."), ("x", "Do not delete it.")),
        (("x", "rm /tmp/x"), ("x", "rm / tmp/x")),
        (("x", "ls -r"), ("x", "ls -R")),
        (("x", "run it"), ("x", "run\u200b it")),
    ],
)
def test_responses_that_do_different_things_do_not_agree(first, second):
    assert not agree(first, second)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.text("ab \"'=:(){}<>\\\n-.,_", max_size=30), st.integers(1000, 10**9))
def test_no_long_number_survives_whatever_surrounds_it(around, number):
    template, _ = blank("hello", f"{around}{number}{around[::-1]}")
    assert str(number) not in template.text()
