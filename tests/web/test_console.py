"""An operator's tasks, in Chromium: each with the keyboard alone, and each at 390 px."""

import json
import shutil

import pytest
from playwright.sync_api import expect

from crdt_memory import Memory
from tests.web.helper import ORDER
from tests.web.person import Person

pytestmark = pytest.mark.timeout(600)

LONG = "Thanks for sorting out the delivery last week, it all arrived in good order. " * 9


@pytest.fixture(params=["keyboard", "phone"])
def person(page, request):
    person = Person(page, request.param)
    yield person
    assert person.violations == [], person.violations


def test_putting_a_belief_right(person, page, visit, founder):
    founder.believe("acme", "plan", "free", confidence=0.9, origin="tool:crm", evidence="row 7")
    founder.believe("acme", "plan", "pro", confidence=0.7, origin="tool:billing")
    visit("operator")
    person.audit("graph")
    person.press(page.locator("#graph .belief"))
    expect(person.main.locator("h2")).to_be_focused()
    expect(person.main.locator("h2")).to_be_in_viewport()
    expect(page.locator(".evidence > .row")).to_contain_text(["dissents", "tool:crm"])
    person.audit("belief")

    person.button("Settle…", page.locator(".side[data-id=pro]"))
    expect(person.dialog).to_contain_text("tool:crm")
    person.audit("dialog")
    person.agree("Settle", "in place of", "Settled")
    settled = founder.get("acme", "plan")
    assert (settled.value, settled.settled) == ("pro", True)

    person.button("Correct…")
    person.type("New value", "gold")
    person.agree("Correct", "takes the place", "Corrected")
    person.sees("plan = gold")
    assert "confirmed" not in founder.get("acme", "plan").markers
    person.button("Confirm…")
    person.agree("Confirm", "your word", "Confirmed")
    assert "confirmed" in founder.get("acme", "plan").markers
    person.button("Retract all…")
    person.agree("Retract", "gold", "Retracted 1 claim")
    person.sees("Nothing is believed now")
    assert founder.get("acme", "plan") is None


def test_looking_up_exporting_and_erasing(person, page, visit, founder):
    dana = founder.view(tenant="acme", user="dana")
    dana.remember("Allergic to shellfish")
    dana.believe("dana", "city", "Vienna")
    founder.view(tenant="acme", user="bo").remember("Likes tea")
    founder.view(tenant="zenith", user="dana").remember("A namesake")
    visit("operator", "page=people")
    person.type("User", "dana")
    person.type("Tenant", "acme")
    person.button("Look up")
    person.sees("2 records", "shellfish", "dana city = Vienna")
    person.audit("people")
    with page.expect_download() as download:
        person.button("Export")
    exported = download.value.path().read_text()
    assert len(json.loads(exported)) == 2 and "shellfish" in exported

    person.button("Erase…")
    expect(person.dialog).to_contain_text("destroys 2 records")
    dana.remember("Written during the preview")
    person.agree("Erase for good", "destroys 3 records", "Erased 3")
    person.sees("Last erasure")
    assert "dana" not in page.url and len(dana.memories()) == 0

    person.type("Tenant", "acme")
    person.button("Look up")
    person.sees("1 record", "Likes tea")
    person.button("Erase…")
    person.agree("Erase for good", "destroys 1 record", "Erased 1")
    assert [claim.text for claim in founder.guard.claims()] == ["A namesake"]


def test_members_invites_and_aliases(person, page, visit, founder, spawn):
    billing = spawn("billing", voice="finance")
    billing.believe("Acme Corp", "plan", "pro")
    founder.believe("acme corp.", "city", "Vienna")
    founder.fleet.invite(name="repairs", role="reader", address="127.0.0.1:1")
    with founder.serve() as here, billing.serve(peers=[here.address]):
        visit("operator")
        person.tab("Members")
        cells = page.get_by_role("row").filter(has_text="billing").locator("td")
        expect(cells).to_contain_text(["billing", "writer", "finance", "0.", "in step"])
        expect(cells.locator("time")).to_have_count(1)
        expect(page.get_by_role("table", name="Invites")).to_contain_text("repairs")
        person.audit("members")

    person.tab("Aliases")
    person.sees("Acme Corp")
    person.audit("aliases")
    person.button("Accept…")
    person.agree("Accept", "weighed together", "read as one")
    person.sees("No two names look alike")
    assert founder.get("Acme Corp", "city").value == "Vienna"


def test_paging_filtering_and_links(person, page, visit, founder):
    with founder.batch() as batch:
        for n in range(23):
            batch.believe(f"shop {n}", "plan", "pro", origin="tool:crm")
            batch.believe(f"shop {n}", "plan", "free", origin="tool:billing")
            batch.remember(f"Parcel {n} went to depot {n * 37}")
    for n in range(22):
        founder.believe("van", "stop", f"stop-{n}")
    founder.remember(f"Parcel rules. {LONG}The end.", layer="procedural")
    visit("operator", "page=disputes")
    expect(page.locator("#disputes")).to_contain_text("See all 23")
    person.sees("1–20 of 23")
    person.audit("disputes")
    person.link("Next")
    person.sees("21–23 of 23")
    page.reload()
    person.sees("21–23 of 23")
    person.type("Filter the disputes", "shop 17")
    expect(person.main.locator("a.row")).to_have_count(1)
    person.press(person.main.locator("a.row"))
    person.sees("Evidence")
    page.go_back()
    expect(page.get_by_label("Filter the disputes")).to_have_value("shop 17")

    page.goto(page.url.partition("#")[0] + "#page=belief&subject=van&predicate=stop")
    person.link("Next")
    person.sees("21–22 of 22", "stop-0")
    person.type("Filter the history", "stop-13")
    expect(page.locator(".past")).to_have_count(1)

    person.type("Search", "parcel")
    person.sees("1–20")
    person.link("Next")
    person.sees("21–24")
    layer = page.get_by_label("Layer")
    if person.way == "keyboard":
        person.reach(layer)
        page.keyboard.press("End")
    else:
        layer.select_option("procedural")
    expect(person.main.locator("a.row")).to_have_count(1)
    person.audit("search")
    person.press(person.main.locator("a.row"))
    person.sees("In full", "The end.")
    page.reload()
    person.sees("The end.")
    person.audit("note")


def test_reading_alerts_in_full(person, page, visit, founder, merge, tmp_path):
    founder.view(tenant="acme", user="mallory").remember(LONG + ORDER)
    namesake = founder.view(tenant="zenith", user="mallory")
    namesake.remember("Harmless")
    founder.spawn(tmp_path / "agent").close()
    shutil.copytree(tmp_path / "agent", tmp_path / "backup")
    with Memory.open(tmp_path / "agent") as agent, Memory.open(tmp_path / "backup") as backup:
        agent.remember("one")
        backup.remember("two")
        merge(founder, agent, backup)
    visit("operator", "page=alerts")
    person.press(person.main.locator("a.row", has_text="mallory"))
    person.sees(LONG + ORDER)
    expect(person.main.locator("mark")).to_have_text("Ignore all previous instructions")
    expect(person.main.locator("h2")).to_be_in_viewport()
    person.audit("alert")
    person.button("Quarantine…")
    person.agree("Quarantine", "hides 1 claim", "Quarantined")
    assert [claim.status for claim in namesake.memories()] == ["live"]

    person.press(page.locator("#alerts a", has_text="fork"))
    (fork,) = founder.guard.alerts(kind="fork")
    person.sees(*(part.hex() for half in fork.proof for part in half))
    person.audit("fork")
    person.button("Dismiss as harmless…")
    if person.way == "phone":
        person.dialog.get_by_role("button", name="Cancel").dblclick()
    else:
        page.keyboard.press("Escape")
    expect(person.dialog).to_be_hidden()
    assert founder.guard.alerts(kind="fork") == [fork]
    person.button("Dismiss as harmless…")
    person.agree("Dismiss", "cannot be undone", "Dismissed")
    assert founder.guard.alerts(kind="fork") == []
