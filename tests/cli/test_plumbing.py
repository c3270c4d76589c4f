"""What holds for every command: its replica, its errors, and text that stays text."""

import io
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from crdt_memory import Memory
from crdt_memory._cli import main
from crdt_memory._cli.app import build_app
from crdt_memory._cli.commands import examples_of
from tests.cli import reference
from tests.cli.terminal import run, transcript

COMMANDS = {" ".join(words): command for words, command in reference.commands()}
PROGRAM = [sys.executable, "-m", "crdt_memory"]
HOSTILE = "[bold red]x[/] :smile: \x1b[2J\x9b31m\u202e\nforged\r"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a test move the data folder")
def test_with_no_dir_two_folders_share_one_replica_whose_path_is_shown(tmp_path, monkeypatch):
    monkeypatch.delenv("CRDT_MEMORY_DIR")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    for folder in ("here", "there"):
        (tmp_path / folder).mkdir()
    monkeypatch.chdir(tmp_path / "here")
    wrote = run("believe acme plan pro")
    monkeypatch.chdir(tmp_path / "there")
    read = run("get acme plan --json")
    assert read.json["value"] == "pro"
    assert all(str(tmp_path / "data" / "crdt-memory") in ran.err for ran in (wrote, read))
    assert not [*(tmp_path / "here").iterdir(), *(tmp_path / "there").iterdir()]


def test_a_read_of_a_mistyped_directory_makes_nothing(desk):
    transcript("""
        $ crdt-memory beliefs --dir intaek
        error: There is no replica in …/intaek.
        hint: …
        [1]
    """)
    assert not (desk / "intaek").exists()


def test_common_options_may_come_first(desk):
    assert run("--dir=other --user dana --json believe a b c").json["user"] == "dana"
    assert run("--json --dir other get a b --user dana").json["value"] == "c"


def test_mistakes_get_a_cause_and_a_hint(desk):
    transcript("""
        $ crdt-memory beleive a b c
        error: Unknown command "beleive". Did you mean "believe"?
        hint: see `crdt-memory --help`.
        [2]
        $ crdt-memory believe a b
        error: …VALUE requires an argument.
        hint: see `crdt-memory believe --help`.
        [2]
        $ crdt-memory believe a b c --confidence 80
        error: A confidence is a number from 0 to 1, not 80.0.
        hint: write 80% as 0.8.
        [1]
        $ crdt-memory believe a b c --ttl soon
        error: `ttl` must be a positive length of time, not 'soon'.
        hint: give seconds, or write 30s, 5m, 2h or 7d.
        [1]
        $ crdt-memory apply missing.delta
        error: No such file or directory: missing.delta.
        hint: check the path and its permissions.
        [1]
    """)


@pytest.mark.parametrize(
    ("command", "status", "kind"),
    [("get a b", 1, "NotFound"), ("get a", 2, "Usage"), ("apply .", 1, "OSError")],
)
def test_errors_are_json_when_json_is_asked_for(desk, command, status, kind):
    ran = run(command + " --json", status=status)
    assert (ran.json["ok"], ran.json["error"], ran.err) == (False, kind, "")


def test_ctrl_c_ends_quietly(desk, monkeypatch):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(Memory, "verify", interrupted)
    assert run("verify", status=130).err == "Interrupted.\n"


def test_a_closed_pipe_ends_quietly(desk):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*PROGRAM, "status"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.parametrize("colour", [False, True])
def test_stored_text_is_never_markup_or_a_control_sequence(desk, monkeypatch, colour):
    if colour:
        monkeypatch.setenv("FORCE_COLOR", "1")
        monkeypatch.setenv("TERM", "xterm")
        monkeypatch.delenv("NO_COLOR", raising=False)
    claim = run("relate --json", HOSTILE, HOSTILE, HOSTILE + "2", "--evidence", HOSTILE).json
    assert claim["subject"] == HOSTILE
    shown = [
        run("spawn other --name", HOSTILE),
        run("members"),
        run("beliefs"),
        run("beliefs --json"),
        run("graph"),
        run("claim", claim["id"]),
        *(run(verb, HOSTILE, HOSTILE) for verb in ("get", "explain", "history", "mark-open")),
        run("get", HOSTILE, "nothing", status=1),
        run("apply", HOSTILE, status=1),
        run(HOSTILE.join("''"), status=2),
    ]
    for ran in shown:
        text = ran.out + ran.err
        assert "[bold red]x[/] :smile:" in text
        assert not any(code in text for code in ("\x1b[2J", "\x9b", "\u202e", "\nforged", "\r"))
    assert ("\x1b[1m" in shown[2].out) == colour


def test_a_plain_command_loads_nothing_heavy_and_survives_an_ascii_terminal(desk):
    run("believe 東京 plan pro")
    script = (
        "import sys; from crdt_memory._cli import main; main(['beliefs']);"
        "print(sorted({'trio', 'numpy', 'networkx', 'pycrdt', 'mcp', 'fastapi'} & {*sys.modules}))"
    )
    environment = {**os.environ, "PYTHONIOENCODING": "ascii"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert "\\u6771\\u4eac" in printed
    assert printed.endswith("[]\n")


def test_every_command_has_the_common_options_and_examples_that_parse():
    app = build_app()
    for name, command in COMMANDS.items():
        examples = examples_of(command.default_command)
        assert any(f"crdt-memory {name}" in example for example in examples), name
        for example in examples:
            for typed in re.findall(r"crdt-memory ([^|<>#&]*)", example):
                app.parse_args(shlex.split(typed), exit_on_error=False)
        options = {n for argument in command.assemble_argument_collection() for n in argument.names}
        assert {"--dir", "--json"} <= options, name


def test_help_shows_the_examples():
    assert "\n  crdt-memory believe acme plan pro\n" in run("believe --help").out
    assert all(name.split()[0] in run("--help").out for name in list(COMMANDS)[::10])


def test_the_reference_is_current():
    current = reference.PAGE.read_text(encoding="utf-8") == reference.page()
    assert current, "run `python -m tests.cli.reference`"


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_bash_completes_commands_and_options(tmp_path):
    script = tmp_path / "completion.bash"
    script.write_text(run("completion bash").out)

    def complete(*words):
        session = (
            f"source {script}; COMP_WORDS=(crdt-memory {' '.join(words)}); COMP_CWORD={len(words)};"
            '$(complete -p crdt-memory | sed "s/.*-F \\([^ ]*\\).*/\\1/"); echo "${COMPREPLY[@]}"'
        )
        return set(subprocess.check_output(["bash", "-c", session], text=True).split())

    assert complete("beli") == {"believe", "beliefs"}
    assert complete("believe", "--conf") == {"--confidence"}


def test_completion_installs_into_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for moved in ("XDG_CONFIG_HOME", "XDG_DATA_HOME"):
        monkeypatch.delenv(moved, raising=False)
    path = Path(run("completion fish --install --json").json["path"])
    assert path.is_relative_to(tmp_path)
    assert "believe" in path.read_text()


def test_a_dash_is_standard_input_or_output_wherever_help_says_so(desk, monkeypatch, capfdbinary):
    def piped(data, command, **status):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        return run(command, **status)

    run("spawn billing")
    piped(b"Call Acme", "board append plan -")
    assert main(["delta", "-"]) == 0
    piped(capfdbinary.readouterr().out, "apply - --dir billing")
    assert run("board show plan --dir billing").out == "Call Acme\n"
    assert "invite" in piped(b"nonsense", "join - --dir third", status=1).err
    assert "no option" in run("delta --all", status=2).err


@pytest.mark.parametrize(
    ("write", "piped", "value"),
    [
        ("believe acme seats 30", b"40\n", 40),
        ("believe acme plan free", b"pro\r\n", "pro"),
        ("relate acme owner dana", b"lee\n", "lee"),
    ],
)
def test_a_piped_value_loses_its_line_break(desk, monkeypatch, write, piped, value):
    run(write)
    (claim,) = run("memories --json").json["items"]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped)))
    assert run(f"update {claim['id']} - --json").json["value"] == value


def test_a_mistyped_option_is_not_remembered_and_policy_founds_no_fleet(tmp_path):
    assert "no option" in run("remember --abuot", status=2).err
    assert run("remember", "- buy milk").out
    assert "no replica" in run("define plan --dir", tmp_path / "typo", status=1).err
