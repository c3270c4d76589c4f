"""The tutorial and the page on containers, command by command, as processes on loopback."""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from crdt_memory import Memory

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "containers"


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text()
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE))


def on_loopback(text):
    """The text, with a free port of this machine for each port that it names."""
    with ExitStack() as stack:
        for port in set(re.findall(r":(74\d\d)\b", text)):
            free = stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
            text = re.sub(rf"[\w.]+:{port}\b", f"127.0.0.1:{free}", text)
    return text


class Machine:
    """A working directory, an environment, and the processes left running there."""

    def __init__(self, home, stack):
        home.mkdir()
        self.home, self._stack, self.jobs = home, stack, []
        self.env = {
            **os.environ,
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "PYTHONUNBUFFERED": "1",
            "CRDT_MEMORY_PASSPHRASE": "correct horse battery staple",
        }

    def start(self, command):
        job = subprocess.Popen(
            ["sh", "-c", f"exec {command}"],
            cwd=self.home,
            env=self.env,
            stdout=subprocess.PIPE,
            text=True,
        )
        self._stack.enter_context(job)
        self._stack.callback(job.kill)
        return job

    def run(self, command, status=0):
        job = self.start(command)
        printed = job.stdout.read()
        assert job.wait() == status, command
        return printed

    def stop(self):
        job = self.jobs.pop()
        job.terminate()
        assert job.wait(30) == 0


@pytest.fixture
def machine(tmp_path):
    with ExitStack() as stack:
        yield lambda name: Machine(tmp_path / name, stack)


def test_the_tutorial(machine):
    machines = desk, billing = machine("desk"), machine("billing")
    (billing.home / "agent.py").write_text(blocks("tutorial.md", "py"))
    session = on_loopback(blocks("tutorial.md", "console"))
    steps = re.findall(r"^(\w+)\$ (.*)\n((?:(?!\w+\$ ).*\n)*)", session, re.MULTILINE)
    assert len(steps) == session.count("$ ")
    for name, command, expected in steps:
        here, printed = machines[name == "billing"], ""
        if command.startswith("export "):
            here.env.update([command.removeprefix("export ").split("=")])
        elif command == "kill %1":
            here.stop()
        elif command.endswith("&"):
            here.jobs.append(here.start(command.removesuffix("&")))
            printed = here.jobs[-1].stdout.readline()
        else:
            printed = here.run(command)
        if " invite " in command:
            billing.env["INVITE"] = printed.strip()
        elif " init " in command:
            shutil.move(desk.home / "fleet.recovery", billing.home)
        for line in expected.splitlines():
            pattern = ".*".join(re.escape(part.strip()) for part in line.split("…"))
            assert re.search(f"^{pattern}$", printed, re.MULTILINE), f"{command}\n{printed}"


def test_the_containers_commands(machine):
    compose = (EXAMPLE / "compose.yaml").read_text()
    serving, *page = on_loopback(
        re.search(r'command: \[sh, -c, (".*")\]\n', compose)[1]
        + "\n"
        + blocks("containers.md", "sh")
    ).splitlines()
    serving = f"sh -c {shlex.quote(json.loads(serving))}"
    admin, workers = machine("admin"), [machine("worker-1"), machine("worker-2")]
    for container in (admin, *workers):
        container.env["CRDT_MEMORY_DIR"] = str(container.home / "replica")
    admin.run(serving, status=1)  # An empty volume founds no fleet.

    printed = {}
    for line in page:
        if found := re.search(r"admin (crdt-memory (\S+)[^)]*)", line):
            printed[found[2]] = admin.run(found[1].replace("/tmp/", ""))
            admin.env["INVITE"] = printed.get("invite", "").strip()
        elif line.endswith("up -d admin"):
            admin.jobs.append(admin.start(serving))
            assert any("is serving" in said for said in admin.jobs[0].stdout)
        elif line.endswith("up -d worker"):
            for worker in workers:
                worker.env["CRDT_MEMORY_INVITE"] = admin.env["INVITE"]
                worker.jobs.append(worker.start(f"python {EXAMPLE / 'worker.py'}"))
                assert "last polled by" in worker.jobs[0].stdout.readline()
        elif line.endswith("stop worker"):
            for worker in workers:
                worker.stop()
        elif line.endswith("down"):
            admin.stop()

    # Two keys with one voice weigh as one.
    assert printed["get"] == f"queue last polled by = {socket.gethostname()} (0.80)\n"
    assert printed["members"].count("writer") == 2
    assert "998" in printed["invites"]
    assert "2 agents had joined" in printed["withdraw"]
    with Memory.open(admin.home / "replica") as memory:
        assert [m.name for m in memory.fleet.members() if not m.revoked] == ["root", "admin"]
