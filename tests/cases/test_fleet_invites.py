"""Workers that join and go, and invites whose admins are revoked or restored."""

import shutil

import pytest

from crdt_memory import Denied, Memory


def test_join_write_close_sends_the_write(founder, tmp_path):
    founder.serve()
    with Memory.join(tmp_path / "worker", founder.fleet.invite()) as worker:
        worker.believe("api", "state", "down")
    assert founder.get("api", "state").value == "down"


def test_join_write_close_says_what_it_could_not_send(founder, tmp_path, caplog):
    server = founder.serve()
    with Memory.join(tmp_path / "worker", founder.fleet.invite()) as worker:
        server.close()
        worker.believe("api", "state", "down")
    assert "writes in 'shared' that no peer is known to hold" in caplog.text


@pytest.mark.parametrize("told_by", ["admin", "writer"])
def test_an_admin_that_was_told_of_its_revocation_redeems_nothing(
    founder, spawn, tmp_path, told_by
):
    admin, peer = spawn("admin", role="admin"), spawn("peer", role=told_by)
    admin.sync(founder)
    admin.serve()
    line = admin.fleet.invite()
    founder.fleet.revoke("admin")
    peer.sync(founder)
    with pytest.raises(Denied, match="revoked"):
        admin.sync(peer.serve().address)
    with pytest.raises(Denied, match="no longer an admin"):
        Memory.join(tmp_path / "guest", line)


def test_a_restored_issuer_learns_that_its_invite_is_spent(founder, spawn, tmp_path):
    with founder.spawn(tmp_path / "issuer", role="admin") as issuer:
        address = issuer.serve().address
        line = issuer.fleet.invite()
    shutil.copytree(tmp_path / "issuer", tmp_path / "backup")
    with Memory.open(tmp_path / "issuer") as issuer, issuer.serve(address):
        Memory.join(tmp_path / "first", line).close()
        issuer.sync(founder)
    with Memory.open(tmp_path / "backup") as restored, restored.serve(address):
        restored.sync(founder)
        with pytest.raises(Denied, match="spent"):
            Memory.join(tmp_path / "second", line)
