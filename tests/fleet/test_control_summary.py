"""A process that only reads takes policy and names from the stored summary."""

from crdt_memory import Memory


def policy_of(memory):
    with memory._replica.db.read():
        return memory._replica.rules().control.policy


def test_a_reader_follows_policy_and_names_without_the_control_entries(founder, spawn, merge):
    billing = spawn("billing")
    billing.believe("acme", "plan", "pro")
    founder.believe("acme", "city", "Lyon", origin="web:x")
    merge(founder, billing)
    with Memory.open(founder.path) as reader:
        assert "unverified" in reader.get("acme", "city").markers
        founder.fleet.trust("web:x", "trusted")
        assert not reader.get("acme", "city").markers
        policy = policy_of(reader)
        founder.fleet.revoke("billing")
        assert reader.get("acme", "plan").claims[0].origin == "agent:billing"
        assert policy_of(reader) is policy
        assert not reader._replica._control._authorities
        spawn("other", by=reader)
        assert policy_of(reader) is policy
    assert founder.verify().ok


def test_verify_finds_a_wrong_summary_and_rebuild_mends_it(founder):
    founder.fleet.trust("web:x", "trusted")
    founder.believe("acme", "city", "Lyon", origin="web:x")
    with founder._replica.db.write():
        founder._replica.db.rows("DELETE FROM derived_policy")
    assert "derived_policy" in founder.verify().problems[0].detail
    founder.rebuild()
    with Memory.open(founder.path) as reader:
        assert not reader.get("acme", "city").markers
        assert reader.verify().ok
