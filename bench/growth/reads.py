"""Reads. Each function fills an empty memory to size n, and returns the CPU seconds of a read."""

import time
from statistics import median

from crdt_memory import Memory

from .filling import in_batches, user_notes
from .timing import REPEATS_MAX, REPEATS_MIN, once, repeated, require

TTL_SECONDS = 1
LEARNERS = 200
REQUEST = "Refund the damaged parcel for order {}"


def warm_recall(memory, query, wanted):
    seconds, hits = repeated(lambda _: memory.recall(query))
    require(any(wanted in hit.text for hit in hits), f"a hit with {wanted!r}")
    return seconds


def rewritten_belief(memory, n):
    in_batches(memory, n, lambda batch, i: batch.believe("deploy", "status", f"step {i}"))
    return warm_recall(memory, "deploy status", f"step {n - 1}")


def rewritten_note(memory, n):
    in_batches(memory, n, lambda batch, i: batch.remember(f"Deploy status: step {i}", key="deploy"))
    return warm_recall(memory, "deploy status", f"step {n - 1}")


def expired_notes(memory, n):
    memory.remember("Deploy status: the release was finished this morning")
    in_batches(memory, n, lambda batch, i: batch.remember(f"Deploy status {i}", ttl=TTL_SECONDS))
    time.sleep(TTL_SECONDS + 0.1)
    require(len(memory.recall("deploy status")) == 1, "all notes but one to have expired")
    return warm_recall(memory, "deploy status", "finished")


def rival_origins(memory, n):
    in_batches(
        memory, n, lambda batch, i: batch.believe("acme", "plan", f"tier {i}", origin=f"source:{i}")
    )
    return warm_recall(memory, "acme plan", "acme")


def first_recall_of_user(memory, n):
    """Each timed call is by a user who has not recalled before."""
    user_notes(memory, n, each=1)
    seconds, hits = repeated(
        lambda turn: memory.view(user=f"user-{turn}").recall("green tea"), min(n - 1, REPEATS_MAX)
    )
    require(len(hits) == 1, "the user's one note")
    return seconds


def learn_tasks(memory, n, noun):
    """Every learner does the task that is asked about once, and between them n other tasks.

    Those are of n / 10 kinds. They share "the" and "for" with the request, and perhaps `noun`.
    """
    for learner in range(LEARNERS):
        with memory.view(user=f"user-{learner}").batch() as batch:
            batch.learn(REQUEST.format(7000 + learner), f"refund(order={7000 + learner})")
            for number in range(learner, n, LEARNERS):
                table = spelled(number // 10)
                batch.learn(
                    f"Count the {table} rows for {noun} {number}",
                    f"SELECT count(*) FROM {table} WHERE id = {number}",
                )


def spelled(number):
    """A word for a number, since lessons blank digits out."""
    return "".join("bcdfghjklm"[int(digit)] + "o" for digit in f"{number:04}")


def ask_lessons(memory):
    hits = memory.view(user="newcomer").lessons(REQUEST.format(9999))
    require(any("refund" in hit.text for hit in hits), "the lesson on refunds")


def first_lessons(memory, n):
    learn_tasks(memory, n, "order")
    return once(lambda: ask_lessons(memory))[0]


def lessons_after_opening(memory, n):
    learn_tasks(memory, n, "order")
    ask_lessons(memory)
    memory.close()

    def after_opening():
        with Memory.open(memory.path) as opened:
            return once(lambda: ask_lessons(opened))[0]

    return median(after_opening() for _ in range(REPEATS_MIN))


def warm_lessons(memory, n, *, noun):
    learn_tasks(memory, n, noun)
    return repeated(lambda _: ask_lessons(memory))[0]
