"""An open memory's caches let go of what was erased."""

import gc
from types import FunctionType, ModuleType

import pytest

from crdt_memory import Memory

SECRET = "zyxqw"


def texts_held_by(memory):
    seen, todo = set(), [memory]
    while todo:
        thing = todo.pop()
        if isinstance(thing, str):
            yield thing
        elif id(thing) not in seen and not isinstance(thing, type | ModuleType | FunctionType):
            seen.add(id(thing))
            todo += [*gc.get_referents(thing), *(thing if isinstance(thing, dict) else ())]


@pytest.mark.parametrize("space", ["shared", "other"])
def test_by_the_next_read_of_any_user_in_any_space(founder, space):
    founder.fleet.policy(lesson_agreement="phrase")
    founder.remember("Something else")
    note = founder.view(space=space).remember(SECRET, about=SECRET, thread=SECRET)
    ana = founder.view(user="ana", space=space)
    ana.remember(SECRET, about=SECRET, speaker=SECRET, metadata={"name": SECRET})
    ana.learn(f"Please {SECRET} it", f"{SECRET}()")
    assert ana.recall(SECRET) and ana.lessons(SECRET)
    assert SECRET in texts_held_by(founder)
    with Memory.open(founder.path) as elsewhere:
        elsewhere.erase(user="ana")
        elsewhere.erase(claim=note)
    assert founder.recall("something") and not founder.lessons("anything")
    assert [text for text in texts_held_by(founder) if SECRET in text] == []
