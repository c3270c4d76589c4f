"""A changed byte, in transit or at rest, is reported and never becomes a wrong belief."""

from dataclasses import replace

import pytest

from crdt_memory import Memory, StorageError
from crdt_memory._store.database import Database
from crdt_memory._store.replica import Replica
from tests.forge import as_delta, entries_of, forge, payload

CLAIM = {"kind": "claim", "subject": "acme", "predicate": "plan", "value": "pro"}


def blank_copy(memory):
    replica = memory._replica
    return Memory(Replica(Database(":memory:"), replica.key, fleet=replica.fleet))


def flips(data):
    for at in range(len(data)):
        yield data[:at] + bytes([data[at] ^ (1 << at % 8)]) + data[at + 1 :]


def reasons(report):
    return [refusal.reason for refusal in report.refused]


def test_flipping_any_byte_of_a_delta(founder, spawn):
    billing = spawn("billing")
    claim = billing.believe("acme", "plan", "pro")
    for damaged in flips(billing.delta()):
        with blank_copy(founder) as reader:
            assert not reader.apply(damaged)
            assert [c.id for belief in reader.beliefs() for c in belief.claims] in ([], [claim.id])


def test_a_forger_who_mends_the_checksum_gains_nothing(founder):
    founder.believe("acme", "plan", "pro")
    with blank_copy(founder) as reader:
        for damaged in flips(entries_of(founder)[0].encode()):
            assert len(reader.apply(as_delta(damaged)).refused) == 1
        assert reader.beliefs() == []


@pytest.mark.parametrize(
    ("table", "column"),
    [
        *(("entry_rows", c) for c in ("signature", "commitments", "hash")),
        *(("chains", c) for c in ("author", "fleet", "grant_id")),
        ("ops", "payload"),
    ],
)
def test_flipping_any_byte_of_a_stored_entry(founder, table, column):
    founder.believe("acme", "plan", "pro")
    with blank_copy(founder) as memory:
        memory.apply(founder.delta())
        right, db = memory.get("acme", "plan"), memory._replica.db
        for n, stored in db.rows(f"SELECT n, {column} FROM {table}"):
            for damaged in flips(stored):
                db.rows(f"UPDATE {table} SET {column} = ? WHERE n = ?", damaged, n)
                memory._replica._control._authorities.clear()
                assert not memory.verify()
                try:
                    assert memory.get("acme", "plan") == right
                except StorageError as error:
                    assert "repair" in str(error)
            db.rows(f"UPDATE {table} SET {column} = ? WHERE n = ?", stored, n)
        assert memory.verify()


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE ops SET payload = CAST(payload || 'x' AS BLOB) WHERE predicate = 'plan'",
        "UPDATE entry_rows SET signature = zeroblob(64) WHERE position = 0",
        "UPDATE ops SET status = 1 WHERE kind = 'claim'",
        "DELETE FROM entry_rows WHERE n IN (SELECT min(n) FROM entries WHERE space = 'shared')",
        "UPDATE chains SET grant_id = zeroblob(32)",
        "DELETE FROM chains",
        "DELETE FROM heads",
    ],
)
def test_rebuild_and_a_sync_mend_damage_and_lose_no_unsynced_write(founder, spawn, merge, damage):
    founder.believe("acme", "plan", "pro")
    billing = spawn("billing")
    founder.believe("acme", "seats", 12)
    founder._replica.db.rows(damage)
    assert not founder.verify()
    founder.rebuild()
    merge(founder, billing)
    assert founder.verify()
    assert [belief.value for belief in billing.beliefs()] == ["pro", 12]
    assert founder.digest() == billing.digest()


def test_a_cut_delta_is_reported_and_what_is_whole_is_taken(founder):
    for seats in range(3):
        founder.believe("acme", "seats", seats)
    with blank_copy(founder) as reader:
        report = reader.apply(founder.delta()[:-60])
        assert "cut" in report.refused[0].detail
        assert reader.get("acme", "seats").value == 1


def test_a_replayed_delta_changes_nothing(founder, spawn):
    founder.believe("acme", "plan", "pro")
    billing = spawn("billing")
    before, report = billing.digest(), billing.apply(founder.delta())
    assert (report.ok, report.taken, report.replayed, billing.digest()) == (True, 0, 3, before)


def test_foreign_and_newer_deltas_are_refused_by_name(founder, tmp_path):
    with Memory.open(tmp_path / "stranger") as stranger:
        assert reasons(founder.apply(stranger.delta())) == ["foreign-fleet"]
    assert reasons(founder.apply(b"crdt-memory delta 2\n...")) == ["newer-format"]
    assert reasons(founder.apply(b"")) == ["malformed"]


def test_oversized_entries_are_refused_by_their_limit(founder):
    for payloads, limit in [
        ([payload({"kind": "note", "text": "x" * 262_144})], "256 KiB"),
        ([payload({"kind": "note", "text": "x" * 200_000})] * 3, "512 KiB"),
        ([payload(CLAIM)] * 1001, "1,000"),
    ]:
        (refusal,) = founder.apply(as_delta(forge(founder, payloads))).refused
        assert (refusal.reason, limit in refusal.detail) == ("too-large", True)


def test_an_entry_must_follow_its_own_parent_under_its_own_grant(founder, spawn):
    billing, auditor = spawn("billing"), spawn("auditor", role="reader")
    founder.believe("acme", "plan", "pro")
    others = entries_of(founder)[0].hash
    for entry, reason in [
        (forge(billing, [payload(CLAIM)], position=1, parent=others), "broken-chain"),
        (forge(founder, [payload(CLAIM)], position=5), "broken-chain"),
        (forge(billing, [payload(CLAIM)], grant=bytes.fromhex(founder.key)), "not-granted"),
        (forge(billing, [payload(CLAIM)], space="hr"), "not-granted"),
        (forge(billing, [payload(CLAIM)], space="@control"), "not-granted"),
        (forge(auditor, [payload(CLAIM)]), "not-granted"),
    ]:
        assert reasons(founder.apply(as_delta(entry))) == [reason]


def test_entries_wait_for_their_parents_across_a_restart(founder, spawn):
    billing = spawn("billing")
    for seats in (1, 2):
        founder.believe("acme", "seats", seats)
    first, second = entries_of(founder)
    assert billing.apply(as_delta(second)).pending == 1
    billing.close()
    with Memory.open(billing.path) as billing:
        assert billing.get("acme", "seats") is None
        assert billing.apply(as_delta(first)).taken == 2
        assert billing.get("acme", "seats").value == 2


def test_a_withheld_body_is_a_gap_that_blocks_nothing_and_is_fetched(founder, spawn, merge):
    billing = spawn("billing")
    withheld = founder.believe("acme", "plan", "pro")
    founder.believe("acme", "seats", 12)
    first, second = entries_of(founder)
    billing.apply(as_delta(replace(first, payloads=[None]), second))
    assert billing.get("acme", "seats").value == 12
    assert billing.verify().gaps == (withheld.id,)
    merge(founder, billing)
    assert billing.verify() and billing.get("acme", "plan").value == "pro"


def test_an_op_in_two_entries_counts_once(founder):
    twice = payload(CLAIM)
    for _ in range(2):
        assert founder.apply(as_delta(forge(founder, [twice, twice]))).taken == 1
    assert len(founder.get("acme", "plan").claims) == 1
    assert founder.verify()


def test_an_entry_that_outgrew_the_limit_as_its_gaps_filled_blocks_nothing(founder, spawn):
    billing = spawn("billing")
    bodies = [payload({"kind": "future", "pad": "x" * 250_000}) for _ in range(3)]
    entry = forge(founder, bodies)
    founder.apply(as_delta(entry.stripped()))
    founder._replica.fill("shared", zip(entry.op_ids(), bodies, strict=True))
    founder.believe("acme", "plan", "pro")
    assert founder.verify() and founder.rebuild()
    assert billing.apply(founder.delta()) and billing.get("acme", "plan")


def test_an_entry_that_erasure_would_push_over_the_limit_is_refused(founder):
    permanent = [payload("x" * 250_000, b"\1")] * 2
    entry = forge(founder, [*permanent, *(payload(0) for _ in range(998))])
    assert len(entry.encode()) <= 512 * 1024
    assert reasons(founder.apply(as_delta(entry))) == ["too-large"]
