"""A serving node that waits for another connection's write lock must hold up no read."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import apsw

from tests.sync.sockets import eventually


def is_taken(lock):
    if free := lock.acquire(timeout=0.2):
        lock.release()
    return not free


def test_reads_are_answered_while_the_node_waits_to_store_an_entry(founder, spawn):
    other, db = spawn("other"), founder._replica.db
    founder.believe("acme", "plan", "pro")

    def read():
        return (
            founder.get("acme", "plan").value,
            founder.get("acme", "seats"),
            [peer.name for peer in founder.drift()],
            len(founder.fleet.members()),
            founder.flush(),
            len(founder.recall("acme plan")),
        )

    with founder.serve() as server, other.serve(peers=[server.address]):
        founder.flush(timeout=60)
        with ThreadPoolExecutor(1) as pool, closing(apsw.Connection(db.location)) as blocker:
            blocker.set_busy_timeout(20_000)
            blocker.execute("BEGIN IMMEDIATE")
            other.believe("acme", "seats", 5)
            eventually(lambda: is_taken(db.lock))
            answers = pool.submit(read).result(timeout=20)
        assert answers == ("pro", None, ["other"], 2, ["other"], 1)
        eventually(lambda: founder.get("acme", "seats"))
