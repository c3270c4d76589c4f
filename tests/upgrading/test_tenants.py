"""Records that 0.1.0 wrote with a user and a tenant, and tenants in a fleet of level 1."""

from contextlib import contextmanager

import pytest

from crdt_memory import Denied, Memory

TENANTS = ("acme", "globex", None)


@contextmanager
def opened_after_0_1(start, tmp_path):
    old = start("founder", old=True)
    for tenant in TENANTS:
        view = f"memory.view(user='ana', tenant={tenant!r})"
        old(f"{view}.remember('note {tenant}').id")
        old(f"{view}.believe('ana', 'city', '{tenant}').id")  # To 0.1.0, it replaces the last.
        old(f"{view}.board('plan').append('{tenant} ').id")
    old.kill()
    with Memory.open(tmp_path / "founder") as memory:
        yield memory


@pytest.mark.parametrize("upgrade", [False, True])
def test_old_records_are_isolated_like_new_ones(start, tmp_path, upgrade):
    with opened_after_0_1(start, tmp_path) as memory:
        if upgrade:
            memory.fleet.upgrade()
        for tenant in TENANTS:
            view = memory.view(user="ana", tenant=tenant)
            assert [hit.text for hit in view.recall("note")] == [f"note {tenant}"]
            assert [claim.value for claim in view.get("ana", "city").claims] == [str(tenant)]
            view.board("plan").append("more")
            assert view.board("plan").text == f"{tenant} more"
            view.board("plan").replace(f"{tenant} ", "")
            assert view.board("plan").text == "more"
        assert memory.verify().ok


def test_what_0_1_would_show_to_everybody_needs_an_upgrade(start, tmp_path):
    with opened_after_0_1(start, tmp_path) as memory:
        for call in (
            lambda: memory.view(tenant="acme"),
            lambda: memory.erase(tenant="acme"),
            lambda: memory.guard.quarantine(tenant="acme", user="ana"),
        ):
            with pytest.raises(Denied, match="upgrade"):
                call()
        memory.fleet.upgrade()
        assert len(memory.erase(tenant="acme").erased) == 3
        assert len(memory.view(user="ana", tenant="globex").memories()) == 2
