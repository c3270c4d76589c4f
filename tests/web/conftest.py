"""A real server on loopback, clients for it, and a real browser."""

import os
import shutil
from contextlib import ExitStack

import httpx
import pytest

from crdt_memory._web.app import create_app
from crdt_memory._web.server import Server
from crdt_memory._web.tokens import Tokens

_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@pytest.fixture
def server(founder):
    """Its schema has the console's routes too, so the tests that try every route cover them."""
    with Server(
        create_app(founder, describe_console=True), "0", hosts=["memory.example"]
    ) as running:
        yield running


@pytest.fixture
def client(founder, server):
    """`client("writer", user="dana")` holds a new token. `client(None)` holds none."""
    with ExitStack() as stack:

        def make(role, name=None, **terms):
            headers = {}
            if role:
                tokens = Tokens(founder)
                secret, _ = tokens.create(name or f"t{len(tokens.list())}", role=role, **terms)
                headers["Authorization"] = f"Bearer {secret}"
            # Nothing here is TLS, and loading the certificates is most of a short test's time.
            options = {"trust_env": False, "verify": False, "timeout": 30}
            return stack.enter_context(
                httpx.Client(base_url=server.url, headers=headers, **options)
            )

        yield make


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("Chromium is not on PATH, so the dashboard was not tested")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_OFFLINE)


@pytest.fixture
def visit(page, server, founder):
    """Sign in by a link, with a new token."""
    from playwright.sync_api import expect

    def visit(role="admin", place="", **terms):
        secret, _ = Tokens(founder).create("browser", role=role, **terms)
        page.goto(f"{server.url}/#token={secret}&{place}")
        expect(page.locator("#status")).to_have_text("Live")
        assert secret not in page.url

    return visit


@pytest.fixture
def page(browser):
    """A tab. A script's error or a breach of the content security policy fails the test."""
    faults = []

    def on_console(message):
        if "Content Security Policy" in message.text or "TypeError" in message.text:
            faults.append(message.text)

    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        context.set_default_timeout(60_000)
        tab = context.new_page()
        tab.on("pageerror", faults.append)
        tab.on("console", on_console)
        yield tab
        assert [fault for fault in faults if "fetch" not in str(fault)] == []
