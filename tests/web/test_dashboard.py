"""The dashboard, in Chromium."""

from playwright.sync_api import expect

from crdt_memory._cli.demos.web import demo_app, desk_in
from crdt_memory._web.server import Server
from crdt_memory._web.tokens import Tokens
from tests.web.helper import ORDER, eventually

HTML = '<img src=x onerror="document.title=1"><script>document.title=1</script>'


def test_another_replica_s_write_appears_and_a_quarantine_reaches_it(page, visit, founder, spawn):
    billing = spawn("billing")
    founder.believe("acme", "plan", "pro", confidence=0.6)
    with founder.serve() as here, billing.serve(peers=[here.address]):
        visit()
        expect(page.locator("#peers")).to_contain_text("in step")
        dot = page.locator("#graph .belief .body")
        unsure = dot.evaluate("dot => getComputedStyle(dot).fill")

        billing.believe(
            "acme", "plan", "free", confidence=0.95, origin="tool:crm", evidence="row 7"
        )
        expect(page.locator("#graph .belief.disputed")).to_contain_text("free")
        expect(dot).not_to_have_css("fill", unsure)
        page.locator("#disputes a").click()
        for words in ("tool:crm via billing", "row 7", "History"):
            expect(page.locator("#inspector")).to_contain_text(words)

        billing.believe("acme", "refunds", ORDER, origin="web:forum")
        planted = page.locator("#graph .belief", has_text="refunds")
        expect(planted).to_have_count(1)
        page.locator("#alerts a").click()
        page.get_by_role("button", name="Quarantine…").click()
        expect(page.locator("#dialog")).to_contain_text("hides 1 claim of web:forum")
        assert founder.guard.orders() == []
        page.get_by_role("button", name="Quarantine", exact=True).click()
        expect(page.locator("#orders")).to_contain_text("web:forum")
        page.get_by_role("link", name="Graph").click()
        expect(page.locator("#graph .belief")).to_have_count(1)
        expect(planted).to_have_count(0)
        eventually(lambda: billing.get("acme", "refunds") is None)

        page.get_by_role("button", name="Release…").click()
        page.get_by_role("button", name="Release", exact=True).click()
        expect(planted).to_have_count(1)
        eventually(lambda: billing.get("acme", "refunds"))
        page.locator("#alerts a").click()
        page.get_by_role("button", name="Dismiss as harmless").click()
        page.get_by_role("button", name="Dismiss", exact=True).click()
        expect(page.locator("#alerts a")).to_have_count(0)


def test_stored_html_shows_as_text_everywhere(page, visit, founder):
    visit("operator")
    founder.believe(HTML, HTML, HTML, evidence=HTML)
    founder.believe(HTML, HTML, {"onclick": HTML}, confidence=0.9, origin=f"tool:{HTML}")
    founder.relate(HTML, f"{HTML}s", f"{HTML}2")
    founder.view(user=HTML).remember(f"{ORDER} {HTML}")
    inspector = page.locator("#inspector")

    def shows_text(panel, title):
        expect(panel).to_contain_text(title)
        expect(panel).to_contain_text(HTML[:20])
        assert page.locator("main :is(img, script)").count() == 0

    shows_text(inspector, "Activity")
    shows_text(page.locator("#graph"), "onclick")
    for target, title in (
        ("#disputes a", "History"),
        ("#graph .subject .initial", "Subject"),
        ("#alerts a", "Alert"),
    ):
        page.locator(target).first.click()
        shows_text(inspector, title)
    page.get_by_label("Search").fill("onerror")
    shows_text(inspector, "Matches")
    page.get_by_role("link", name="Users").click()
    page.get_by_label("User", exact=True).fill(HTML)
    page.get_by_role("button", name="Look up").click()
    shows_text(inspector, "1 record")
    founder.guard.quarantine(user=HTML, reason=HTML)
    shows_text(page.locator("#orders"), "Quarantined")
    assert page.title() == "founder · crdt-memory"


def test_signing_in_and_being_revoked(page, server, founder):
    founder.view(user="dana").believe("acme", "contact", "e-mail")
    secret, _ = Tokens(founder).create("browser", user="dana")
    page.goto(server.url)
    for token, shown in (
        ("cmt_wrong", "#sign-in-problem:has-text('unknown')"),
        (secret, ".belief"),
    ):
        page.get_by_label("Token").fill(token)
        page.get_by_role("button", name="Open").click()
        expect(page.locator(shown)).to_be_visible()
    expect(page.locator("#toast")).to_be_hidden()  # It asked for nothing that a user may not see.

    Tokens(founder).revoke("browser")
    expect(page.locator("#sign-in-problem")).to_contain_text("revoked")
    assert "e-mail" not in page.content()


def test_the_demo_s_replicas_part_and_converge(page, tmp_path):
    with desk_in(tmp_path) as desk, Server(demo_app(desk, "secret"), "0") as server:
        assert page.request.get(f"{server.url}/demo/replicas").status == 401
        page.goto(f"{server.url}/#token=secret")
        verdict = page.locator("#verdict")
        intake, billing = (page.locator(f"[data-name={name}]") for name in ("intake", "billing"))
        expect(verdict).to_contain_text("agree")

        billing.get_by_text("Cut link").click()
        expect(billing).to_contain_text("cut off")
        for card in (intake, billing):
            card.locator(".write").click()
        expect(billing.locator("b", has_text="free")).to_be_visible()
        expect(page.locator("#peers")).to_contain_text("1 behind")
        expect(verdict).to_contain_text("2 different")
        assert desk["intake"].memory.get("larkspur", "plan").value == "gold"

        billing.get_by_role("button", name="billing").click()
        expect(page.locator("#identity")).to_contain_text("billing")
        billing.get_by_text("Heal link").click()
        expect(verdict).to_contain_text("agree")
        expect(page.locator("#disputes")).to_contain_text("free vs gold")
        assert len({agent.memory.digest() for agent in desk.values()}) == 1

        billing.get_by_text("Cut link").click()
        expect(billing).to_contain_text("cut off")
        desk["intake"].memory.guard.quarantine(agent="billing")
        expect(verdict).to_contain_text("2 different")
        assert len({agent.memory.digest() for agent in desk.values()}) == 1
