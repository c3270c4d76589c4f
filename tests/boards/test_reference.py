"""Random histories, in which every replica must read what a plain list CRDT does.

Set CRDT_MEMORY_BOARD_SEEDS for a longer run.
"""

import itertools
import os
import random
from contextlib import ExitStack, suppress

import pytest

from crdt_memory import Denied, Memory
from crdt_memory._boards import clients
from crdt_memory._model.op import name_hash
from crdt_memory._store.database import Database
from crdt_memory._store.queries.ops import select_ops
from crdt_memory._store.replica import Replica, World
from crdt_memory_integrity.keys import SigningKey
from tests.boards.helper import modelled, order, raw_edit, raw_text

SEEDS = int(os.environ.get("CRDT_MEMORY_BOARD_SEEDS", "8"))
PIECES = ["a", "b", "cd", " ", " ", "\n", "é", "e\u0301", "世", "界", "😀", "👩‍👧", "𝄞"]
ORIGINS = [None, None, None, "tool:crm", "web:example.org"]
NAME = "plan"


class History:
    def __init__(self, seed, stack):
        self.random = random.Random(seed)
        ticks = itertools.count(1)
        self.world = World(now=lambda: next(ticks), random=self.random.randbytes)
        self.admin = stack.enter_context(self.agent(name="admin"))
        self.fleet = self.admin._replica.fleet
        self.agents = [self.admin]
        for name in ("one", "two", "three"):
            self.agents.append(stack.enter_context(self.agent(fleet=self.fleet)))
            self.admin.fleet.admit(self.agents[-1].key, name=name)
        self.spread()
        self.versions = [self.admin.version()]

    def agent(self, **terms):
        key = SigningKey(self.random.randbytes(32))
        return Memory(Replica(Database(":memory:"), key, world=self.world, **terms))

    def spread(self):
        for source, target in itertools.permutations(self.agents, 2):
            target.apply(source.delta(target.version()))

    def words(self):
        return "".join(self.random.choices(PIECES, k=self.random.randint(0, 5)))

    def ids(self, agent, kind):
        with agent._replica.db.read():
            return select_ops(agent._replica.db, "kind = ? ORDER BY id", kind)

    def edit(self, agent):
        """An honest edit must do to the text just what it says."""
        choose = self.random
        view = agent.view(user="dana") if choose.random() < 0.2 else agent
        board, origin, new = view.board(NAME), choose.choice(ORIGINS), self.words()
        text = board.text
        start = choose.randint(0, len(text))
        old = text[start : start + choose.randint(1, 12)]
        if old and text.find(old) == text.rfind(old):
            edit = board.replace(old, new, origin=origin)
            expected = text.replace(old, new)
        else:
            edit = board.append(new, origin=origin)
            expected = text + new
        with view._viewpoint.read() as lens:
            quarantined = not lens.counts(lens.unjudged.by_id(bytes.fromhex(edit.id)))
        assert board.text == (text if quarantined else expected)

    def misedit(self, agent):
        choose, edits = self.random, [op.id for op in self.ids(agent, "edit")] or [bytes(32)]
        fields = {
            "after": [choose.choice(edits), choose.randint(0, 4)],
            "before": choose.choice(edits),
            "deletes": [[choose.choice(edits), *choose.choices(range(6), k=2)] for _ in range(3)],
        }
        fields = {name: value for name, value in fields.items() if choose.random() < 0.5}
        text = self.words()
        edit = raw_edit(agent, NAME, None, length=len(text), **fields)
        for _ in range(choose.choice([0, 1, 1, 1, 2])):
            target = edit if choose.random() < 0.8 else choose.choice(edits)
            origin = choose.choice([{}, {"origin": "web:example.org"}])
            raw_text(agent, NAME, target, "".join(choose.sample(text, len(text))), **origin)

    def sync(self, agent):
        agent.apply(self.random.choice(self.agents).delta(agent.version()))
        self.versions.append(self.admin.version())

    def erase(self, agent):
        if texts := self.ids(agent, "text"):
            agent.erase(claim=self.random.choice(texts).id.hex())

    def quarantine(self, agent):
        terms = [
            None,
            None,
            {"agent": agent._replica.key.public},
            {"origin": name_hash(self.fleet, "tool:crm")},
            {"user": name_hash(self.fleet, "dana")},
            *({"claims": [op.id]} for op in self.ids(agent, "text")[:2]),
        ]
        order(self.admin, bytes(32), self.random.choice(terms))

    def trust(self, agent):
        level = self.random.choice(["trusted", "unverified"])
        self.admin.fleet.trust(self.random.choice(ORIGINS[-2:]), level)

    def revoke(self, agent):
        if agent is self.agents[-1] and len(self.admin.fleet.members()) == len(self.agents):
            self.admin.fleet.revoke(agent.key, after=self.random.choice(self.versions))

    def check(self, agent):
        texts = []
        for view in (agent, agent.view(user="dana")):
            board = view.board(NAME)
            texts.append(board.text)
            assert texts[-1] == modelled(view, NAME)
            spans = board.spans()
            assert "".join(span.text for span in spans) == texts[-1]
            assert all(set(span.text) <= set(span.edit.text) for span in spans)
        return tuple(texts)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_every_replica_reads_what_the_reference_does(seed, monkeypatch):
    if seed % 2:  # So few client ids that they collide all the time.
        monkeypatch.setattr(clients, "_LABELS", 24)
    with ExitStack() as stack:
        history = History(seed, stack)
        steps = {"edit": 22, "misedit": 6, "sync": 16, "erase": 3}
        steps |= {"quarantine": 1, "trust": 1, "revoke": 1}
        for step in history.random.choices(list(steps), list(steps.values()), k=80):
            agent = history.random.choice(history.agents)
            with suppress(Denied):
                getattr(history, step)(agent)
            history.check(agent)
        history.spread()
        history.spread()
        assert len({history.check(agent) for agent in history.agents}) == 1
