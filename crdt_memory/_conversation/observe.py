"""`observe`: store the turns, then extract from those of the thread that still await it.

A turn stops waiting in the transaction that writes its claims. So an extraction that is interrupted
leaves nothing behind, and of two that race, only the first to finish counts.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from crdt_memory._beliefs.records import Claim
from crdt_memory._beliefs.viewpoint import Viewpoint, Writer
from crdt_memory._errors import Denied, Invalid, LimitExceeded
from crdt_memory._model.op import Op
from crdt_memory._store import arguments
from crdt_memory._store.queries import conversation as queries
from crdt_memory._store.text import estimate_tokens

from . import scenes, threads
from .alignment import role_of
from .answers import BadAnswer, ExtractedChange, failure, items_in, not_stored, read_change
from .grounding import Grounds
from .messages import USER, read_turns
from .records import ObserveReport
from .spelling import Spellings
from .steps import Extractor, Steps, check_extractor, piece_tokens
from .writing import plain_body, why_no_effect, write_change

DEFAULT_THREAD = "default"
_PIECE_TOKENS = 3000
_TRIES = 3
_ITEM_ERRORS = (Denied, Invalid, LimitExceeded)


def observe(
    viewpoint: Viewpoint,
    search: scenes.Search,
    messages: Any,
    extractor: Extractor | None,
    thread: str | None,
) -> Steps[ObserveReport]:
    if viewpoint.batch is not None:
        raise Invalid("A batch cannot observe.\nhint: call `observe` on the view itself.")
    if viewpoint.by_model:  # Its one origin would make a user's or a page's turn its own word.
        raise Denied(
            "A model's view cannot observe, since only the host can say who spoke.\n"
            "hint: call `observe` on a view without `by_model`."
        )
    if extractor is not None:
        check_extractor(extractor)
        viewpoint.replica.require_level(2, "`observe` with an extractor")
    if viewpoint.secrets == "keep":  # People paste keys into chats.
        viewpoint = replace(viewpoint, secrets="mask")
    # Masked here, so that a turn which is sent again equals the one that was stored.
    turns = [replace(t, **viewpoint.screened({"text": t.text})) for t in read_turns(messages)]
    if thread is not None or turns:
        thread = DEFAULT_THREAD if thread is None else arguments.name("thread", thread)
    stored = threads.store_turns(viewpoint, thread, turns) if thread and turns else threads.Stored()
    extraction = _Extraction(viewpoint, search, piece_tokens(extractor, _PIECE_TOKENS))
    if stored.unsure:
        extraction.problems.append(
            f"Of these turns, {stored.unsure} stood where the thread has an erased one, and so "
            "went unstored. If any is new, pass it again by itself."
        )
    if extractor is not None:
        if skipped := stored.passed_over:
            extraction.problems.append(
                f"Of the turns that another replica stored, {skipped} gave no claim and will not "
                "be extracted here, since that could bring back a claim that was erased. If that "
                "replica had not finished with them, call `observe([], extractor=...)` on it."
            )
        yield from extraction.finish(thread)
    return ObserveReport(
        notes=tuple(stored.notes),
        claims=tuple(extraction.claims),
        problems=tuple(extraction.problems),
    )


class _Extraction:
    def __init__(self, viewpoint: Viewpoint, search: scenes.Search, tokens: int) -> None:
        self._viewpoint = viewpoint
        self._db = viewpoint.replica.db
        self._search = search
        self._tokens = tokens
        self.claims: list[Claim] = []
        self.problems: list[str] = []

    def finish(self, thread: str | None) -> Steps[None]:
        """Extract from the waiting turns of one thread, or of all."""
        for turns, failures in list(self._groups(thread)):
            ids = [op.id for op in turns]
            with self._viewpoint.read() as lens:
                if not queries.still_waiting(self._db, ids):
                    continue
                earlier = scenes.earlier_turns(lens, turns[0])
            items: list[Any] = []
            error = None
            shown = scenes.scenes_of(self._viewpoint, self._search, turns, earlier, self._tokens)
            for scene in shown:
                try:
                    items += items_in((yield scene))
                except Exception as raised:
                    error = raised
                    break
            if error is None:
                self._write(turns, earlier, items)
                continue
            self._record_failure(turns, failures + 1, error)
            if not isinstance(error, BadAnswer):  # An outage, which the next turns would meet too.
                return

    def _groups(self, thread: str | None) -> Iterator[tuple[list[Op], int]]:
        """Runs of turns that fit a scene. Those that failed stay apart, and in the end go last, so
        that one turn on which the extractor always fails holds up no other."""
        with self._viewpoint.read() as lens:
            key = None if thread is None else threads.key_of(lens, thread)
            waiting = queries.unjudged_waiting(self._db, self._viewpoint.reader, key)
            pinned = self._viewpoint.origin
            waiting = [
                (op, n) for op, n in waiting if lens.live(op) and pinned in (None, op.origin)
            ]
        waiting.sort(key=lambda it: (it[1] >= _TRIES, it[0].thread, it[0].happened))
        group: list[Op] = []
        last: tuple[str | None, int] = (None, 0)
        room = 0
        for op, failures in waiting:
            size = estimate_tokens(op.text)
            full = size > room or len(group) == scenes.TURNS_MAX
            if full or (op.thread, failures) != last:
                if group:
                    yield group, last[1]
                group, room, last = [], self._tokens, (op.thread, failures)
            group.append(op)
            room -= size
        if group:
            yield group, last[1]

    def _record_failure(self, turns: Sequence[Op], failures: int, error: Exception) -> None:
        ids = [op.id for op in turns]
        which = f"the turns from {ids[0].hex()[:12]}"
        with self._db.write():
            if isinstance(error, BadAnswer) and failures >= _TRIES:
                queries.mark_done(self._db, ids, self._viewpoint.replica.key.public)
                outcome = f"After {failures} tries, {which} stay notes with no claims."
            else:
                queries.count_failure(self._db, ids)
                outcome = f"The next `observe` of this thread will try {which} again."
        self.problems.append(f"{failure(error)}\n{outcome}")

    def _write(self, turns: Sequence[Op], earlier: Sequence[Op], items: Sequence[Any]) -> None:
        grounded, problems = [], {}
        with self._viewpoint.read() as lens:
            grounds = Grounds(lens, turns, earlier)
            for number, item in enumerate(items, 1):
                try:
                    change = read_change(item)
                    grounded.append((grounds.turn_of(change), change, number))
                except _ITEM_ERRORS as error:
                    problems[number] = not_stored(number, item, error)
        grounded.sort(key=lambda each: each[0].happened)
        spellings = Spellings(self._viewpoint, self._search, (c for _, c, _ in grounded))
        ids = [op.id for op in turns]
        with self._db.write(), self._viewpoint.write() as writer:
            waiting = queries.still_waiting(self._db, ids)
            for turn, change, number in grounded if waiting else ():
                try:
                    writer.lens.clear_caches()
                    held = writer.lens.unjudged.by_id(turn.id)
                    if held is None or not writer.lens.shows(held) or not writer.lens.live(held):
                        raise Invalid("Its turn has been withdrawn.")
                    if turn.id in ids and turn.id not in waiting:
                        continue
                    if claim := _claim(writer, spellings.respell(writer.lens, change), turn):
                        self.claims.append(claim)
                        why = why_no_effect(writer, claim)
                        if why := why or spellings.why_missed(writer.lens, change, claim):
                            problems[number] = f"Item {number}, {claim.text!r:.300}: {why}"
                except _ITEM_ERRORS as error:
                    problems[number] = not_stored(number, items[number - 1], error)
            queries.mark_done(self._db, ids, writer.replica.key.public)
        self.problems += [problems[number] for number in sorted(problems)]


def _claim(writer: Writer, change: ExtractedChange, turn: Op) -> Claim | None:
    """The new claim, unless the turn has given it before."""
    if change.action is None:
        raise Invalid("It has no `action`: add, replace, end or deny.")
    body, lens = plain_body(writer, change, turn), writer.lens
    assertion = lens.slots.assertion
    if assertion(writer.preview(body)) in map(assertion, threads.resting_on(lens, turn)):
        return None
    # A tool or the assistant speaks for itself, and so disputes the user where they differ.
    revises = role_of(turn) == USER
    return write_change(writer, body, change.action, turn.happened, revises=revises)
