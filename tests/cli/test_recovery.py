"""The recovery file: `init --recovery-file`, `move-root` and `recover`; and `rotate-key`."""

import base64
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from crdt_memory import Memory
from crdt_memory._cli import keys, passphrase
from crdt_memory._fleet import recovery_file
from crdt_memory._store import directory
from crdt_memory._store.database import Database
from crdt_memory._store.replica import Replica, World
from tests.cli.terminal import run

WORDS = "correct horse battery stäple"
REAL_ROUNDS = recovery_file.BCRYPT_ROUNDS


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CRDT_MEMORY_DIR", "ops")
    monkeypatch.setenv(passphrase.VARIABLE, WORDS)
    monkeypatch.setattr(recovery_file, "BCRYPT_ROUNDS", 1)


@pytest.fixture
def fleet():
    """`ops` is the admin. Only `payroll` holds its claim in `hr`, and `audit` only reads."""
    run("init --recovery-file root.key")
    run("believe acme plan pro")
    run("believe ines grade 7 --space hr")
    run("spawn payroll --space shared --space hr")
    run("spawn audit --role reader")


def value(where, subject, predicate, space="shared"):
    with Memory.open(where, create=False) as memory:
        belief = memory.view(space=space).get(subject, predicate)
        return belief and belief.value


def living(where):
    return sorted(m["name"] for m in run(f"members --json --dir {where}").json if not m["revoked"])


def version(where):
    return run(f"version --dir {where}").out


def holds_the_root(where):
    seed = recovery_file.read(Path("root.key"), WORDS).private.private_bytes_raw()
    content = b"".join(file.read_bytes() for file in Path(where).iterdir())
    in_pem = base64.b64encode(seed[2:])  # A PKCS #8 header is 16 bytes, so this is aligned.
    return seed in content or in_pem in content


def test_init_leaves_an_admin_and_no_root_key():
    assert run("init --recovery-file root.key --json").json["created"]
    members = [(m["name"], m["role"], m["depth"]) for m in run("members --json").json]
    assert members == [("root", "admin", 0), ("ops", "admin", 1)]
    assert not holds_the_root("ops")
    assert Path("root.key").stat().st_mode & 0o777 == 0o600
    assert not run("init --recovery-file root.key --json").json["created"]
    run("verify")


def test_the_file_has_the_documented_cost_and_ssh_keygen_reads_it(monkeypatch):
    monkeypatch.setattr(recovery_file, "BCRYPT_ROUNDS", REAL_ROUNDS)
    fleet_id = run("init --recovery-file root.key --json").json["fleet"]
    raw = base64.b64decode("".join(Path("root.key").read_text().splitlines()[1:-1]))
    assert raw.partition(b"bcrypt")[2][24:28] == (128).to_bytes(4)
    if not shutil.which("ssh-keygen"):
        pytest.skip("needs ssh-keygen")
    public = subprocess.check_output(["ssh-keygen", "-y", "-P", WORDS, "-f", "root.key"])
    assert base64.b64decode(public.split()[1])[-32:].hex() == fleet_id


def test_nobody_waits_for_an_offline_root(fleet):
    with Memory.open("ops") as ops, Memory.open("payroll") as payroll:
        claim = ops.view(space="hr").believe("ines", "desk", 4)
        assert "root" not in ops.erase(claim=claim).unconfirmed
        ops.sync(payroll)
        with Memory.open("audit") as audit:
            ops.sync(audit)
        assert ops.flush(peers=2, timeout=1) == ["audit", "payroll"]  # `hr` has one other reader.


@pytest.mark.parametrize("rotations", [0, 2])
def test_a_moved_founder_keeps_its_voice_and_can_be_replaced(rotations):
    run("believe acme plan pro")
    run("remember secret --space private")
    for _ in range(rotations):
        rotated = run("rotate-key --json").json
        assert rotated["previous"] != rotated["key"] == run("status --json").json["key"]
    run("spawn audit --role reader")
    shutil.copytree("ops", "before")
    assert run("move-root root.key --json").json["moved"]
    assert holds_the_root("before")
    assert not holds_the_root("ops")
    assert not run("move-root root.key --json").json["moved"]
    assert "too far behind" in run("recover root.key --dir audit --new-admin x", status=1).err

    run("define plan --owner ops")
    run("believe acme plan free")
    assert run("get acme plan").out.strip() == "acme plan = free (0.80)"
    assert "secret" in run("recall secret --space private").out
    run("sync audit")
    run("recover root.key --dir audit --lost ops --new-admin ops-2 --yes")
    run("believe acme plan gold --dir ops-2")
    assert run("get acme plan --dir ops-2").out.strip() == "acme plan = gold (0.80)"
    run("verify --dir ops-2")


def test_agents_that_the_founder_admitted_take_the_file_to_revoke():
    run("spawn billing")
    assert "had admitted 1 agent." in run("move-root root.key").out
    run("revoke billing", status=1)
    run("recover root.key --stolen billing --yes --force")
    assert living("ops") == ["ops", "ops"]


def test_peers_find_a_moved_founder_at_its_old_address_after_one_sync():
    with Memory.open("ops") as ops, ops.serve() as server:
        address = server.address
        Memory.join("billing", ops.fleet.invite()).close()
    run("move-root root.key")
    with Memory.open("ops") as ops, ops.serve(address), Memory.open("billing") as billing:
        billing.sync(address)
        billing.serve()
        billing.believe("acme", "plan", "pro")
        assert billing.flush() == ["ops"]
        assert [peer.key for peer in billing.drift() if peer.key] == [ops.key]


def test_a_lost_admins_writes_stay_even_where_the_replica_never_saw_them(fleet):
    run("believe acme seats 4")
    run("sync payroll")
    run("recover root.key --dir audit --lost ops --new-admin ops-2 --yes")
    assert not holds_the_root("audit")
    assert not holds_the_root("ops-2")
    run("believe acme late 1")
    run("delta late.delta")
    run("sync payroll --dir ops-2")
    run("apply late.delta --dir ops-2")
    assert living("payroll") == ["audit", "ops-2", "payroll", "root"]
    assert value("ops-2", "ines", "grade", "hr") == 7
    assert value("ops-2", "acme", "seats") == 4
    assert value("ops-2", "acme", "late") is None
    run("verify --dir audit")

    # The key turns up in the wrong hands: a second revocation takes the allowance away.
    run("recover root.key --dir ops-2 --stolen ops --yes")
    assert value("ops-2", "ines", "grade", "hr") == 7


def test_a_thief_is_rolled_back_from_a_reader_that_it_revoked(fleet):
    Path("monday").write_text(version("ops"))
    run("revise acme plan free")
    run("revise ines grade 12 --space hr")
    run("spawn accomplice --role admin")
    run("revoke audit")
    run("rotate-key")
    run("delta theft.delta")
    run("apply theft.delta --dir audit")
    run("sync payroll")

    before = version("audit")
    command = "recover root.key --dir audit --stolen ops --after monday --new-admin ops-2"
    assert "Would remove accomplice, ops" in run(command, "--dry-run").out
    assert "--yes" in run(command, status=1).err
    assert version("audit") == before
    assert not Path("ops-2").exists()

    assert run(command, "--yes", "--json").json["admins"] == []
    run("sync payroll --dir ops-2")
    assert living("payroll") == ["audit", "ops-2", "payroll", "root"]
    assert (value("payroll", "acme", "plan"), value("payroll", "ines", "grade", "hr")) == ("pro", 7)


def test_a_stolen_key_is_not_revoked_blind(fleet):
    Path("readers").write_text(version("audit"))
    for after in ("", "--after readers"):
        refused = run(f"recover root.key --dir audit --stolen ops --yes {after}", status=1)
        assert "seen nothing of 'hr'" in refused.err
    assert "ops" in living("audit")

    run("recover root.key --dir audit --new-admin ops-2 --voice-of ops")
    run("sync payroll --dir ops-2")
    run("recover root.key --dir ops-2 --stolen ops --yes")
    assert value("ops-2", "ines", "grade", "hr") == 7

    run("recover root.key --dir audit --stolen ops --yes --force")
    run("sync audit --dir ops-2")
    assert value("ops-2", "ines", "grade", "hr") is None


def test_running_it_again_does_not_revoke_a_new_admin_of_the_same_name(fleet):
    command = "recover root.key --dir audit --lost ops --new-admin new --name ops --yes"
    run(command)
    assert "cannot be the new admin" in run(command, status=1).err
    assert "ops" in living("audit")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("recover root.key --new-admin new --passphrase-file wrong", "does not open"),
        ("recover root.key --new-admin new --passphrase-file empty", "is empty"),
        ("recover other.key --new-admin new", "another fleet's"),
        ("recover cut.key --new-admin new", "damaged"),
        ("recover empty --new-admin new", "not a recovery file"),
        ("recover ops/key.pem --new-admin new", "not a recovery file"),
        ("recover absent --new-admin new", "Cannot read"),
        ("recover root.key --new-admin new --dir new", "no replica"),
        ("recover root.key --new-admin other --lost ops --yes", "cannot be the new admin"),
        ("recover root.key --new-admin wrong --lost ops --yes", "not a directory"),
        ("recover root.key --new-admin new --lost nobody --yes", "knows no agent"),
        ("recover root.key --new-admin new --lost root --yes", "nothing can revoke"),
        ("recover root.key --new-admin new --stolen ops --after wrong --yes", "not a version"),
        ("recover root.key --lost ops --after wrong --yes", "--stolen"),
        ("recover root.key", "nothing to do"),
        ("init --dir new --recovery-file root.key", "exists"),
        ("init --recovery-file new", "move-root"),
        ("init --dir new --passphrase-file wrong", "--recovery-file"),
        ("move-root new", "does not have the founder's key"),
        ("move-root root.key --dir plain", "holds another key"),
        ("move-root plain/new --dir plain", "lost or stolen with"),
        ("move-root new/deep --dir plain", "Cannot write"),
        ("move-root new --dir plain --passphrase-file short", "at least 12"),
    ],
)
def test_bad_input_changes_nothing(command, cause):
    run("init --recovery-file root.key")
    run("init --recovery-file other.key --dir other")
    run("init --dir plain")
    Path("wrong").write_text("not the right passphrase")
    Path("empty").touch()
    Path("short").write_text("few words      ")
    Path("cut.key").write_bytes(Path("root.key").read_bytes()[:200])

    def state():
        return version("ops"), version("plain"), Path("root.key").read_bytes()

    before = state()
    refused = run(command, status=1).err
    assert cause in refused
    assert "hint:" in refused
    assert state() == before
    assert not Path("new").exists()


def test_a_level_1_fleet_is_told_to_upgrade():
    key = directory.ensure_key(Path("ops"))
    Replica(Database(directory.database_path(Path("ops"))), key, world=World(level=1)).close()
    assert "upgrade" in run("move-root root.key", status=1).err
    assert not Path("root.key").exists()


def test_the_passphrase_from_a_file_or_a_prompt(monkeypatch):
    monkeypatch.delenv(passphrase.VARIABLE)
    assert "no terminal" in run("init --recovery-file root.key", status=1).err
    typed = iter([WORDS, "a slip of the finger", WORDS, WORDS, WORDS])
    monkeypatch.setattr(passphrase, "getpass", lambda prompt: next(typed))
    for module in (passphrase, keys):
        monkeypatch.setattr(module, "attended", lambda: True)
    assert "differ" in run("init --recovery-file root.key", status=1).err
    run("init --recovery-file root.key")
    monkeypatch.setattr(sys, "stdin", open(os.devnull))  # noqa: SIM115
    with sys.stdin:
        assert "Would remove ops" in run("recover root.key --lost ops", status=1).err
    Path("words").write_text("correct horse battery sta\u0308ple \r\n", "utf-16")
    run("recover root.key --new-admin new --passphrase-file words")
    assert living("ops") == ["new", "ops", "root"]


DYING = """
import os, sys
from crdt_memory import Memory
from crdt_memory._cli import main
from crdt_memory._fleet import offline_root, recovery_file
from crdt_memory._store import directory
recovery_file.BCRYPT_ROUNDS = 1
module, name = sys.argv[1].split(".")
setattr(globals()[module], name, lambda *_: os._exit(9))
main(sys.argv[2:])
"""


@pytest.mark.parametrize(
    ("before", "command", "dies_at"),
    [
        ("", "init --recovery-file root.key", "offline_root.set_policy"),
        ("init", "move-root root.key", "directory.begin_rotation"),
        ("init", "move-root root.key", "directory.finish_rotation"),
        (
            "init --recovery-file root.key",
            "recover root.key --new-admin new --lost ops --yes",
            "Memory.apply",
        ),
    ],
)
def test_a_command_that_died_is_finished_by_running_it_again(before, command, dies_at):
    if before:
        run(before)
    died = subprocess.run([sys.executable, "-c", DYING, dies_at, *command.split()])
    assert died.returncode == 9
    run(command)
    assert not holds_the_root("ops")
    run("recover root.key --new-admin spare")
    run("verify --dir spare")
