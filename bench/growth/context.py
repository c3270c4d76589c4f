"""`context` and `reflect`. Each function fills an empty memory, and returns CPU seconds."""

import time

from .filling import customer_claims, in_batches
from .reads import TTL_SECONDS
from .timing import once, repeated, require

INSTRUCTION = "Always answer in French."


def say(view, text, **options):
    view.remember(text, speaker="user", thread="chat", **options)


def warm_context(view):
    say(view, INSTRUCTION)
    say(view, "The refund for the parcel came on Friday")

    def turn(number):
        say(view, f"Thanks {number}")
        return view.context("When did the refund come?", budget=500)

    seconds, hits = repeated(turn)
    require(INSTRUCTION in [hit.text for hit in hits], "the instruction")
    require(any("Friday" in hit.text for hit in hits), "the recalled turn")
    return seconds


def beside_turns(memory, n):
    view = memory.view(user="dana")
    customer_claims(memory, n)
    in_batches(view, n, lambda batch, i: say(batch, f"Train {i} was late"))
    return warm_context(view)


def beside_dead(memory, n):
    view = memory.view(user="dana")
    view.context("")
    in_batches(view, n, lambda batch, i: batch.believe("dana", "drink", f"tea {i}"))
    in_batches(view, n, lambda batch, i: say(batch, f"Always use font {i}.", ttl=TTL_SECONDS))
    view.context("")
    time.sleep(TTL_SECONDS + 0.1)
    return warm_context(view)


def large_self_model(memory, n):
    view = memory.view(user="dana")
    in_batches(view, n, lambda batch, i: say(batch, f"I like x{i}."))
    return warm_context(view)


def first_reflection(memory, n):
    in_batches(memory, n, lambda batch, i: say(batch, f"Train {i} was late"))
    memory.recall("train")
    seconds, summary = once(lambda: memory.reflect(thread="chat", summarizer=lambda _: "Delays"))
    require(len(summary.covers) == n, "a summary of every turn")
    return seconds
