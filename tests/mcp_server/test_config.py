"""What `--print-config` prints starts the same server from anywhere."""

import json
import os
import shlex
import tomllib

import pytest
from mcp import Client, StdioServerParameters

from crdt_memory import Memory
from crdt_memory._net import relay
from tests.cli.terminal import run
from tests.mcp_server.hosts import READING, recalled, tools_of

AWKWARD = 'Zoë\'s "old" \\U0000005C 😀 $HOME ' + "long " * 30 + "name"


def command_in(client, text):
    match client:
        case "claude-desktop" | "cursor":
            entry = json.loads(text)["mcpServers"]["crdt-memory"]
        case "vscode":
            entry = json.loads(text)["servers"]["crdt-memory"]
            assert entry["type"] == "stdio"
        case "codex":
            entry = tomllib.loads(text)["mcp_servers"]["crdt-memory"]
            assert entry["required"] is True
        case "claude-code":
            words = shlex.split(text)
            assert words[:7] == ["claude", "mcp", "add", "--scope", "user", "crdt-memory", "--"]
            return words[7:]
    return [entry["command"], *entry["args"]]


@pytest.mark.parametrize("client", ["claude-desktop", "claude-code", "cursor", "vscode", "codex"])
def test_each_format_carries_the_options_with_absolute_paths(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model").mkdir()
    flags = "--user=-dana --peer a:1 --peer b:2 --embedder local:model --read-only"
    printed = run(f"mcp --print-config {client} {flags} --dir", AWKWARD).out
    program, *args = command_in(client, printed)
    assert os.path.isabs(program) and os.access(program, os.X_OK)
    assert args[args.index("mcp") + 1 :] == [
        f"--dir={tmp_path / AWKWARD}",
        "--user=-dana",
        "--read-only",
        f"--embedder=local:{tmp_path / 'model'}",
        "--peer=a:1",
        "--peer=b:2",
    ]
    assert not (tmp_path / AWKWARD).exists()


async def test_it_starts_in_a_project_that_shadows_our_imports(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Memory.open(AWKWARD) as memory:
        memory.view(space="ops", user="dana").remember("On call this week")
    printed = run("mcp --print-config cursor --read-only --space ops --user dana --dir", AWKWARD)
    program, *args = command_in("cursor", printed.out)
    (project := tmp_path / "project").mkdir()
    (project / "mcp.py").write_text("raise SystemExit('the wrong module')")
    started = StdioServerParameters(command=program, args=args, cwd=project, env={"PATH": ""})
    async with Client(started) as client:
        assert await tools_of(client) == READING
        assert await recalled(client) == ["On call this week"]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--invite garbage", "not a usable invite"),
        ("--peer nowhere", "host:port"),
        ("--listen nowhere", "host:port"),
        ("--advertise nowhere", "host:port"),
        ("--relay nowhere", "relay's URL"),
        ("--relay nats://one?ca=missing.pem", "`ca` file"),
        ("--origin agent:x", "speak for an agent"),
        ("--user ''", "user"),
        ("--space @x", "reserved"),
        ("--embedder remote", "There is no embedder"),
    ],
)
def test_a_mistake_shows_now_and_not_inside_the_client(flags, said):
    ran = run(f"mcp --print-config cursor {flags}", status=1)
    assert said in ran.err and ran.out == ""


def test_a_relay_does_not_depend_on_this_shell(tmp_path, monkeypatch):
    (folder := tmp_path / "a&b 100%").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("NATS_TOKEN", "hunter2")
    seed = f"BEGIN USER NKEY SEED-\nSU{'A' * 56}\n"
    (folder / "my.creds").write_text(f"BEGIN NATS USER JWT-\nx\n{seed}")
    ran = run("mcp --print-config cursor --relay", "nats://one?max_age=1d&creds=my.creds")
    url = command_in("cursor", ran.out)[-1].removeprefix("--relay=")
    monkeypatch.chdir(tmp_path)
    location = relay.check(url)
    assert location.login["user_credentials"] == str(folder / "my.creds")
    assert location.max_age_seconds == 86400
    assert "NATS_TOKEN" in ran.err and "hunter2" not in ran.out + ran.err


def test_a_sound_invite_is_passed_on(founder):
    invite = founder.fleet.invite(address="127.0.0.1:7400")
    assert f"--invite={invite}" in run("mcp --print-config cursor --invite", invite).out


def test_a_name_that_an_existing_agent_will_not_take_is_pointed_out(founder):
    command = "mcp --print-config cursor --dir"
    assert "stays 'founder'" in run(command, founder.path, "--name=alice").err
    assert "--name" not in run(command, founder.path, "--name=founder").err
