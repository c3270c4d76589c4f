"""A program written against a release keeps working."""

import re
from pathlib import Path

import pytest

import crdt_memory
from tests.surface import reference
from tests.surface.describe import PINNED, surface

ROOT = Path(__file__).parents[2]


def test_nothing_public_is_removed_changed_or_added_unawares():
    pinned, now = set(PINNED.read_text().splitlines()), surface()
    kept = now | {line.partition("=")[0] + ")" for line in now}  # A parameter may gain a default.
    assert sorted(pinned - kept) == [], "these are promised, and must keep working"
    assert sorted(now - pinned) == [], "to promise these for good: python -m tests.surface.describe"


def test_all_else_is_private():
    package = ROOT / "crdt_memory"
    modules = {path.stem for path in package.iterdir() if path.suffix == ".py" or path.is_dir()}
    assert {name for name in modules if name[0] != "_"} == {"langgraph", "testing"}
    names = {name for name in vars(crdt_memory) if name[0] != "_"} - {"langgraph", "testing"}
    assert names == set(crdt_memory.__all__)


@pytest.mark.parametrize("kind", [crdt_memory.Memory, crdt_memory.Fleet, crdt_memory.Guard])
def test_every_verb_is_in_the_manual(kind):
    pages = [page for page in (ROOT / "docs").glob("*.md") if page.stem not in ("api", "cli")]
    manual = "\n".join(page.read_text() for page in pages)
    verbs = [name for name in dir(kind) if name[0] != "_"]
    assert [verb for verb in verbs if not re.search(rf"[`.]{verb}[`(.]", manual)] == []


def test_the_api_page_is_current():
    assert reference.PAGE.read_text() == reference.page(), "run python -m tests.surface.reference"
