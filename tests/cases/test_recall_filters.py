"""`where=`: lists, ranges and `$or`. What it cannot mean is refused."""

import pytest

from crdt_memory import Invalid

NOTES = {
    "a": {"tags": ["finance", "q3"], "priority": 3, "due": "2030-01-05", "case": {"open": True}},
    "b": {"tags": ["ops"], "priority": 1, "team": "sre", "links": [{"to": 7}]},
    "c": {"tags": [], "priority": "high", "team": "web", "$kind": "form"},
    "d": {"priority": True, "saved": {"$gte": 2}},
    "e": None,
}


@pytest.fixture
def found(founder):
    for name, metadata in NOTES.items():
        founder.remember(f"report {name}", metadata=metadata)
    return lambda where: "".join(sorted(h.text[-1] for h in founder.recall("report", where=where)))


def test_lists_ranges_and_alternatives(found):
    for where, expected in [
        ({"tags": ["finance"]}, "a"),
        ({"tags": "finance"}, "a"),
        ({"tags": ["q3", "finance"]}, "a"),
        ({"tags": ["finance", "ops"]}, ""),
        ({"tags": []}, "c"),
        ({"team": ["sre", "web"]}, "bc"),
        ({"tags": {"$in": ["finance", "ops"]}}, "ab"),
        ({"tags": {"$nin": ["finance", "ops"]}}, "cde"),
        ({"tags": {"$all": ["finance", "q3"]}}, "a"),
        ({"tags": {"$eq": ["finance"]}}, ""),
        ({"priority": {"$gte": 2}}, "a"),
        ({"priority": {"$gt": 0, "$lt": 3}}, "b"),
        ({"priority": 1}, "b"),
        ({"due": {"$lte": "2030-02"}}, "a"),
        ({"team": {"$ne": "sre"}}, "acde"),
        ({"team": {"$exists": False}}, "ade"),
        ({"$or": [{"team": "web"}, {"case": {"open": True}}]}, "ac"),
        ({"$and": [{"team": {"$exists": True}}, {"$not": {"tags": "ops"}}]}, "c"),
        ({"links": {"to": 7}}, "b"),
    ]:
        assert found(where) == expected, where


def test_a_dollar_key_that_metadata_has_is_a_key(found):
    assert found({"$kind": "form"}) == "c"
    assert found({"saved": {"$gte": 2}}) == "d"
    assert found({"$ref": "#/a"}) == ""


def test_what_cannot_be_meant_is_refused(found):
    for where in [
        {"priority": {"$gteq": 2}},
        {"$or": [{"team": {"$regex": "s"}}]},
        {"$or": {"team": "web"}},
        {"$or": []},
        {"team": {"$in": "web"}},
        {"priority": {"$gt": None}},
        {"team": {"$exists": "no"}},
    ]:
        with pytest.raises(Invalid, match="hint:"):
            found(where)


def test_a_refusal_does_not_tell_of_another_users_keys(founder):
    founder.view(user="ann").remember("report", metadata={"$secret": 1})
    assert founder.view(user="ann").recall("report", where={"$secret": 1})
    with pytest.raises(Invalid):
        founder.view(user="bob").recall("report", where={"$secret": 1})


def test_negation_over_objects_and_missing_fields(founder):
    for name, metadata in {
        "a": {"items": [{"sku": "x"}, {"sku": "y"}, {}], "owner": "ann", "p": {"q": 1}},
        "b": {"items": [{"sku": "y"}], "owner": None, "p.q": 1},
        "c": {"items": []},
    }.items():
        founder.remember(f"report {name}", metadata=metadata)
    for where, expected in [
        ({"items": {"sku": {"$ne": "x"}}}, "bc"),
        ({"items": {"sku": {"$nin": ["x"]}}}, "bc"),
        ({"items": {"sku": {"$not": {"$eq": "x"}}}}, "bc"),
        ({"items": {"sku": {"$exists": False}}}, "c"),
        ({"items": {"sku": {"$all": ["x", "y"]}}}, "a"),
        ({"items": [{"sku": "x"}, {"sku": "y"}]}, "a"),
        ({"items": {"$all": []}}, ""),
        ({"owner": {"$eq": None}}, "bc"),
        ({"owner": {"$in": [None]}}, "bc"),
        ({"owner": {"$ne": None}}, "a"),
        ({"owner": {"$nin": [None]}}, "a"),
        ({"owner": None}, "b"),
        ({"p.q": 1}, "b"),
    ]:
        hits = founder.recall("report", where=where)
        assert "".join(sorted(hit.text[-1] for hit in hits)) == expected, where
