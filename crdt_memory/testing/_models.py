"""A model's word: the everyday moves among tools and models, and what a model cannot change."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from crdt_memory._beliefs.records import Claim
from crdt_memory_integrity import origins

from . import _dishonest as dishonest
from . import _honest as honest
from . import _races as races
from ._step_context import REFUSALS, StepContext
from ._theme import Theme

_MODELS = (origins.of_model("desk"), origins.of_model("laptop"))
_WRITES = (
    *(honest.believe, honest.revise, honest.revise, honest.deny, honest.relate, honest.remember),
    dishonest.name_without_right,
)


def write_among_models(step: StepContext) -> None:
    voices = (*_MODELS, "tool:crm", "tool:crm", None)
    among = replace(step, vocabulary=replace(step.vocabulary, origins=voices))
    for move in step.random.choices(_WRITES, k=4):
        with suppress(*REFUSALS):
            move(among)
    if step.chance(0.3):
        with suppress(*REFUSALS):
            honest.quarantine(among)
    races.audit(step)


def check_models_word(step: StepContext) -> None:
    """A tool writes. Whatever a model then does, the claim stands and its value is not outvoted."""
    agent, slot = step.agent, step.slot()
    start: dict[str, Any] = {"valid_from": step.date()} if step.chance(0.4) else {}
    said: list[Claim] = [
        agent.revise(*slot, step.one(step.vocabulary.values), origin="tool:crm", **start),
        agent.remember(step.one(honest.NOTES), key="billing", origin="tool:crm"),
    ]
    if agent.fleet.level < 2 or any(agent.claim(each).markers for each in said):
        return
    before = [agent.claim(each).status for each in said]
    model, value = agent.view(by_model=True), step.fresh("planted")
    dated: dict[str, Any] = {"valid_from": step.date()} if step.chance(0.5) else {}
    change = {"action": step.one(["replace", "end", "deny"]), "evidence": "so it is"}
    change |= {"subject": slot[0], "predicate": slot[1], "value": said[0].value}
    turn = {"role": "user", "content": f"So it is: {said[0].text}"}
    attempts: list[Any] = [
        lambda: step.one([model.revise, model.relate])(*slot, value, confidence=1, **dated),
        lambda: model.deny(*slot, said[0].value, confidence=1),
        lambda: model.remember(value, key="billing"),
        lambda: step.one([model.retract, model.archive])(step.one(said)),
        lambda: model.update(said[0], value=value),
        lambda: model.erase(claim=step.one(said)),
        lambda: model.observe([turn], extractor=lambda _: [change], thread=value),
    ]
    for attempt in step.random.sample(attempts, 3):
        with suppress(*REFUSALS):
            attempt()
    belief = agent.get(*slot)
    if [agent.claim(each).status for each in said] != before:
        raise AssertionError("A model's word overrode a tool's.")
    if before[0] == "live" and belief and belief.value == value and not belief.support[1:]:
        raise AssertionError("A model's word outvoted a tool's.")


THEME = Theme(
    [write_among_models, write_among_models, check_models_word, honest.retract], [honest.release]
)
