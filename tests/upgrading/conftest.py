import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

RELEASE_0_1 = "5623efb"
ROOT = Path(__file__).parents[2]


class Agent:
    """`agent("memory.digest()")` is that value in its process, and `.error(...)` what it raises."""

    def __init__(self, tree, path):
        self.tree, self.path = tree, path
        packages = os.pathsep.join(str(tree / part) for part in ("", "sync", "integrity"))
        self.process = subprocess.Popen(
            [sys.executable, Path(__file__).with_name("agent.py"), path],
            env={**os.environ, "PYTHONPATH": packages},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def __call__(self, code):
        reply = self._ask(code)
        assert "error" not in reply, reply["error"]
        return reply["value"]

    def error(self, code):
        return self._ask(code).get("error", "")

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def _ask(self, code):
        print(code, file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())


@pytest.fixture(scope="session")
def tree_0_1(tmp_path_factory):
    tree = tmp_path_factory.mktemp("release-0.1")
    command = ["git", "archive", RELEASE_0_1, "crdt_memory", "sync", "integrity"]
    archive = subprocess.run(command, cwd=ROOT, capture_output=True, check=False)
    if archive.returncode:
        pytest.skip(f"0.1.0 is commit {RELEASE_0_1}, which only a full clone has")
    subprocess.run(["tar", "-x", "-C", tree], input=archive.stdout, check=True)
    return tree


@pytest.fixture
def start(tmp_path, tree_0_1):
    """`start("billing", old=True)` runs that directory's agent on 0.1.0."""
    started = []

    def start(name, *, old):
        started.append(Agent(tree_0_1 if old else ROOT, tmp_path / name))
        return started[-1]

    yield start
    for agent in started:
        if agent.process.returncode is None:
            agent.kill()
