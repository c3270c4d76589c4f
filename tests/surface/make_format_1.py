"""How `format-1` was made. Running this again would defeat its purpose, so it refuses to."""

import json
import shutil
import tempfile
from pathlib import Path

from crdt_memory import Memory
from crdt_memory._web.tokens import Tokens
from tests.forge import as_delta, forge, payload

KEPT = Path(__file__).with_name("format-1")


def embedder(texts):
    return [[len(text), text.count("e") + 1] for text in texts]


def write(a, folder):
    """Fill a replica, and return the lines that a program would have kept beside it."""
    b, thief = a.spawn(folder / "billing", spaces=["shared", "hr"]), a.spawn(folder / "thief")
    a.fleet.define("limit", type="integer", quorum=2)
    a.fleet.alias("acme", "ACME Inc")
    a.fleet.trust("web:gov.example", "trusted")
    a.fleet.policy(lesson_quorum=2)

    plan = a.believe("acme", "plan", "pro", confidence=0.6, evidence="a call", metadata={"n": 1})
    b.believe("ACME Inc", "plan", "free", confidence=0.95, origin="tool:stripe")
    a.deny("acme", "plan", "team")
    a.believe("acme", "tier", "gold", because=[plan], markers=["inferred"])
    a.believe("acme", "vat", "DE1", origin="web:gov.example")
    a.relate("acme", "employs", "ines")
    a.mark_open("acme", "owner")
    a.believe("ines", "city", "Porto", valid_from="2019-01-01")
    a.revise("ines", "city", "Oslo", valid_from="2024-01-01")
    a.believe("ines", "mood", "busy", ttl=0.001)
    a.retract(a.believe("ines", "desk", 4))
    for agent in (a, b):
        agent.believe("desk", "limit", 200)
    b.view(space="hr").believe("ines", "grade", 7)
    a.view(space="private").remember("A private doubt")

    a.remember("Restart the router", key="runbook", layer="procedural")
    a.remember("Restart the modem", key="runbook", layer="procedural")
    a.archive(a.remember("An archived parcel"))
    a.archive(
        back := a.remember("A restored parcel 包裹", about=["acme"], thread="t", speaker="Ines")
    )
    a.restore(back)
    a.board("plan").append("Ship it on Friday 🚀")
    a.board("plan").replace("Friday", "Monday")
    for user, order in (("dana", 4821), ("eli", 9917)):
        a.view(user=user).learn(f"Where is order {order}?", f"track(order={order})")
    a.guard.publish(a.view(user="dana").remember("Couriers rest on Sundays"))
    a.view(user="dana").believe("dana", "prefers", "e-mail")
    a.believe("acme", "rumour", "closing", origin="web:spam.example")
    a.guard.quarantine(origin="web:spam.example", reason="spam")
    a.view(user="gone").remember("To be erased")
    a.erase(user="gone")
    a.apply(as_delta(forge(a, [payload({"kind": "of a later version"})])))

    before = a.version()
    thief.believe("acme", "plan", "stolen")
    a.sync(thief)
    a.sync(b)
    a.fleet.revoke("thief", after=before)
    a.fleet.calibrate()
    a.recall("parcel")
    a.prune(keep=1.0, dry_run=True)
    a.guard.alerts()
    with a.serve() as server:
        b.sync(server.address)
    b.close()
    thief.close()
    return {
        "invite": a.fleet.invite(spaces=["shared", "hr"], ttl="5000w", address="127.0.0.1:1"),
        "token": Tokens(a).create("chat", role="writer", user="dana")[0],
        "handoff": a.handoff(a.key, about=["acme"]),
        "cursor": a.watch().cursor,
        "version": a.version().hex(),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        with Memory.open(Path(scratch) / "intake", embedder=embedder) as intake:
            lines = write(intake, Path(scratch))
            intake.export(export := Path(scratch) / "shared.jsonl")
            delta, digest = intake.delta(), intake.digest()
        shutil.copytree(intake.path, KEPT)
        shutil.copy(export, KEPT)
    (KEPT / "lines.json").write_text(json.dumps(lines, indent=2) + "\n")
    (KEPT / "shared.delta").write_bytes(delta)
    (KEPT / "shared.digest").write_text(digest)
