"""Steps that write histories long enough to reach the reader's shortcuts, then check them."""

from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Any

from crdt_memory._beliefs.records import Claim
from crdt_memory._store.text import value_text
from crdt_memory_integrity.names import SHARED

from ._agreement import view_of
from ._races import audit
from ._simulation import START
from ._step_context import REFUSALS, StepContext


def timeline(step: StepContext) -> None:
    """Dated claims on one slot, in any order, of which the latest are then often withdrawn."""
    view, slot, origin = step.view(), step.slot(), step.one([None, "tool:crm", "web:blog"])
    doubt = view.remember("A rumour", origin="web:blog")
    days = sorted(step.random.choices(range(-7, 2), k=step.one([4, 7])))
    made = {}
    for at in step.random.sample(range(len(days)), len(days)) if step.chance(0.5) else range(4):
        made[at] = step.one([view.believe] * 5 + [view.revise])(
            *slot,
            step.one(step.vocabulary.values),
            origin=origin,
            valid_from=START + timedelta(days=days[at]),
            because=[doubt] if step.chance(0.25) else [],
        )
    for at in sorted(made, reverse=True)[: step.one([0, 1, 2, 3])]:
        with suppress(*REFUSALS):
            if step.chance(0.6):
                view.retract(made[at])
            else:
                step.agent.guard.quarantine(claim=made[at])
    audit(step)


def conversation(step: StepContext) -> None:
    """Turns that change one slot, dated in any order, of which one is then often withdrawn."""
    view, (subject, predicate) = step.view(), step.slot()
    made: list[Claim] = []
    for _ in range(step.one([2, 6])):
        change = {
            "action": step.one(["add", "replace", "add", "replace", "end", "deny"]),
            "subject": subject,
            "predicate": predicate,
            "value": step.one(step.vocabulary.values),
            "relation": step.chance(0.1),
            "evidence": "so it is",
            "valid_from": step.date() if step.chance(0.2) else None,
        }
        turn = {
            "role": step.one(["user", "user", "user", "assistant", "tool"]),
            "name": "crm",
            "content": f"So it is: {value_text(change['value'])}",
            "time": START + timedelta(days=step.one(range(-7, 2))),
        }
        report = view.observe([turn], extractor=partial(_answer, change), thread="call")
        made += [*report.notes, *report.claims]
    with suppress(*REFUSALS):
        if made and step.chance(0.6):
            verbs: list[Any] = [step.agent.erase, step.agent.guard.quarantine, view.retract]
            step.one(verbs)(claim=step.one(made))
    audit(step)


def _answer(change: dict[str, Any], _: object) -> list[dict[str, Any]]:
    return [change]


def premise_chain(step: StepContext) -> None:
    """A chain of claims is read, and then its root arrives, is erased, or is judged otherwise."""
    agent, author = step.agent, step.one([step.agent, step.another()])
    user, origin = step.one(step.vocabulary.users), step.one([None, "tool:crm", "web:blog"])
    root = view_of(author, SHARED, user).remember("A reason", origin=origin)
    last, slot = root, step.slot()
    for depth in range(3):
        names = slot if depth == 2 else (slot[0], f"inference {depth}")
        last = agent.believe(*names, step.one(step.vocabulary.values), because=[last.id])
    agent.beliefs()
    with suppress(*REFUSALS):
        if author is not agent:
            step.simulation.advance(1)
        elif step.chance(0.4):
            agent.erase(claim=root)
        elif step.chance(0.5):
            agent.guard.quarantine(claim=root)
        else:
            agent.fleet.trust(origin or "web:*", step.one(["trusted", "unverified"]))
    audit(step)
