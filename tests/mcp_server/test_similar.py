"""A write answers with the near names and similar notes that exist."""

import pytest

from crdt_memory import Memory
from tests.mcp_server.hosts import call, in_process, text_of


@pytest.mark.parametrize(
    ("known", "written", "is_near"),
    [
        ("Payments API", "payments_api", True),
        ("Zoë Müller", "zoe muller", True),
        ("postgres", "postgers", True),
        ("payments", "payments service", True),
        ("payments-service", "payments", True),
        ("Acme Inc", "acme", True),
        ("acme", "acme", False),
        ("task 1", "task 12", False),
        ("task", "task 1", False),
        ("v1.23", "v12.3", False),
        ("payments api", "billing api", False),
        ("ana", "ada", False),
    ],
)
async def test_near_subjects(founder, known, written, is_near):
    founder.believe(known, "tier", 1)
    async with in_process(founder) as client:
        stored = await call(client, "believe", subject=written, predicate="tier", value=2)
    assert stored.get("near_subjects", []) == [known] * is_near
    assert founder.claim(stored["id"]).subject == written


@pytest.mark.parametrize(
    ("known", "written", "is_near"),
    [
        ("owner", "owned_by", True),
        ("owned by", "owner", True),
        ("depends on", "dependency", True),
        ("email", "email address", True),
        ("depends on", "Depends_On", False),  # These are one already.
        ("plan", "planet", False),
        ("start date", "end date", False),
    ],
)
async def test_near_predicates_of_any_subject(founder, known, written, is_near):
    founder.believe("api", known, "x")
    async with in_process(founder) as client:
        stored = await call(client, "believe", subject="billing", predicate=written, value="y")
    assert stored.get("near_predicates", []) == [known] * is_near


async def test_every_name_in_a_call_is_checked_and_an_alias_is_not_offered(founder):
    founder.relate("api", "depends on", "Postgres")
    async with in_process(founder) as client:
        link = {"subject": "billing", "predicate": "depends on", "other": "postgres"}
        assert '"Postgres". Use one' in await text_of(client, "relate", **link)
        assert (await call(client, "remember", text="x", about="API"))["near_subjects"] == ["api"]
        assert (await call(client, "get", subject="Billing"))["near_subjects"] == ["billing"]
        founder.fleet.alias("Postgres", "postgres")
        assert "near_subjects" not in await call(client, "relate", **link)


async def test_similar_notes_are_offered_and_none_is_replaced(founder):
    old = founder.remember("The deploy window is Tuesday")
    founder.remember("The window in the kitchen will not close, and the landlord knows")
    async with in_process(founder) as client:
        for text in ("The deploy window moved to Thursday", old.text):
            stored = await call(client, "remember", text=text, key="window")
            assert [item["id"] for item in stored["similar"]] == [old.id[:12]]
        assert "similar" not in await call(client, "remember", text="Lunch is at noon")
    assert founder.claim(old).status == "live"


async def test_nothing_hidden_or_unverified_is_offered(founder):
    text = "The deploy window is Tuesday"
    founder.view(user="erin").remember(text, about="Deploys")
    founder.remember(text, about="DEPLOYS", origin="web:example.org")
    founder.retract(founder.remember(text, about="deploys!"))
    async with in_process(founder, user="dana") as client:
        first = await call(client, "remember", text=text, about="deploys")
        second = await call(client, "remember", text=text, about="deploy")
    assert not {"similar", "near_subjects"} & first.keys()
    assert [item["id"] for item in second["similar"]] == [first["id"]]
    assert second["near_subjects"] == ["deploys"]


async def test_a_write_never_waits_for_the_embedder(tmp_path):
    asked = []
    with Memory.open(tmp_path / "agent", embedder=asked.append) as memory:
        memory.remember("The deploy window is Tuesday")
        async with in_process(memory) as client:
            assert (await call(client, "remember", text="The deploy window moved"))["similar"]
    assert not asked
