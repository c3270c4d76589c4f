"""Tenants: the everyday moves among users who share names, and a user managing their memories."""

from contextlib import suppress
from dataclasses import replace
from functools import wraps
from typing import Any

from crdt_memory._view import View
from crdt_memory_integrity.names import SHARED

from . import _honest as honest
from . import _races as races
from ._agreement import Answers, InTenant, Who, check_same, names_of, spaces_of, users_of, view_of
from ._claim_model import ClaimModel
from ._fold_model import FoldModel
from ._oracles import LESSONS, answers
from ._simulation import Simulation
from ._step_context import REFUSALS, Move, StepContext
from ._theme import Theme

EVERYBODY: tuple[Who, ...] = (
    *(None, "dana"),
    *(InTenant("north", None), InTenant("north", "dana"), InTenant("north", "eve")),
    *(InTenant("south", None), InTenant("south", "dana")),
)
_WRITES = (
    *(honest.believe, honest.revise, honest.deny, honest.relate, honest.retract),
    *(honest.remember, honest.archive, honest.edit, honest.edit),
)


def _as(step: StepContext, *writers: Who) -> StepContext:
    return replace(step, vocabulary=replace(step.vocabulary, users=writers, spaces=[SHARED]))


def _in_tenants(move: Move) -> Move:
    @wraps(move)
    def by_anybody(step: StepContext) -> None:
        move(_as(step, *EVERYBODY))

    return by_anybody


@_in_tenants
def write_in_tenants(step: StepContext) -> None:
    for move in step.random.sample(_WRITES, 4):
        with suppress(*REFUSALS):
            move(step)


@_in_tenants
def manage_memories(step: StepContext) -> None:
    view = step.view()
    if held := view.memories():
        one = step.one(held)
        if step.chance(0.4):
            view.erase(claim=one, derived=step.chance(0.5))
        elif one.kind == "note":
            view.update(one, text=step.one(honest.NOTES))
        else:
            view.update(one, value=step.one(step.vocabulary.values))


def check_tenant_isolation(step: StepContext) -> None:
    """Somebody writes, and nobody may notice but they and, if they are a tenant, its users."""
    writer = step.one(EVERYBODY[1:])
    tenant, user = names_of(writer)
    others = [who for who in EVERYBODY if who != writer and (user or names_of(who)[0] != tenant)]
    reader = view_of(step.agent, SHARED, None)
    with suppress(*REFUSALS):  # A fleet of level 1 has no view of a tenant alone.
        reader = view_of(step.agent, SHARED, step.one(others))
    before = answers(reader) | listed(reader)
    for move in step.random.sample(races.USERS_MOVES, 4):
        with suppress(*REFUSALS):
            move(_as(step, writer))
    after = answers(reader) | listed(reader)
    if user:  # Users of two tenants can agree on a lesson.
        del before[LESSONS], after[LESSONS]
    check_same(
        f"The writes of {writer} changed what {reader} reads", "before", before, "after", after
    )


def govern_tenant(step: StepContext) -> None:
    party: dict[str, Any] = {"tenant": step.one(["north", "south"])}
    party["user"] = step.one([None, "dana"])
    if step.chance(0.5):
        step.agent.erase(**party)
    else:
        step.agent.guard.quarantine(**party)


def listed(view: View) -> Answers:
    """Every page of its memories, by id, since ops with one time are in order of arrival."""
    page = view.memories(own=False, limit=3)
    ids = [claim.id for claim in page]
    while page.cursor:
        page = view.memories(own=False, limit=3, cursor=page.cursor)
        ids += [claim.id for claim in page]
    return {"memories()": sorted(ids)}


def check_memories(simulation: Simulation, fold: FoldModel) -> None:
    """`memories` lists, once each, all that the model holds current and nothing out of scope."""
    founder = simulation[0]
    for space in spaces_of(founder):
        for who in users_of(founder, space):
            model = ClaimModel(fold, space, who, founder._replica.world.now())
            ids = list(map(bytes.fromhex, listed(view_of(founder, space, who))["memories()"]))
            hidden = [each for each in ids if not model.visible(model.ops[each])]
            if hidden or len(set(ids)) < len(ids) or not model.current().keys() <= set(ids):
                raise AssertionError(f"`memories` is wrong in {space!r} for {who}.")


THEME = Theme(
    [write_in_tenants, write_in_tenants, manage_memories, check_tenant_isolation],
    [govern_tenant, honest.release, honest.publish],
    ask=listed,
    check=check_memories,
)
