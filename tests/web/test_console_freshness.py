"""The console shows what is so, or says that it cannot."""

from playwright.sync_api import expect

from tests.web.helper import ORDER
from tests.web.person import Person


def test_a_failure_is_shown_and_the_page_is_not_called_live(page, visit, founder):
    person, status = Person(page), page.locator("#status")
    note = founder.remember("The depot closes at six")
    visit()
    page.route("**/v1/recall?*", lambda route: route.abort())
    person.type("Search", "depot")
    person.sees("did not answer")
    expect(status).to_have_text("A request failed")
    page.unroute("**/v1/recall?*")
    person.sees("closes at six")
    expect(status).to_have_text("Live")

    founder.remember("The depot opens at nine")
    founder.retract(note)
    expect(person.main.locator("a.row")).to_contain_text(["opens at nine"])
    expect(person.main).not_to_contain_text("closes at six")

    person.press(person.main.locator("a.row"))
    page.route("**/v1/claims/*", lambda route: route.fulfill(status=502, body=""))
    person.button("Retract…")
    person.button("Retract")
    expect(person.dialog).to_contain_text("answered 502")
    expect(status).to_have_text("A request failed")


def test_previews_and_orders_keep_up(page, visit, founder):
    person, orders = Person(page), page.locator("#orders")
    mallory = founder.view(user="mallory")
    mallory.remember(ORDER)
    visit()
    page.locator("#alerts a").click()
    person.button("Quarantine…")
    expect(person.dialog).to_contain_text("hides 1 claim")
    mallory.remember("One more")
    person.agree("Quarantine", "hides 2 claims", "Quarantined 2")
    founder.guard.quarantine(user="mallory", reason="again")
    expect(orders).to_contain_text("2 orders name this target")

    founder.erase(user="mallory")
    expect(page.locator("body")).not_to_contain_text("mallory")
    page.reload()
    expect(orders).to_contain_text("still in force")
    person.button("Release…", orders.locator(".row").first)
    person.agree("Release", "1 other order", "1 more order to release")
    assert len(founder.guard.orders()) == 1


def test_the_graph_keeps_the_focus_and_a_belief_opens_at_its_answer(page, visit, founder):
    for subject in ("van", "bike"):
        for n in range(20):
            founder.believe(subject, "stop", n)
    person = Person(page, "keyboard")
    visit()
    van, bike = (page.locator("#graph .belief", has_text=name) for name in ("van", "bike"))
    person.reach(van)
    founder.believe("van", "stop", "depot")
    expect(van).to_contain_text("depot")
    expect(van).to_be_focused()
    person.press(van)
    person.reach(person.main.get_by_role("link", name="Next"))
    expect(person.main.locator("h2")).not_to_be_in_viewport()
    bike.locator(".body").click()
    expect(person.main.get_by_role("heading", name="stop = 19")).to_be_in_viewport()
