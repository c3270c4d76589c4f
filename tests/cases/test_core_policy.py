"""A policy stays the last word when an admin who wrote before it is rolled back."""

import pytest


def trusted(memory, origin):
    memory.believe(origin, "says", "hello", origin=origin)
    return "unverified" not in memory.get(origin, "says").markers


# Ties go to the lowest id, which is random, so each test tries many names.
ORIGINS = [f"web:site-{number}" for number in range(16)]


@pytest.mark.parametrize(
    "changes", [["unverified", "trusted"], ["unverified"], ["unverified", "trusted", "unverified"]]
)
def test_the_founders_last_word_outlasts_a_rolled_back_admin(founder, spawn, merge, changes):
    for origin in ORIGINS:
        founder.fleet.trust(origin, "trusted")
    admin = spawn("admin", role="admin")
    before = founder.version()
    for origin in ORIGINS:
        for level in changes:
            admin.fleet.trust(origin, level)
    merge(founder, admin)
    for origin in ORIGINS:
        founder.fleet.trust(origin, "unverified")
    founder.fleet.revoke("admin", after=before)
    assert not any(trusted(founder, origin) for origin in ORIGINS)


def test_an_admins_last_word_outlasts_a_partial_rollback_of_another(founder, spawn, merge):
    first, second = spawn("first", role="admin"), spawn("second", role="admin")
    for origin in ORIGINS:
        first.fleet.trust(origin, "trusted")
    merge(founder, first)
    before = founder.version()
    for origin in ORIGINS:
        first.fleet.trust(origin, "unverified")
    merge(founder, first, second)
    for origin in ORIGINS:
        second.fleet.trust(origin, "unverified")
    merge(founder, second)
    founder.fleet.revoke("first", after=before)
    assert not any(trusted(founder, origin) for origin in ORIGINS)


def test_a_repeated_quarantine_outlasts_the_admin_who_first_ordered_it(founder, spawn, merge):
    founder.believe("acme", "plan", "free", origin="tool:crm")
    admin = spawn("admin", role="admin")
    before = founder.version()
    admin.guard.quarantine(origin="tool:crm")
    merge(founder, admin)
    founder.guard.quarantine(origin="tool:crm")
    founder.fleet.revoke("admin", after=before)
    assert founder.get("acme", "plan") is None
    assert len(founder.guard.orders()) == 1


def test_a_withdrawal_outlasts_a_rolled_back_admin(founder, spawn, merge):
    founder.believe("acme", "plan", "pro")
    for origin in ORIGINS:
        founder.fleet.alias("acme", origin)
    admin = spawn("admin", role="admin")
    before = founder.version()
    for origin in ORIGINS:
        admin.fleet.unalias("acme", origin)
        admin.fleet.alias("acme", origin)
    merge(founder, admin)
    for origin in ORIGINS:
        founder.fleet.unalias("acme", origin)
    founder.fleet.revoke("admin", after=before)
    assert not any(founder.get(origin, "plan") for origin in ORIGINS)
