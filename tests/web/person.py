"""Somebody at the console, who uses a mouse, the keyboard alone, or a phone."""

import os
from pathlib import Path

import pytest
from playwright.sync_api import expect

AXE = Path(__file__).parent / "node_modules/axe-core/axe.min.js"
SCREENSHOTS = os.environ.get("CRDT_MEMORY_SCREENSHOTS")  # A folder, to keep one of each page.
_TABS_AWAY = """target => {
    const now = document.activeElement;
    const all = [...document.querySelectorAll("a, button, input, select, [tabindex]")];
    const stops = all.filter(it => it === now || (it.tabIndex >= 0 && it.checkVisibility()));
    return stops.indexOf(target) - stops.indexOf(now);
}"""


class Person:
    def __init__(self, page, way="mouse"):
        self.page, self.way, self.violations = page, way, []
        self.main, self.dialog = page.locator("#inspector"), page.locator("#dialog")
        if way == "phone":
            page.set_viewport_size({"width": 390, "height": 800})

    def reach(self, target):
        """Press Tab, or Shift+Tab, until the target has the focus."""
        expect(target).to_be_visible()
        element = target.element_handle()
        for _ in range(5):
            if not (steps := element.evaluate(_TABS_AWAY)):
                return
            for _ in range(abs(steps)):
                self.page.keyboard.press("Tab" if steps > 0 else "Shift+Tab")
        pytest.fail(f"Tab never reaches {target}")

    def press(self, target):
        if self.way != "keyboard":
            return target.click()
        self.reach(target)
        return self.page.keyboard.press("Enter")

    def button(self, name, within=None):
        self.press((within or self.page).get_by_role("button", name=name, exact=True))

    def link(self, name, within=None):
        self.press((within or self.page).get_by_role("link", name=name, exact=True))

    def tab(self, name):
        self.link(name, self.page.locator("#pages"))

    def type(self, label, words):
        field = self.page.get_by_label(label, exact=True)
        if self.way != "keyboard":
            return field.fill(words)
        self.reach(field)
        self.page.keyboard.press("ControlOrMeta+a")
        return self.page.keyboard.insert_text(words)

    def agree(self, verb, reading, outcome):
        """Read the dialog, confirm it, and find the focus still in the console."""
        expect(self.dialog).to_contain_text(reading)
        self.button(verb, self.dialog)
        expect(self.page.locator("#toast")).to_contain_text(outcome)
        expect(self.dialog).to_be_hidden()
        expect(self.page.locator("main:focus-within")).to_have_count(1)

    def sees(self, *words):
        for each in words:
            expect(self.main).to_contain_text(each)

    def audit(self, name):
        """Check that nothing runs off the side, and note what axe-core finds serious."""
        page = self.page
        if SCREENSHOTS:
            page.screenshot(path=f"{SCREENSHOTS}/{self.way}-{name}.png")
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        if not AXE.exists():
            give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
            give_up("axe-core is missing: run `npm install` in tests/web")
        if not page.evaluate("'axe' in window"):
            page.evaluate(AXE.read_text("utf-8"))
        found = page.evaluate("axe.run({resultTypes: ['violations']}).then(r => r.violations)")
        serious = [each for each in found if each["impact"] in ("serious", "critical")]
        for rule in serious:
            self.violations += [
                (name, rule["id"], n["html"], n["failureSummary"]) for n in rule["nodes"]
            ]
