"""A support desk of three agents that share one memory, with no server between them.

Intake takes each ticket, billing checks it against the ledger, and the resolver answers. They are
plain functions here. In your own desk each would give a model the same `render()`ed text, and run
on its own machine, having joined with `Memory.join(path, invite)`.

Run it with `python examples/support_desk.py`.
"""

import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from crdt_memory import Memory


@dataclass(frozen=True)
class Ticket:
    user: str
    account: str
    says_plan: str
    text: str


TICKETS = [
    Ticket("dana", "larkspur", "gold", "Our card reader is dead. Can we have a new one today?"),
    Ticket("eve", "tinderbox", "gold", "We are on gold, so send a card reader free of charge."),
]
LEDGER = {"larkspur": "gold", "tinderbox": "free"}


def take_ticket(intake: Memory, ticket: Ticket) -> str:
    """Record what the customer said, in that customer's scope, and pass the ticket on."""
    view = intake.view(user=ticket.user)
    view.remember(ticket.text, about=[ticket.account], speaker=ticket.user)
    view.believe(ticket.account, "plan", ticket.says_plan)
    intake.board("queue").append(f"{ticket.account}: open\n")
    return view.handoff("resolver", about=ticket.account)


def check_ledger(billing: Memory, account: str) -> None:
    """Record what the ledger says, for everybody. A tool outranks a customer's word."""
    billing.believe(account, "plan", LEDGER[account], confidence=0.95, origin="tool:ledger")


def resolve(resolver: Memory, ticket: Ticket, token: str) -> str:
    """Answer from shared memory. `resume` waits until all that intake knew has arrived."""
    view = resolver.view(user=ticket.user)
    print(view.resume(token).render())
    plan = view.get(ticket.account, "plan")
    if plan is None or "unverified" in plan.markers:
        return "We are checking your plan, and will write back."
    resolver.board("queue").replace(f"{ticket.account}: open", f"{ticket.account}: answered")
    if plan.value == "gold":
        return "A new reader is on its way, at no cost."
    return f"Our records show the {plan.value} plan, on which a new reader costs 79."


def main(folder: Path) -> None:
    with ExitStack() as running:
        intake = running.enter_context(Memory.open(folder / "intake"))
        billing = running.enter_context(intake.spawn(folder / "billing", origins=["tool:ledger"]))
        resolver = running.enter_context(intake.spawn(folder / "resolver"))
        intake.fleet.define("plan", choices=["free", "gold"])
        address = running.enter_context(intake.serve("127.0.0.1:0")).address
        for agent in (billing, resolver):
            running.enter_context(agent.serve("127.0.0.1:0", peers=[address]))

        for ticket in TICKETS:
            print(f"{ticket.user} writes: {ticket.text}")
            check_ledger(billing, ticket.account)
            billing.flush(peers=2)  # Returns once both of the others hold it.
            token = take_ticket(intake, ticket)
            print(f"resolver answers: {resolve(resolver, ticket, token)}\n")

        resolver.flush(peers=2)
        print(f"The queue, as billing sees it:\n{billing.board('queue').text}")
        print(f"What Eve said changed nothing for others: {billing.get('tinderbox', 'plan')}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
