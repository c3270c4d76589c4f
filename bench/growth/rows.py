"""The rows: what each one times, its larger size and its limit."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from . import audit, context, members, reads, writes

FLAT = 2  # One call, beside ten times the dead history or unrelated data.
LINEAR = 15  # A job of n writes, or a read of n live claims.
PAST_MEMBERS = 3  # One call, beside ten times the past members.


class Row(NamedTuple):
    name: str
    what: str
    size: int
    limit: int
    measure: Callable  # Takes an empty memory and n, and returns CPU seconds.


# fmt: off
ROWS = (
    Row("rewritten", "warm recall, one belief rewritten n times",
        10_000, FLAT, reads.rewritten_belief),
    Row("rewritten-note", "warm recall, one keyed note rewritten n times",
        10_000, FLAT, reads.rewritten_note),
    Row("expired", "warm recall beside n expired notes",
        10_000, FLAT, reads.expired_notes),
    Row("context", "a write and a warm `context`, beside n turns and n shared claims",
        10_000, FLAT, context.beside_turns),
    Row("context-dead", "the same, beside n replaced preferences and n expired instructions",
        10_000, FLAT, context.beside_dead),
    Row("context-self", "the same, with a self-model of n preferences",
        2000, LINEAR, context.large_self_model),
    Row("reflect", "a first `reflect` on a thread of n turns",
        2000, LINEAR, context.first_reflection),
    Row("origins", "warm recall, n origins disagreeing on one key",
        1000, LINEAR, reads.rival_origins),
    Row("dated-believe", "writing n dated versions with `believe`",
        365, LINEAR, partial(writes.dated_history, verb="believe")),
    Row("dated-revise", "writing n dated versions with `revise`",
        365, LINEAR, partial(writes.dated_history, verb="revise")),
    Row("because", "writing n versions, each `because` of the last",
        500, LINEAR, writes.premise_chain),
    Row("members", "admitting n agents, then revoking each",
        840, LINEAR, partial(writes.admit_and_revoke, in_turn=False)),
    Row("churn", "admitting and revoking n agents, one after another",
        840, LINEAR, partial(writes.admit_and_revoke, in_turn=True)),
    Row("admission", "one admission, after n members came and went",
        5000, PAST_MEMBERS, members.admission),
    Row("first-read", "opening and a first `get`, after n members came and went",
        5000, PAST_MEMBERS, members.first_read),
    Row("user-recall", "one user's first recall, among n users",
        100_000, FLAT, reads.first_recall_of_user),
    Row("lessons-first", "the first `lessons` after learning n experiences",
        20_000, LINEAR, reads.first_lessons),
    Row("lessons-open", "the first `lessons` after opening again",
        20_000, LINEAR, reads.lessons_after_opening),
    Row("lessons-warm", "warm `lessons` beside n experiences of other tasks",
        20_000, FLAT, partial(reads.warm_lessons, noun="account")),
    Row("lessons-word", "the same, when they all share one word with the request",
        20_000, FLAT, partial(reads.warm_lessons, noun="order")),
    Row("erase-many", "erasing a quarter of n claims",
        12_000, LINEAR, writes.erase_quarter),
    Row("erase-user", "erasing one user beside n records",
        30_000, FLAT, writes.erase_user),
    Row("quarantine", "quarantining one user beside n records",
        30_000, FLAT, writes.quarantine_user),
    Row("as-of", "`as_of` over n claims, written in batches",
        50_000, LINEAR, partial(audit.as_of_live, batch_writes=1000)),
    Row("as-of-single", "the same, each written alone",
        20_000, LINEAR, partial(audit.as_of_live, batch_writes=1)),
    Row("as-of-dead", "`as_of` over 100 keys, written n times in all",
        50_000, LINEAR, audit.as_of_dead),
    Row("flush", "a write and `flush`, both agents' CPU, n spaces",
        1000, FLAT, writes.write_and_flush),
    Row("board", "an append to a board of n edits",
        10_000, FLAT, partial(writes.board_append, batched=False)),
    Row("board-batch", "the same append, in a batch",
        10_000, FLAT, partial(writes.board_append, batched=True)),
)
# fmt: on
