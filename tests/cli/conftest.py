import io
import sys

import pytest

from crdt_memory._cli import erase, fleet
from tests.cli.terminal import run


@pytest.fixture
def desk(tmp_path, monkeypatch):
    """An empty working directory but for `intake`, the replica that commands use by default."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CRDT_MEMORY_DIR", str(tmp_path / "intake"))
    run("init")
    return tmp_path


@pytest.fixture
def answer(monkeypatch):
    """`answer("y")` seats a person at the terminal, who types that when asked."""

    def answer(text):
        monkeypatch.setattr(sys, "stdin", io.StringIO(text + "\n"))
        for module in (erase, fleet):
            monkeypatch.setattr(module, "attended", lambda: True)

    return answer
