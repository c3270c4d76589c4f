import json

import pytest

from crdt_memory._model.op import Status
from crdt_memory._store.database import Database
from crdt_memory._store.queries.inspection import unjudged_all
from crdt_memory._store.replica import Replica
from crdt_memory_integrity.entry import sign_entry
from crdt_memory_integrity.keys import SigningKey, is_weak
from tests.integrity import make_vectors

VECTORS = json.loads(make_vectors.PATH.read_text())


@pytest.fixture
def replica():
    replica = Replica(Database(":memory:"), SigningKey(bytes.fromhex(VECTORS["seed"])))
    yield replica
    replica.close()


def test_the_published_vectors_are_those_the_script_makes():
    assert make_vectors.vectors() == VECTORS


@pytest.mark.parametrize("vector", VECTORS["accepted"], ids=lambda vector: vector["name"])
def test_accepted(replica, vector):
    raw = bytes.fromhex(vector["entry"])
    assert replica.ingest([raw]).taken == 1
    with replica.db.read():
        assert (
            Status(replica.unjudged.by_id(bytes.fromhex(vector["op"])).status).name.lower()
            == vector["status"]
        )
        assert replica.log.entry(replica.log.number(bytes.fromhex(vector["hash"]))).encode() == raw


@pytest.mark.parametrize("vector", VECTORS["refused"], ids=lambda vector: vector["name"])
def test_refused(replica, vector):
    report = replica.ingest([bytes.fromhex(vector["entry"])])
    assert (report.taken, [refusal.reason for refusal in report.refused]) == (0, [vector["reason"]])


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("vector", VECTORS["histories"], ids=lambda vector: vector["name"])
def test_histories(replica, vector, order):
    steps = vector["entries"]
    reports = [replica.ingest([bytes.fromhex(step["entry"])]) for step in steps[::order]]
    refusals = sorted(refusal.reason for report in reports for refusal in report.refused)
    with replica.db.read():
        ops = [op for op in unjudged_all(replica.db) if op.kind != "found"]
    held = {op.id.hex(): Status(op.status).name.lower() for op in ops}
    expected = {step["op"]: step["outcome"] for step in steps}
    assert held == {op: end for op, end in expected.items() if end not in ("not-granted", "absent")}
    if order == 1:  # An entry that had to wait is dropped with no report.
        assert refusals == [end for end in expected.values() if end == "not-granted"]
    assert sorted(key.hex() for key in replica.control().members) == vector["members"]


def test_signing_gives_the_published_bytes(replica):
    fields = {"space": "shared", "position": 0, "parent": None, "time": 1_800_000_000_000_000}
    payloads = [make_vectors.payload(make_vectors.CLAIM)]
    entry = sign_entry(
        replica.key, payloads, fleet=replica.fleet, grant=replica.fleet, format=1, **fields
    )
    assert entry.encode().hex() == VECTORS["accepted"][0]["entry"]


def test_every_point_of_small_order_is_weak():
    # Doubling a point of order 8 gives y = 0, so its y solves d*y^4 + 2*y^2 - 1 = 0.
    from crdt_memory_integrity.keys import _SMALL_ORDER_Y

    p = 2**255 - 19
    d = -121665 * pow(121666, -1, p)
    order_8 = [y for y in _SMALL_ORDER_Y if (d * y**4 + 2 * y**2 - 1) % p == 0]
    assert len(order_8) == 2
    for y in (*order_8, 0, 1, p - 1, p, p + 1):
        assert is_weak(y.to_bytes(32, "little"))
        assert is_weak((y + 2**255).to_bytes(32, "little"))
    assert not is_weak(make_vectors.FLEET)
