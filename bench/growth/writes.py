"""Writes. Each function takes an empty memory and a size n, and returns CPU seconds."""

from datetime import date, timedelta

from crdt_memory import Memory

from .filling import customer_claims, user_notes
from .timing import once, repeated, require

NOTES_PER_USER = 10
TARGET_USERS = 6
SYNC_SECONDS_MAX = 600


def dated_history(memory, n, *, verb):
    days = [date(2000, 1, 1) + timedelta(days=day) for day in range(n)]
    write = getattr(memory, verb)
    seconds, _ = once(
        lambda: [write("acme", "price", price, valid_from=day) for price, day in enumerate(days)]
    )
    require(memory.get("acme", "price", at=days[n // 2]).value == n // 2, "that day's price")
    return seconds


def premise_chain(memory, n):
    def write():
        premises = []
        for version in range(n):
            premises = [memory.believe("plan", "draft", version, because=premises)]

    seconds, _ = once(write)
    require(memory.get("plan", "draft").value == n - 1, "the last version")
    return seconds


def admit_and_revoke(memory, n, *, in_turn):
    keys = [Memory.new_key(memory.path.parent / f"agent-{number}") for number in range(n)]

    def job():
        for group in [[key] for key in keys] if in_turn else [keys]:
            for key in group:
                memory.fleet.admit(key)
            for key in group:
                memory.fleet.revoke(key)

    seconds, _ = once(job)
    require(sum(bool(member.revoked) for member in memory.fleet.members()) == n, "all revoked")
    return seconds


def erase_quarter(memory, n):
    customer_claims(memory, n)
    targets = [claim.id for claim in memory.guard.claims()[::4]]
    seconds, report = once(lambda: memory.erase(claim=targets))
    require(set(report.erased) == set(targets), "the targets to be erased")
    return seconds


def on_one_user(memory, n, act):
    """The cost of acting on a user with ten notes. Half the n records are other users' notes."""
    customer_claims(memory, n // 2)
    user_notes(memory, TARGET_USERS + n // 2 // NOTES_PER_USER, each=NOTES_PER_USER)
    require(memory.guard.claims(user="user-1", hidden=False), "the user to have notes")
    seconds, _ = repeated(lambda turn: act(user=f"user-{turn}"), TARGET_USERS - 1)
    require(not memory.guard.claims(user="user-1", hidden=False), "the user's notes to be gone")
    return seconds


def erase_user(memory, n):
    return on_one_user(memory, n, memory.erase)


def quarantine_user(memory, n):
    return on_one_user(memory, n, memory.guard.quarantine)


def write_and_flush(memory, n):
    for number in range(n):
        memory.view(space=f"team-{number}").believe("team", "number", number)

    def write(turn):
        memory.believe(f"job-{turn}", "state", "done")
        return memory.flush(timeout=SYNC_SECONDS_MAX)

    with (
        memory.spawn(memory.path.parent / "peer", role="admin") as peer,
        memory.serve("127.0.0.1:0") as server,
        peer.serve("127.0.0.1:0", peers=[server.address]),
    ):
        seconds, confirmed = repeated(write)
        require(confirmed == ["peer"], "the peer to confirm")
        require(peer.view(space=f"team-{n - 1}").get("team", "number"), "it to hold every space")
    return seconds


def board_append(memory, n, *, batched):
    with memory.batch() as batch:
        for number in range(n):
            batch.board("log").append(f"line {number}\n")
    require(memory.board("log").text.count("\n") == n, "every line")

    def append(turn):
        if not batched:
            return memory.board("log").append(f"turn {turn}\n")
        with memory.batch() as batch:
            return batch.board("log").append(f"turn {turn}\n")

    seconds, edit = repeated(append)
    require(memory.board("log").text.endswith(edit.text), "the last line at the end")
    return seconds
