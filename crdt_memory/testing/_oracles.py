"""Checks of one replica against the reference models, and against its own slower paths."""

from collections.abc import Mapping
from datetime import timedelta
from itertools import pairwise

from crdt_memory._beliefs.lens import Lens
from crdt_memory._memory import Memory
from crdt_memory._model.op import Status, scope_named
from crdt_memory._model.policy import FORGET, FORGET_TENANT
from crdt_memory._model.replacement.statuses import HIDDEN, LIVE, PROPOSED
from crdt_memory._store.queries import inspection
from crdt_memory._view import View
from crdt_memory_integrity.names import PRIVATE

from ._agent import Agent
from ._agreement import (
    Answers,
    Who,
    beliefs,
    check_same,
    names_of,
    spaces_of,
    users_of,
    view_of,
    where,
)
from ._board_model import board_text
from ._claim_model import ClaimModel
from ._fold_model import STATUSES, FoldModel
from ._replicas import entries_of, query
from ._simulation import START, Simulation
from ._step_context import BOARD

LESSONS = "lessons('refund the order')"


def answers(view: View) -> Answers:
    """Every kind of read that the built-in workload can affect."""
    return {
        **beliefs(view),
        "history('acme', 'plan')": view.history("acme", "plan"),
        "get('acme', 'plan', at=...)": view.get("acme", "plan", at=START - timedelta(hours=36)),
        "recall('acme plan')": view.recall("acme plan"),
        LESSONS: view.lessons("refund the order"),
        f"board({BOARD!r})": view.board(BOARD).spans(),
    }


def tables(memory: Memory, space: str) -> Answers:
    """All that the fold stores of a space, by row."""
    rows = query(memory, lambda db: list(inspection.fold_rows(db, space)))
    return {f"the row {key} of `{table}`": columns for table, key, columns in rows}


def check_against_models(agent: Agent) -> FoldModel:
    """Whatever entries it holds, it must make of them what the models do."""
    fold = FoldModel(agent.fleet, entries_of(agent.memory))
    for entry in fold.control.wrongly_admitted():
        raise AssertionError(f"{agent.name} took the entry {entry.hash.hex()[:8]} with no right.")
    _check_fold(agent, fold)
    for space in spaces_of(agent.memory):
        for user in users_of(agent.memory, space):
            model = ClaimModel(fold, space, user, agent.world.now())
            _check_claims(agent, model, space, user)
            _check_board(agent, model, space, user)
    return fold


def check_rebuild(agent: Agent) -> None:
    """Folding the log again must change nothing."""
    memory = agent.memory
    before = {space: tables(memory, space) for space in spaces_of(memory)}
    if problems := memory.rebuild().problems:
        raise AssertionError(f"{agent.name} cannot fold its own log again: {problems[0]}")
    for space, rows in before.items():
        check_same(
            f"A rebuild changed {agent.name}", "before", rows, "after", tables(memory, space)
        )


def check_alerts(simulation: Simulation, _: FoldModel) -> None:
    """Admins hold every shared space, so with nothing private they must raise the same alerts."""
    agents = simulation._agents
    members = agents[0].replica.control().members
    raised = [
        (agent.name, {"guard.alerts()": agent.memory.guard.alerts()})
        for agent in agents
        if any(grant.role == "admin" for grant in members.get(agent.key.public, ()))
        if PRIVATE not in spaces_of(agent.memory)
    ]
    for one, other in pairwise(raised):
        check_same("The admins differ", *one, *other)


def record_settings_seen(agent: Agent, seen: dict[bytes, set[bytes]]) -> None:
    """Call it after each step, before a disk's loss can change the order of arrival."""
    held = query(agent.memory, inspection.unjudged_of_kinds, ("policy",))
    for at, op in enumerate(held):
        if op.id not in seen and op.author == agent.key.public:
            seen[op.id] = {earlier.id for earlier in held[:at]}


def check_policy_order(agent: Agent, seen: Mapping[bytes, set[bytes]]) -> None:
    """A setting never wins over a valid one whose writer had seen it, whatever that one names."""
    policy = agent.replica.control().policy
    for op in query(agent.memory, inspection.unjudged_of_kinds, ("policy",)):
        topic, name = op.body["topic"], op.body["name"]
        if op.status != Status.VALID or topic in (FORGET, FORGET_TENANT):  # These do not compete.
            continue
        for winner in policy[topic].get(name, [])[:1]:
            if winner.id in seen.get(op.id, ()):
                raise AssertionError(
                    f"The {topic} setting {winner.id.hex()[:8]} wins over {op.id.hex()[:8]}, "
                    "whose writer had seen it."
                )


def _check_fold(agent: Agent, model: FoldModel) -> None:
    bodiless = set(query(agent.memory, inspection.ids_without_body))
    stored: Answers = {
        _op(op.id): _verdict(STATUSES[op.status], op.time, op.by_admin, op.id not in bodiless)
        for op in query(agent.memory, inspection.unjudged_all)
    }
    expected: Answers = {
        _op(op.id): _verdict(op.status, op.time, op.by_admin, op.payload is not None)
        for op in model.ops.values()
    }
    stored["the level"], expected["the level"] = agent.memory.fleet.level, model.control.level
    control = agent.replica.control()
    for key in {grant["key"] for grant in model.control.grants.values()}:
        question = f"how many grants {key.hex()[:8]} has"
        stored[question] = len(control.members.get(key, ()))
        expected[question] = len(model.control.standing_grants(key))
    for topic in {op.body["topic"] for op in model.of_kind("policy")}:
        winners = ((name, ops[0].value) for name, ops in control.policy.get(topic, {}).items())
        stored[f"the {topic} policy"] = {name: v for name, v in winners if v is not None}
        expected[f"the {topic} policy"] = model.policy(topic)
    check_same("The fold is wrong", agent.name, stored, "the model", expected)


def _verdict(status: str, time: int, by_admin: bool, has_body: bool) -> str:
    return f"{status}, at {time}" + ", by an admin" * by_admin + ", with its body" * has_body


def _check_claims(agent: Agent, model: ClaimModel, space: str, user: Who) -> None:
    fast: dict[bytes, str] = {}
    full: dict[bytes, str] = {}
    alone: dict[bytes, str] = {}
    with agent.replica.db.read():
        lens = Lens(agent.replica, space, scope_named(agent.fleet, *names_of(user)))
        for op in inspection.unjudged_of_kinds(agent.replica.db, ("claim", "note"), space):
            if slot := lens.slots.name_of(op):
                alone[op.id] = lens.status(op)
                fast.update(lens.slot(slot).status)
                full.update(lens.slot(slot, history=True).status)
            else:
                alone[op.id] = fast[op.id] = full[op.id] = lens.status(op)
    problem = f"{agent.name} misreads claims {where(space, user)}"
    check_same(problem, "its full read", _current(full), "the model", _current(model.current()))
    check_same(problem, "its fast read", _current(fast), "its full read", _current(full))
    check_same(problem, "its read of one op", _shown(alone), "its full read", _shown(full))


def _check_board(agent: Agent, model: ClaimModel, space: str, user: Who) -> None:
    expected = board_text(
        model.ops.values(),
        fleet=agent.fleet,
        name=BOARD,
        tenant=names_of(user)[0],
        user=names_of(user)[1],
        counts=model.visible,
        trusted=model.trusted,
    )
    text, question = view_of(agent.memory, space, user).board(BOARD).text, f"board({BOARD!r})"
    problem = f"A board is wrong {where(space, user)}"
    check_same(problem, agent.name, {question: repr(text)}, "the model", {question: repr(expected)})


def _current(statuses: Mapping[bytes, str]) -> Answers:
    return {_op(op_id): status for op_id, status in statuses.items() if status in (LIVE, PROPOSED)}


def _shown(statuses: Mapping[bytes, str]) -> Answers:
    return {_op(op_id): status for op_id, status in statuses.items() if status not in HIDDEN}


def _op(op_id: bytes) -> str:
    return f"the op {op_id.hex()[:8]}"
