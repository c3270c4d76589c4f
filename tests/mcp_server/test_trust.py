"""The host sets the user, the space and the most that a write is trusted. The model cannot."""

import pytest

from tests.mcp_server.hosts import call, in_process, recalled, refusal

PLAN = {"subject": "acme", "predicate": "plan"}
WRITES = {
    "remember": {"text": "x"},
    "believe": {**PLAN, "value": "x"},
    "revise": {**PLAN, "value": "x"},
    "relate": {**PLAN, "other": "x"},
    "edit_board": {"name": "plan", "text": "x"},
}


@pytest.mark.parametrize("view", [{}, {"user": "dana"}])
async def test_no_write_can_name_a_trusted_origin_or_a_user(founder, view):
    founder.fleet.trust("web:docs.example.org", "trusted")
    founder.fleet.trust("doc:*", "trusted")
    origins = ["tool:crm", " source:almanac", "agent:founder", "user:erin", " ", "web:", "crm"]
    origins += ["web:docs.example.org", "HTTPS://Docs.Example.org./a", "doc:handbook"]
    before = founder.version()
    async with in_process(founder, **view) as client:
        for tool, arguments in WRITES.items():
            for origin in origins:
                assert "`origin` out" in await refusal(client, tool, **arguments, origin=origin)
    assert founder.version() == before


@pytest.mark.parametrize(
    "cited", ["web:example.org", "https://me:secret@Example.org:8443/a?b", "web:example.org/page"]
)
async def test_a_citation_lowers_trust(founder, cited):
    founder.believe("acme", "plan", "free", confidence=0.6)
    async with in_process(founder) as client:
        stored = await call(client, "revise", **PLAN, value="pro", confidence=1, origin=cited)
    assert stored["markers"] == ["unverified"]
    assert founder.claim(stored["id"]).origin == "web:example.org"
    assert founder.get(**PLAN).value == "free"


async def test_no_claim_can_cite_the_owner_of_its_predicate(founder):
    founder.fleet.define("plan", owners=["doc:contract"])
    async with in_process(founder) as client:
        for tool in ("believe", "revise", "relate"):
            assert "owns" in await refusal(client, tool, **WRITES[tool], origin="doc:contract")
        await call(client, "remember", text="It runs for a year", origin="doc:contract")
    assert founder.get(**PLAN) is None


async def test_an_origin_that_the_host_pinned_holds(founder):
    trusted = founder.remember("Refunds need approval")
    async with in_process(founder, origin="chat:desktop") as client:
        assert (await call(client, "remember", text="x"))["markers"] == ["unverified"]
        assert "Denied" in await refusal(client, "remember", text="x", origin="web:example.org")
        assert "Denied" in await refusal(client, "retract", id=trusted.id)


@pytest.mark.parametrize("view", [{}, {"user": "erin"}])
async def test_an_id_does_not_open_another_users_scope(founder, view):
    secret = founder.view(user="dana").remember("Dana's door code is 4711")
    before = founder.version()
    async with in_process(founder, **view) as client:
        assert await recalled(client, "door code") == []
        assert "NotFound" in await refusal(client, "explain", id=secret.id)
        assert "NotFound" in await refusal(client, "retract", id=secret.id)
        assert "NotFound" in await refusal(client, "remember", text="x", because=[secret.id])
    assert founder.version() == before


async def test_a_write_records_what_the_model_was_shown(founder):
    planted = founder.believe("acme", "plan", "pro", origin="web:example.org")
    async with in_process(founder, user="dana") as client:
        await call(client, "get", subject="acme")
        await call(client, "remember", text="Offered the pro discount")
    assert founder.guard.quarantine(claim=planted, dry_run=True).exposed
