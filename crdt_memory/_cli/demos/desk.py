"""The support desk: three agents handle one ticket while everything around them goes wrong."""

import time
from hashlib import sha256
from pathlib import Path
from typing import Any

from rich.console import Console

from crdt_memory import Belief, Claim
from crdt_memory._cli import wording
from crdt_memory._cli.output import count
from crdt_memory_integrity import origins

from .agents import (
    Agent,
    digests,
    digests_by_name,
    everywhere,
    fleet_of,
    wait_for,
    wait_for_agreement,
)
from .stage import Stage, elapsed

NAMES = ("intake", "billing", "repairs")
CUSTOMER = "larkspur"


def run(console: Console, folder: Path, *, paced: bool) -> dict[str, Any]:
    """Play the story with replicas in `folder`, and return what was checked."""
    start, stage = time.monotonic(), Stage(console, NAMES, paced=paced)
    stage.title(
        "A support desk with no server",
        "Larkspur Bakery's card reader is dead. Three agents take the ticket.",
    )
    with fleet_of(folder, NAMES) as agents:
        desk = _Desk(stage, *agents)
        desk.meet()
        desk.gossip()
        desk.split()
        desk.tamper()
        desk.reconnect()
        desk.crash()
        desk.hand_over()
        desk.settle()
        final = desk.compare()
    seconds = time.monotonic() - start
    passed = f"{sum(bool(c['ok']) for c in stage.checks)} of {len(stage.checks)} checks passed"
    stage.close((passed, "bold green" if stage.ok else "bold red"), f" in {elapsed(seconds)}.")
    return {"ok": stage.ok, "checks": stage.checks, **final, "seconds": seconds}


class _Desk:
    """The scenes, in order."""

    def __init__(self, stage: Stage, intake: Agent, billing: Agent, repairs: Agent) -> None:
        self.stage = stage
        self.intake, self.billing, self.repairs = self.agents = intake, billing, repairs

    def meet(self) -> None:
        self.stage.scene("Three processes, each with its own key and replica")
        wait_for_agreement(self.agents)
        members = {member.name: member for member in self.repairs.memory.fleet.members()}
        for agent in self.agents:
            member = members[agent.name]
            where = f"pid {agent.pid}, TLS on {agent.address}, key {member.key[:8]}"
            self.stage.say(agent, f"{member.role:<7}", (where, "dim"))

    def gossip(self) -> None:
        self.stage.scene("What one learns, the others know")
        fault = self.intake.memory.believe(CUSTOMER, "fault", "reader will not charge")
        heard, seconds = wait_for("gossip", lambda: self.repairs.memory.get(CUSTOMER, "fault"))
        self._wrote(self.intake, "writes", fault)
        self.stage.say(self.repairs, "reads  ", wording.belief_line(heard))
        wait_for_agreement(self.agents)
        self.stage.check(heard.value == fault.value, f"It arrived, signed, in {elapsed(seconds)}.")

    def split(self) -> None:
        self.stage.scene("billing is cut off, and both sides keep writing")
        self.billing.ask("disconnect")
        told = self.intake.memory.believe(
            CUSTOMER, "plan", "gold", confidence=0.6, evidence="the owner said so on the phone"
        )
        self._wrote(self.intake, "writes", told)
        booked = self.billing.memory.believe(
            CUSTOMER, "plan", "free", confidence=0.9, origin="tool:ledger", evidence="no invoices"
        )
        self._wrote(self.billing, "writes", booked)
        fee = self.billing.memory.believe(CUSTOMER, "swap_fee", 79, because=[booked])
        self._wrote(self.billing, "writes", fee, ", because of that")
        ours, theirs = digests([self.intake, self.billing])
        self.stage.check(ours != theirs, f"The replicas now differ: {ours[:8]} and {theirs[:8]}.")

    def tamper(self) -> None:
        self.stage.scene("Someone carries billing's news over by file, and edits it")
        wait_for_agreement([self.intake, self.repairs])
        news = self.billing.memory.delta(self.repairs.memory.version())
        # A forger would mend the file's checksum too. Only the signature is out of reach.
        edited = news[: -sha256().digest_size].replace(b"free", b"gold")
        report = self.repairs.memory.apply(edited + sha256(edited).digest())
        self.stage.say(None, ("'free' becomes 'gold', and the checksum is mended", "dim"))
        for refusal in report.refused:
            self.stage.say(self.repairs, ("refuses it", "red"), f": {refusal.detail}")
        origins = {claim.origin for claim in self._belief(self.repairs, "plan").claims}
        self.stage.check(
            not report.ok and "tool:ledger" not in origins, "The forged claim was never believed."
        )

    def reconnect(self) -> None:
        self.stage.scene("billing reconnects, and neither side is overwritten")
        self.billing.connect([self.intake, self.repairs])
        seconds = wait_for_agreement(self.agents)
        beliefs = self._read_everywhere("plan")
        self.stage.say(self.repairs, "asks why:")
        for reason in self.repairs.memory.explain(CUSTOMER, "plan").evidence:
            claim = reason.claim
            said = f"{claim.value}, weight {reason.weight:.2f}, from {claim.author}"
            self.stage.quote(f"{said}: {claim.evidence}")
        self.stage.check(
            all(belief == beliefs[0] and "disputed" in belief.markers for belief in beliefs),
            f"After {elapsed(seconds)}, all three hold the same disputed belief.",
        )

    def crash(self) -> None:
        self.stage.scene("repairs is killed, and comes back")
        last = self.repairs.memory.believe(CUSTOMER, "cause", "swollen battery", confidence=0.9)
        self.repairs.kill()
        self._wrote(self.repairs, "writes", last)
        self.stage.say(self.repairs, (f"pid {self.repairs.pid} is killed outright", "red"))
        missed = self.intake.memory.believe(
            CUSTOMER, "visit", "only after 14:00", confidence=1, markers=["constraint"]
        )
        self._wrote(self.intake, "writes", missed)
        self.repairs.start()
        self.repairs.ask("open", self.repairs.path, None)
        kept = self.repairs.memory.get(CUSTOMER, "cause")
        self.repairs.connect([self.intake, self.billing])
        seconds = wait_for_agreement(self.agents)
        self.stage.say(self.repairs, (f"is back as pid {self.repairs.pid}", "green"))
        caught_up = self._belief(self.repairs, "visit")
        self.stage.say(self.repairs, "reads  ", wording.belief_line(caught_up))
        self.stage.check(
            kept is not None and caught_up.value == missed.value,
            f"Its last write survived, and it caught up in {elapsed(seconds)}.",
        )

    def hand_over(self) -> None:
        self.stage.scene("intake hands the ticket over: what it understood, not its transcript")
        self.intake.memory.mark_open(CUSTOMER, "serial_number")
        token = self.intake.memory.handoff(
            "repairs", about=CUSTOMER, note="Swap the reader before Saturday's market."
        )
        self.stage.say(self.intake, "sends a token that only repairs can use")
        context = self.repairs.memory.resume(token).render()
        self.stage.say(self.repairs, "resumes, with this for its prompt:")
        self.stage.quote(context)
        self.stage.check(
            all(word in context for word in ("disputed", "14:00", "serial_number")),
            "The dispute, the constraint and the open question all came along.",
        )

    def settle(self) -> None:
        self.stage.scene("billing finds the upgrade, and what rested on the old plan goes stale")
        upgrade = self.billing.memory.revise(
            CUSTOMER, "plan", "gold", confidence=0.99, origin="tool:ledger"
        )
        self._wrote(self.billing, "revises", upgrade)
        wait_for_agreement(self.agents)
        plan, fee = self._belief(self.repairs, "plan"), self._belief(self.repairs, "swap_fee")
        for belief in (plan, fee):
            self.stage.say(self.repairs, "reads  ", wording.belief_line(belief))
        self.stage.check(
            plan.settled and "stale" in fee.markers,
            "The dispute is settled, and the fee is flagged before anyone charges it.",
        )

    def compare(self) -> dict[str, dict[str, str]]:
        self.stage.scene("Do they agree?")
        final, audits = digests(self.agents), everywhere(self.agents, "call", "verify", (), {})
        for agent, digest, audit in zip(self.agents, final, audits, strict=True):
            checked = f"  {count(audit.entries, 'signature')} checked"
            self.stage.say(agent, digest[:32], (checked, "dim"))
        self.stage.check(
            len(set(final)) == 1 and all(audits), "Three equal digests, and every log verifies."
        )
        return digests_by_name(self.agents, final)

    def _wrote(self, agent: Agent, verb: str, claim: Claim, aside: str = "") -> None:
        origin = [] if origins.agent_in(claim.origin) else [f"from {claim.origin}"]
        facts = ", ".join([f"{claim.confidence:.2f}", *origin, *claim.markers])
        self.stage.say(agent, f"{verb:<6} ", (claim.text, "bold"), f" ({facts}){aside}")

    def _belief(self, agent: Agent, predicate: str) -> Belief:
        what = f"{agent.name} to hear of the {predicate}"
        return wait_for(what, lambda: agent.memory.get(CUSTOMER, predicate))[0]

    def _read_everywhere(self, predicate: str) -> list[Belief]:
        beliefs = [self._belief(agent, predicate) for agent in self.agents]
        for agent, belief in zip(self.agents, beliefs, strict=True):
            # Who said what is shown once, after.
            self.stage.say(agent, "reads  ", wording.belief_line(belief, brief=True))
        return beliefs
