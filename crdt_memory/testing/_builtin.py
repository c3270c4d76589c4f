"""The scenario that `crdt-memory fuzz` runs: every op, every fault, and every check.

Each seed turns on only a few themes. A schedule that mixed them all would be too thin in each to
build the histories in which bugs hide.
"""

from contextlib import suppress
from random import Random

from crdt_memory._memory import Memory
from crdt_memory._store.queries import inspection
from crdt_memory._view import View
from crdt_memory_integrity.names import CONTROL

from . import _honest as honest
from ._agreement import Answers, check_same, readers
from ._levels import check_level
from ._oracles import (
    answers,
    check_against_models,
    check_policy_order,
    check_rebuild,
    record_settings_seen,
    tables,
)
from ._past import PastCheck
from ._replicas import query
from ._schedule import WAITS, Step
from ._simulation import Simulation
from ._step_context import REFUSALS, Move, StepContext, Vocabulary
from ._themes import ALWAYS, THEMES

AGENTS, STEPS = 4, 20

_LEVEL_1_SHARE = 0.2  # Of the schedules whose themes can do without level 2.
_VOICES = [None, "desk", "desk", "night"]


class _Level1Simulation(Simulation):
    _level = 1


class BuiltIn:
    def __init__(self, seed: int, agents: int = AGENTS, steps: int = STEPS) -> None:
        self._seed, self._agents = seed, agents
        random = Random(f"schedule {seed}")
        self._vocabulary = Vocabulary.draw(random)
        self._loss = random.choice([0, 0.05, 0.2])
        self._duplicate = random.choice([0, 0.1])
        self.themes = random.sample(list(THEMES), random.choice([2, 3, 3, 4]))
        self._themes = themes = [THEMES[name] for name in self.themes]
        may_be_old = all(theme.level == 1 for theme in themes) and random.random() < _LEVEL_1_SHARE
        self._has_upgraded = False  # The fleet may lose the upgrade, and keep what followed it.
        self._level = 1 if may_be_old or "levels" in self.themes else 2
        self._moves: dict[str, Move] = {}
        offered = [
            (move, makers)
            for theme in (ALWAYS, ALWAYS, *themes)
            for moves, makers in ((theme.moves, agents), (theme.admins_moves, 2))
            for move in moves
        ]
        # The batch is there so that there is something to act on.
        chosen = [(honest.batch, agents), *random.choices(offered, k=steps - 1)]
        self.steps = [Step(self._name(t.first), 0, 0, wait=0.3) for t in themes if t.first]
        for move, makers in chosen:
            agent, wait = random.randrange(makers), random.choice(WAITS)
            self.steps.append(Step(self._name(move), agent, random.getrandbits(32), wait))
        self._backups: dict[Memory, bytes] = {}
        self._settings_seen: dict[bytes, set[bytes]] = {}
        self._dishonest: set[bytes] = set()

    def start(self) -> Simulation:
        make = Simulation if self._level > 1 else _Level1Simulation
        simulation = make(1, seed=self._seed, loss=self._loss, duplicate=self._duplicate)
        random = Random(f"fleet {self._seed}")
        voices = _VOICES if self._level > 1 and random.random() < 0.5 else [None]
        admins = list(simulation)
        for number in range(1, self._agents):
            terms = honest.grant_terms(random)
            terms["role"] = "admin" if number == 1 else terms["role"]
            agent = simulation.spawn(by=random.choice(admins), voice=random.choice(voices), **terms)
            admins += [agent] if terms["role"] == "admin" else []
        self._backups, self._settings_seen, self._dishonest = {}, {}, set()
        self._past = PastCheck(after=self._seed % len(self.steps))
        return simulation

    def play(self, simulation: Simulation, step: Step) -> None:
        agent = simulation[step.agent]
        self._past.before_step(simulation._agents[step.agent], simulation._agents)
        context = StepContext(
            simulation,
            self._vocabulary,
            agent,
            Random(step.seed),
            self._backups,
            self._settings_seen,
            self._dishonest,
        )
        with suppress(*REFUSALS):
            self._moves[step.move](context)
        for each in simulation._agents:
            record_settings_seen(each, self._settings_seen)
            if self._level == 1:
                self._has_upgraded |= bool(set(_upgrades(each.memory)).difference(self._dishonest))

    def check(self, simulation: Simulation) -> None:
        agents = simulation._agents
        # One agent answers from a fresh fold and empty caches, the rest from what they built up.
        check_rebuild(agents[self._seed % len(agents)])
        self._past.check()
        simulation._check(self._ask)
        for space, (first, *others) in readers(agents):
            ours = tables(first.memory, space)
            for other in others:
                theirs = tables(other.memory, space)
                check_same("The folds differ", first.name, ours, other.name, theirs)
        fold = check_against_models(agents[0])  # The founder holds every shared space.
        check_policy_order(agents[0], self._settings_seen)
        if self._level == 1 and not self._has_upgraded:
            check_level(fold, self._dishonest)
        for check in dict.fromkeys(theme.check for theme in self._themes if theme.check):
            check(simulation, fold)

    def _ask(self, view: View) -> Answers:
        asks = [answers, *(theme.ask for theme in self._themes if theme.ask)]
        return {question: answer for ask in asks for question, answer in ask(view).items()}

    def _name(self, move: Move) -> str:
        self._moves[name := f"{move.__module__}.{move.__name__}"] = move
        return name


def _upgrades(memory: Memory) -> list[bytes]:
    return query(memory, inspection.op_ids, ("upgrade",), CONTROL)
