"""A compacted log, over a real server alone."""

# ruff: noqa: F811

import os
import socket

import pytest

from crdt_memory import Memory
from crdt_memory_sync.relay.jetstream import JetStream
from tests.relay.servers import TIMEOUT_SECONDS, until
from tests.retention.conftest import admin, agent, clock  # noqa: F401

REWRITES, VALUE_BYTES = 60, 10_000


@pytest.fixture
def downloaded(monkeypatch):
    """The sizes of all replies from the server."""
    sizes, reply = [], JetStream._reply

    async def counted(*arguments):
        sizes.append(len(data := await reply(*arguments)))
        return data

    monkeypatch.setattr(JetStream, "_reply", counted)
    return sizes


def visit(server, *agents):
    for one in agents:
        with one.serve(relay=server.url):
            one.flush(relay=True, timeout=TIMEOUT_SECONDS)


def rewrite(writer):
    """Entries that stay, with runs of dead ones before and between them."""
    for number in range(REWRITES):
        writer.believe("acme", "file", os.urandom(VALUE_BYTES // 2).hex())
        if number % 20 == 10:
            writer.believe("acme", f"fact {number}", number)


def assert_same(admin, *others):
    for one in others:
        assert one.digest(policy=True) == admin.digest(policy=True)
        assert one.get("acme", "file").value == admin.get("acme", "file").value
        assert one.verify().ok


def test_a_joiner_does_not_download_what_was_dropped(
    single, admin, agent, clock, downloaded, tmp_path
):
    writer = agent("writer")
    rewrite(writer)
    visit(single, writer, admin)
    clock.pass_days(31)
    admin.compact()
    visit(single, admin, writer)
    assert single.info()["state"]["bytes"] > REWRITES * VALUE_BYTES
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        invite = admin.fleet.invite(address=f"127.0.0.1:{deaf.getsockname()[1]}")
        downloaded.clear()
        with admin.serve(relay=single.url):
            new = Memory.join(tmp_path / "new", invite, relay=single.url, timeout=TIMEOUT_SECONDS)
    with new:
        assert_same(admin, writer, new)
        visit(single, new)
        assert sum(downloaded) < REWRITES * VALUE_BYTES / 10  # The admin's is counted too.
        writer.believe("acme", "file", "later")
        visit(single, writer, new, admin)
        assert_same(admin, writer, new)


@pytest.mark.parametrize("expired", [False, True])
def test_an_agent_away_for_longer_than_the_history_loses_no_write_and_revives_none(
    single, admin, agent, clock, expired
):
    writer, absent = agent("writer"), agent("absent")
    writer.believe("acme", "file", "first")
    visit(single, admin, writer, absent, writer, admin)
    absent.believe("acme", "owner", "unsent")
    rewrite(writer)
    visit(single, writer, admin)
    clock.pass_days(31)
    admin.compact()
    visit(single, admin, writer)
    if expired:
        single.command("PURGE")
        visit(single, admin)
    visit(single, absent, writer, admin)
    assert_same(admin, writer, absent)
    assert admin.get("acme", "owner").value == "unsent"
    if expired:
        assert single.info()["state"]["bytes"] < REWRITES * VALUE_BYTES / 10
    before = single.info()["state"]["last_seq"]
    visit(single, absent, writer, admin)
    assert single.info()["state"]["last_seq"] - before <= 6  # A last report on each space.


def test_a_log_that_was_compacted_before_it_met_the_relay_is_sent_once(single, admin, agent, clock):
    reader = agent("reader")
    rewrite(admin)
    clock.pass_days(31)
    admin.compact()
    visit(single, admin, reader)
    assert_same(admin, reader)
    assert VALUE_BYTES < single.info()["state"]["bytes"] < 2 * VALUE_BYTES


def test_agents_that_are_serving_follow_a_compaction(single, admin, agent, clock):
    writer = agent("writer")
    with admin.serve(relay=single.url), writer.serve(relay=single.url):
        rewrite(writer)
        writer.flush(timeout=TIMEOUT_SECONDS)
        clock.pass_days(31)
        admin.compact()
        until(lambda: writer.digest(policy=True) == admin.digest(policy=True))
        writer.believe("acme", "file", "later")
        writer.flush(timeout=TIMEOUT_SECONDS)
    assert_same(admin, writer)
