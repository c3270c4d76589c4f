"""A wrong clock, and an op from a later release, are reported."""

import subprocess
import sys
import time
from contextlib import contextmanager
from unittest.mock import patch

import msgpack
import pytest

YEAR = 365.25 * 86400


@contextmanager
def clock_off_by(seconds):
    real = time.time_ns
    with patch("time.time_ns", lambda: real() + int(seconds * 1e9)):
        yield


@contextmanager
def a_later_release(kind):
    """Ops of this kind are written with a field that no release knows yet."""
    real = msgpack.packb

    def packb(value, **options):
        later = type(value) is dict and value.get("kind") == kind
        return real({**value, "region": "eu"} if later else value, **options)

    with patch("msgpack.packb", packb):
        yield


def cli(memory, *words):
    command = [sys.executable, "-m", "crdt_memory", *words, "--dir", memory.path]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return done.returncode, " ".join(done.stdout.split())


@pytest.mark.parametrize(("years", "words"), [(5, "5 years ahead"), (-5, "5 years behind")])
def test_a_clock_that_is_five_years_off_shows(founder, spawn, merge, years, words):
    billing = spawn("billing")
    with clock_off_by(years * YEAR):
        billing.believe("door", "state", "open", ttl=60)
    merge(founder, billing)
    assert f"billing's clock is {words}" in cli(founder, "doctor")[1]
    assert f"its clock is {words}" in cli(founder, "drift")[1]
    (peer,) = founder.drift()
    assert peer.clock_skew == pytest.approx(years * YEAR, abs=600)
    founder.sync(billing)  # Its clock has been set since.
    assert [peer.clock_skew for peer in founder.drift()] == [None]


def test_old_and_honest_entries_raise_no_warning(founder, spawn, merge):
    with clock_off_by(-5 * YEAR):
        billing = spawn("billing")
        billing.believe("acme", "plan", "pro")
    merge(founder, billing)
    assert founder.drift() == billing.drift() == []


def test_a_revocation_from_a_later_release_is_an_alarm(founder, spawn, merge):
    billing = spawn("billing")
    spawn("thief")
    with a_later_release("revoke"):
        founder.fleet.revoke("thief")
    merge(founder, billing)
    report = billing.verify()
    assert not report.ok
    assert (report.unreadable, [one.reason for one in report.problems]) == (1, ["unreadable"])
    assert {m.name: m.unreadable for m in billing.fleet.members() if m.unreadable} == {"founder": 1}
    status, said = cli(billing, "doctor")
    assert status == 1
    assert "cannot read 1 of the control ops by 'founder'" in said
    assert "rebuild" not in said


def test_an_erasure_says_what_it_could_not_read(founder, spawn, merge):
    billing = spawn("billing")
    with a_later_release("note"):
        note = billing.view(user="dana").remember("Allergic to peanuts")
    merge(founder, billing)
    report = founder.erase(user="dana")
    assert not report.ok
    assert report.unreadable == (note.id,)
    assert (founder.verify().ok, founder.verify().unreadable) == (True, 1)
    assert "1 unreadable op" in cli(founder, "members")[1]
    founder.erase(claim=note.id)
    assert founder.erase(user="dana").ok
    assert founder.verify().unreadable == 0
