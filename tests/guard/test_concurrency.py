"""The guard's reads beside writers, and beside each other."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import apsw
import pytest

from crdt_memory import Memory
from crdt_memory._guard import lesson_cache
from crdt_memory._guard.analysis import Analyses
from tests.guard.shop import LESSON, campaign, teach, texts


def read_everything(memory):
    (alert,) = memory.guard.alerts(kind="shrinking")
    lesson = memory.lessons("refund order 5555")[0]
    return (
        texts(memory),
        alert.user,
        memory.check_action({"order": 7001}, request="Refund it").unexplained,
        len(memory.guard.quarantine(user="ana", dry_run=True).hidden),
        len(memory.guard.quarantine(claim=lesson, dry_run=True).hidden),
        len(memory.guard.claims(claim=alert.id)),
    )


@pytest.mark.parametrize("holder", ["thread", "connection"])
def test_reads_are_right_while_the_write_lock_is_held(founder, holder):
    teach(founder, "ana", "ben")
    campaign([founder], "mallory")
    db = founder._replica.db
    with ThreadPoolExecutor(1) as pool, closing(apsw.Connection(db.location)) as other:
        if holder == "thread":
            with db.write():
                found = pool.submit(read_everything, founder).result(timeout=10)
        else:
            other.execute("BEGIN IMMEDIATE")
            found = pool.submit(read_everything, founder).result(timeout=10)
    assert found[:5] == ([LESSON], "mallory", ("7001",), 1, 2) and found[5]
    with Memory.open(founder.path) as again:
        assert read_everything(again) == found


def test_threads_that_learn_and_read_at_once_agree_with_a_new_reader(founder):
    def work(team):
        for task in ("parcel", "ticket", "voucher", "basket"):
            for user in ("ana", "ben"):
                view = founder.view(user=f"{user}-{team}-{task}")
                view.learn(f"Close the {team} {task}", f"{team}.close_{task}()")
            assert texts(founder, f"{team} {task}")[0] == f"{team}.close_{task}()"
            assert founder.guard.alerts() == []

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, ["red", "green", "blue", "grey"]))
    with Memory.open(founder.path) as again:
        found = texts(again, "close", k=99)
    assert len(found) == 16 and texts(founder, "close", k=99) == found


def test_what_is_erased_between_a_read_and_its_saving_is_not_saved(founder):
    teach(founder, "ana", "ben")
    replica = founder._replica
    with replica.db.read(), replica.service(lesson_cache._cache).current("shared"):
        pass
    founder.erase(user="ana")
    replica.service(Analyses).save()
    with replica.db.read():
        assert replica.db.row("SELECT count(*) FROM derived_analyses_2") == (1,)
