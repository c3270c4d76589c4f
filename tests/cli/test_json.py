"""`--json` is promised: a release may add a field to `json_fields.txt`, and never take one out."""

from collections import defaultdict
from pathlib import Path

import pytest

from crdt_memory import Memory
from tests.cli.reference import commands
from tests.cli.terminal import run

PINNED = Path(__file__).with_name("json_fields.txt")
KEYED_BY_DATA = ("metadata", "why", "paths", "sources", "beliefs")
PINNED_BY_THEIR_OWN_TESTS = {"serve", "demo", "ingest", "observe"}

pytestmark = pytest.mark.usefixtures("desk")


def use_every_command(call):
    call("init")
    call("status")
    call("backup", "copy")
    call("repair", "--dir copy")
    call("doctor")
    call("completion", "bash")
    call("spawn", "billing")
    call("admit", call("key", "--dir kit")["key"] + " --name kit")
    call("delta", "welcome.delta")
    call("join", "--delta welcome.delta --dir kit")
    call("apply", "welcome.delta --dir billing")
    call("invite", "--address 127.0.0.1:7400")
    call("members")
    call("upgrade")
    call("define", "plan --type text")
    call("alias", "a b")
    call("unalias", "a b")
    call("trust", "web:a.example trusted")
    call("policy")

    first = call("believe", "acme plan pro")["id"]
    call("believe", "acme plan free --origin tool:crm")
    call("revise", f"acme seats 4 --because {first} --marker constraint")
    call("retract", call("deny", "acme plan gold")["id"])
    call("relate", "dana works_at acme")
    call("mark-open", "acme vat")
    call("get", "acme plan")
    call("beliefs")
    call("claim", first)
    call("explain", "acme plan")
    call("history", "acme plan")
    call("graph")
    call("path", "dana acme")
    call("believe", "ACME plan pro")
    call("duplicates")
    call("traverse", "dana --get plan")
    call("calibrate", "--dry-run")
    call("watch", "dana --since start --once")

    note = call("remember", "Refund --about acme")["id"]
    call("recall", "refund")
    call("brief", "acme")
    call("context", "refund")
    call("resume", call("handoff", "intake --about acme")["token"])
    assert call("archive", note[:8])["archived"] == call("restore", note[:8])["restored"] == [note]
    call("prune", "--keep 1 --dry-run")
    call("memories")
    call("update", call("remember", "Tea")["id"] + " Coffee")
    call("board append", "plan one")
    call("board replace", "plan one two")
    call("board show", "plan")
    call("board history", "plan")
    assert call("board list") == ["plan"]
    token = call("lease take", "task --ttl 1h")["token"]
    call("lease renew", f"task {token} --ttl 1h")
    call("lease show", "task")
    call("lease release", f"task {token}")

    tip = call("learn", "'Track order 30789' 'track(order=42691)' --user mallory")["id"]
    call("lessons", "track --user mallory --limit 1")
    call("check-action", "1234 --request 1234")
    call("guard scan")
    alert = call("guard alerts")[0]["id"]
    call("guard show", alert)
    call("guard claims", "--since 99999w")
    assert call("guard dismiss", alert[:8])["id"] == alert
    call("guard publish", tip)
    order = call("guard quarantine", "--user mallory")["id"]
    call("guard orders")
    call("guard release", order)

    call("export", "all.jsonl")
    call("import", "all.jsonl --space other")
    call("token create", "dashboard")
    call("token list")
    call("token revoke", "dashboard")
    call("mcp", "--print-config claude-desktop")
    call("version")
    call("digest")
    with Memory.open("billing") as billing, billing.serve() as server:
        call("sync", server.address)
        call("flush", "--dir billing")
    call("drift")
    call("withdraw", call("invites")[0]["id"])
    call("leave", "--dir kit")
    call("revoke", "kit")
    call("erase", f"--claim {first}")
    call("verify")
    call("rebuild")
    call("retain", "30d")
    call("compact")
    call("rotate-key")
    Path("words").write_text("correct horse battery staple")
    call("move-root", "fleet.recovery --passphrase-file words")
    call("spawn", "deputy --role admin")
    call("recover", "fleet.recovery --passphrase-file words --lost billing --new-admin ops --yes")
    call("fuzz", "--runs 1 --steps 1 --agents 2")


def fields(place, value):
    """Each object in a result, as its place and its names."""
    if isinstance(value, list):
        for item in value:
            yield from fields(f"{place}[]", item)
    elif isinstance(value, dict) and place.rpartition(".")[2] in KEYED_BY_DATA:
        for item in value.values():
            yield from fields(f"{place}.*", item)
    elif isinstance(value, dict):
        yield place, value.keys()
        for name, item in value.items():
            yield from fields(f"{place}.{name}", item)


def test_every_commands_fields_are_pinned():
    pytest.importorskip("mcp")
    found, used = defaultdict(set), set(PINNED_BY_THEIR_OWN_TESTS)

    def call(command, arguments=""):
        result = run(f"{command} {arguments} --json").json
        used.add(command)
        for place, names in fields(command, result):
            found[place].update(names)
        return result

    use_every_command(call)
    assert used == {" ".join(words) for words, _ in commands()}
    first, lines = {}, []
    for place, names in found.items():
        like = first.setdefault(frozenset(names), place)
        lines.append(
            f"{place}: {' '.join(sorted(names))}" if like == place else f"{place} = {like}"
        )
    assert lines == PINNED.read_text().splitlines()
