"""Boards and watching."""

import json
import signal
import subprocess
import sys

import pytest

from tests.cli.terminal import run, transcript

pytestmark = pytest.mark.usefixtures("desk")


def test_editing_a_board():
    transcript("""
        $ crdt-memory board append plan "1. Call Acme"
        <first> plan: added 13 characters
        $ crdt-memory board append plan "2. Refund 🙂" --no-newline
        <second> plan: added 11 characters
        $ crdt-memory board replace plan Call Phone
        <third> plan: added …, deleted …
        $ crdt-memory board show plan
        1. Phone Acme
        2. Refund 🙂
        $ crdt-memory board replace plan Write Phone
        error: …
        hint: …
        [1]
        $ crdt-memory board list
        plan
        $ crdt-memory board history plan
        id written origin deleted inserted
        <first> … agent:intake 0 1. Call Acme\\n
        <second> … agent:intake 0 2. Refund 🙂
        <third> …
    """)


def test_a_watch_goes_on_from_its_cursor():
    transcript("""
        $ crdt-memory believe acme plan pro
        <claim> …
        $ crdt-memory watch acme --since start --once
        To go on from here: --since <cursor>
        written <claim> acme plan = pro (0.80, agent:intake)
        $ crdt-memory retract <claim>
        …
        $ crdt-memory watch --since <cursor> --once
        To go on from here: …
        retracted <claim> acme plan = pro …
    """)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_watch_sees_another_process_write_and_stops_cleanly(stop):
    command = [sys.executable, "-m", "crdt_memory", "watch", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as watcher:
        try:
            assert watcher.stderr.readline().startswith(b"Watching")
            run("believe acme plan pro")
            assert json.loads(watcher.stdout.readline())["claim"]["value"] == "pro"
            watcher.send_signal(stop)
            assert watcher.wait() == 0
        finally:
            watcher.kill()
