"""How `format-2` was made: `format-1`, upgraded and written to. It refuses to run again."""

import json
import shutil
import tempfile
from pathlib import Path
from unittest import mock

from crdt_memory import Memory
from crdt_memory._fleet import recovery_file
from crdt_memory._internal.tokens import Tokens
from crdt_memory._recall import indexing
from tests.surface import make_format_1
from tests.surface.make_format_1 import embedder

KEPT = Path(__file__).with_name("format-2")
PASSPHRASE = "it guards nothing"
FOR_GOOD = "5000w"
CHAT = [
    {"role": "user", "content": "I am allergic to nuts", "time": "2024-01-10"},
    {"role": "user", "content": "And to shellfish", "time": "2024-02-10"},
    {"role": "user", "content": "I outgrew the nuts", "time": "2025-06-01"},
]


def extractor(scene):
    for message in scene.messages:
        action = "end" if "outgrew" in message["content"] else "add"
        food = message["content"].split()[-1]
        yield {
            "action": action,
            "subject": "mia",
            "predicate": "allergy",
            "value": food,
            "evidence": food,
        }


def write_members(a, folder):
    """Two keys of one voice, of which one leaves and one rotates, and two invites."""
    terms = {"voice": "worker", "spaces": ["shared", "scratch"]}
    invite = a.fleet.invite(uses=2, ttl=FOR_GOOD, address="127.0.0.1:1", **terms)
    a.fleet.withdraw(a.fleet.invite(ttl=FOR_GOOD, address="127.0.0.1:1"))
    with a.serve("127.0.0.1:0") as server:
        with Memory.join(folder / "first", invite, peers=[server.address]) as first:
            first.believe("job", "state", "started")
            first.leave()
        with a.spawn(folder / "second", **terms) as second:
            second.rotate_key()
            second.believe("job", "state", "done")
            second.sync(server.address)
    return invite


def write_records(a):
    a.fleet.policy(names="loose", lesson_vouching=True)
    a.fleet.alias_predicate("based in", "seat")
    a.fleet.define("weather", half_life=FOR_GOOD)
    a.believe_many([("Harbor Foods", "based_in", "Oslo"), ("globex", "based_in", "Rome")])
    a.believe("globex", "iban", "DE01", origin="tool:crm")
    a.view(by_model=True).revise("globex", "iban", "DE66")

    a.view(tenant="acme").remember("The contract is Gold")
    mia = a.view(tenant="acme", user="mia")
    mia.observe(CHAT, extractor=extractor, thread="intake")
    mia.board("list").append("Oat milk")
    a.reflect(about="globex", summarizer=lambda parts: "Globex, in summary")
    a.view(tenant="spam").remember("A quarantined offer")
    a.guard.quarantine(tenant="spam", reason="a tenant")
    a.view(tenant="gone").remember("To be erased")
    a.erase(tenant="gone")

    for user, city in (("ana", "Graz"), ("ben", "Oslo")):
        call = {"tool": "book", "arguments": {"to": city}}
        a.view(user=user, vouched=user == "ana").learn(f"Fly to {city}", call)
    a.lease("ticket 1", ttl=FOR_GOOD)
    a.lease("ticket 2", ttl=FOR_GOOD).release()


def write_compacted(a):
    """Whole entries are dropped, and one op of an entry that stays."""
    scratch = a.view(space="scratch")
    with scratch.batch() as batch:
        batch.believe("counter", "unit", "orders")
        batch.believe("counter", "value", 0)
    for value in (1, 2, 3):
        scratch.believe("counter", "value", value)
    a.fleet.retain("scratch", history=0)
    a.compact()


def write(a, folder):
    """Fill a replica of level 2, and return the lines that a program would have kept beside it."""
    invite = write_members(a, folder)
    write_compacted(a)
    a.believe("order 7", "limit_seen", 100)
    then = a.version()
    a.believe("order 7", "limit_seen", 0)
    write_records(a)
    a.embed()
    with mock.patch.object(
        indexing, "SAVE_AFTER", 1
    ):  # So that a store this small saves its index.
        a.recall("globex")
    return {
        "invite": invite,
        "token": Tokens(a).create("mia", role="writer", tenant="acme", user="mia")[0],
        "page": a.view(tenant="acme", user="mia").memories(limit=1).cursor,
        "cursor": a.watch().cursor,
        "then": then.hex(),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "intake").mkdir()
        for file in ("key.pem", "replica.db"):
            shutil.copy(make_format_1.KEPT / file, folder / "intake")
        with Memory.open(folder / "intake", embedder=embedder) as intake:
            intake.fleet.upgrade(force=True)
            lines = write(intake, folder)
            intake.export(folder / "shared.jsonl")
            recovery_file.write(folder / "recovery", intake._replica.key, PASSPHRASE)
            delta = intake.delta(spaces=["shared", "hr", "scratch"])
            lines["digests"] = {
                space: intake.digest(space, policy=True) for space in ("shared", "scratch")
            }
        shutil.copytree(intake.path, KEPT)
        for file in ("shared.jsonl", "recovery"):
            shutil.copy(folder / file, KEPT)
    (KEPT / "lines.json").write_text(json.dumps(lines, indent=2) + "\n")
    (KEPT / "all.delta").write_bytes(delta)
