"""A hit that is made without weighing its whole slot is the one that weighing gives."""

from dataclasses import replace
from random import Random

import pytest

from crdt_memory._recall import crowded_slots, resolver
from tests.forge import set_clock

PREDICATES = {
    "plain": None,
    "fading": {"half_life": "2d"},
    "fading many": {"half_life": "2d", "many": True},
    "many": {"many": True},
    "single": {},
    "voted": {"quorum": 2},
}


def write_at_random(founder, random):
    view = random.choice([founder, founder, founder, founder.view(user="ana")])
    subject, predicate = f"s{random.randrange(6)}", random.choice(list(PREDICATES))
    if random.random() < 0.05:
        view.mark_open(subject, predicate)
        return
    verb = random.choice([view.believe, view.relate, view.relate, view.deny, view.revise])
    verb(
        subject,
        predicate,
        random.choice(["oak", "Oak", "elm", "ash"]),
        origin=random.choice([None, "tool:a", "tool:b", "web:c", "model:d"]),
        confidence=random.choice([0.3, 0.8]),
        valid_from=random.choice([None, None, None, "2029-06-01"]),
    )


@pytest.mark.parametrize("seed", range(3))
def test_the_shortcuts_change_no_hit(founder, monkeypatch, seed):
    random = Random(seed)
    for predicate, definition in PREDICATES.items():
        if definition is not None:
            founder.fleet.define(predicate, **definition)
    for day in range(1, 9):
        set_clock(founder, f"2030-01-0{day}")
        for _ in range(10):
            write_at_random(founder, random)

    def hits():
        views = (founder, founder.view(user="ana"))
        found = [hit for view in views for hit in view.recall("", k=200)]
        # The clock ticks between the two readings, and a fading claim with it.
        return [replace(hit, confidence=round(hit.confidence, 6)) for hit in found]

    with monkeypatch.context() as patch:
        patch.setattr(crowded_slots, "CROWDED_MIN", 1)
        short = hits()
    monkeypatch.setattr(resolver, "reads_as_stated", lambda *_: False)
    assert len(short) > 20 and short == hits()
