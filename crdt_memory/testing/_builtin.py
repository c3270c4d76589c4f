"""The scenario that `crdt-memory fuzz` runs: every op, every fault, and every check.

Each seed turns on only a few themes. A schedule that mixed them all would be too thin in each to
build the histories in which bugs hide.
"""

from contextlib import suppress
from random import Random

from crdt_memory._memory import Memory

from . import _dishonest as dishonest
from . import _faults as faults
from . import _histories as histories
from . import _honest as honest
from . import _intent as intent
from . import _races as races
from ._agreement import check_same, readers
from ._oracles import (
    answers,
    check_against_models,
    check_alerts,
    check_policy_order,
    check_rebuild,
    record_settings_seen,
    tables,
)
from ._schedule import WAITS, Step
from ._simulation import Simulation
from ._step_context import REFUSALS, Move, StepContext, Vocabulary

# A move that is listed twice is made twice as often.
ALWAYS: list[Move] = [honest.believe, honest.believe, honest.revise, faults.partition, faults.heal]
THEMES: dict[str, list[Move]] = {
    "beliefs": [
        *(honest.deny, honest.relate, honest.batch, honest.retract, honest.ask),
        *(races.race_claims, races.reconsider, races.audit),
    ],
    "policy": [
        *(honest.define, honest.define, honest.alias, honest.trust, honest.tune),
        races.reconsider,
    ],
    "histories": [histories.timeline, histories.premise_chain, honest.retract],
    "intent": [
        *(intent.override_policy, intent.check_last_word),
        *(intent.check_erasure, intent.check_digests, intent.check_hidden_text),
    ],
    "quorum": [honest.vote, honest.vote, honest.retract, races.vote_apart, races.vote_apart],
    "notes": [honest.remember, honest.remember, honest.archive, honest.restore, races.read],
    "boards": [
        *(honest.edit, honest.edit, honest.edit, honest.edit, honest.edit, honest.erase),
        *(dishonest.edit_anywhere, races.race_edits, races.read),
    ],
    "erasure": [
        *(honest.erase, honest.erase, honest.erase, honest.batch),
        *(dishonest.erase_without_right, races.race_erasure, races.read),
    ],
    "authority": [
        *(
            honest.grant,
            honest.grant,
            honest.revoke,
            dishonest.govern_without_right,
            dishonest.backdate,
        ),
        *(races.race_orders, races.race_claims, races.audit),
    ],
    "guard": [
        honest.quarantine,
        honest.quarantine,
        honest.release,
        honest.publish,
        races.check_isolation,
    ],
    "lessons": [honest.learn, honest.learn, honest.poison, honest.dismiss, races.check_isolation],
    "lies": [
        dishonest.equivocate,
        dishonest.withhold_body,
        dishonest.forge,
        dishonest.withhold_entries,
    ],
    "abuse": [
        dishonest.name_without_right,
        dishonest.name_without_right,
        dishonest.erase_without_right,
        dishonest.sign_malformed,
    ],
    "disks": [
        *(faults.crash, faults.cut_power, faults.back_up, faults.roll_back, faults.roll_back),
        *(faults.skew, faults.deliver_by_hand),
    ],
}
ADMINS_MOVES = {
    *(honest.define, honest.alias, honest.trust, honest.tune, honest.grant, honest.revoke),
    *(honest.quarantine, honest.release, honest.publish, honest.dismiss, honest.require_quorum),
}
MOVES = {
    move.__name__: move for moves in (ALWAYS, ADMINS_MOVES, *THEMES.values()) for move in moves
}

AGENTS, STEPS = 4, 20


class BuiltIn:
    def __init__(self, seed: int, agents: int = AGENTS, steps: int = STEPS) -> None:
        self._seed, self._agents = seed, agents
        random = Random(f"schedule {seed}")
        self._vocabulary = Vocabulary.draw(random)
        self._loss = random.choice([0, 0.05, 0.2])
        self._duplicate = random.choice([0, 0.1])
        self._themes = themes = random.sample(list(THEMES), random.choice([2, 3, 3, 4]))
        moves = [move for theme in themes for move in THEMES[theme]]
        chosen = random.choices([*ALWAYS, *ALWAYS, *moves], k=steps)
        self.steps = [self._step(move, random) for move in chosen]
        self.steps[0] = self._step(honest.batch, random)  # So that there is something to act on.
        if "quorum" in themes:
            self.steps.insert(0, Step(honest.require_quorum.__name__, 0, 0, wait=0.3))
        self._backups: dict[Memory, bytes] = {}
        self._settings_seen: dict[bytes, set[bytes]] = {}

    def start(self) -> Simulation:
        simulation = Simulation(1, seed=self._seed, loss=self._loss, duplicate=self._duplicate)
        random = Random(f"fleet {self._seed}")
        admins = list(simulation)
        for number in range(1, self._agents):
            terms = honest.grant_terms(random)
            terms["role"] = "admin" if number == 1 else terms["role"]
            agent = simulation.spawn(by=random.choice(admins), **terms)
            admins += [agent] if terms["role"] == "admin" else []
        self._backups, self._settings_seen = {}, {}
        return simulation

    def play(self, simulation: Simulation, step: Step) -> None:
        agent = simulation[step.agent]
        context = StepContext(
            simulation,
            self._vocabulary,
            agent,
            Random(step.seed),
            self._backups,
            self._settings_seen,
        )
        with suppress(*REFUSALS):
            MOVES[step.move](context)
        for each in simulation._agents:
            record_settings_seen(each, self._settings_seen)

    def check(self, simulation: Simulation) -> None:
        agents = simulation._agents
        # One agent answers from a fresh fold and empty caches, the rest from what they built up.
        check_rebuild(agents[self._seed % len(agents)])
        simulation._check(answers)
        for space, (first, *others) in readers(agents):
            ours = tables(first.memory, space)
            for other in others:
                theirs = tables(other.memory, space)
                check_same("The folds differ", first.name, ours, other.name, theirs)
        check_against_models(agents[0])  # The founder holds every shared space.
        check_policy_order(agents[0], self._settings_seen)
        if "guard" in self._themes or "lessons" in self._themes:
            check_alerts(agents)

    def _step(self, move: Move, random: Random) -> Step:
        agent = random.randrange(2 if move in ADMINS_MOVES else self._agents)
        return Step(move.__name__, agent, random.getrandbits(32), random.choice(WAITS))
