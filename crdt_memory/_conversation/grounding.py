"""Finding the turn that holds a change's evidence, which decides whose word the claim is."""

from collections.abc import Sequence

from crdt_memory._beliefs.lens import Lens
from crdt_memory._errors import Invalid
from crdt_memory._model.op import Op
from crdt_memory._store.text import holds_name, plain_words, value_text

from .alignment import role_of
from .answers import ExtractedChange
from .messages import USER


class Grounds:
    """The turns that an extractor was shown."""

    def __init__(self, lens: Lens, turns: Sequence[Op], earlier: Sequence[Op]) -> None:
        self._lens = lens
        self._new = {op.id for op in turns}
        self._last = min(op.happened for op in turns)
        self._words = {op: plain_words(op.text) for op in (*earlier, *turns)}

    def turn_of(self, change: ExtractedChange) -> Op:
        """Of several that hold the evidence: a new one, the least trusted, a user's. Then the
        nearest from the last change's turn on, since changes are listed in order."""
        if not change.evidence or not change.evidence.strip():
            raise Invalid("It has no `evidence`: the words of a turn that say so.")
        evidence, value = plain_words(change.evidence), plain_words(value_text(change.value))
        trusted = self._lens.trusted
        holding = [
            op
            for op, words in self._words.items()
            if (holds_name(words, evidence) if evidence else change.evidence in op.text)
        ]
        if not holding:
            raise Invalid("Its evidence is in no turn.")

        def has_value(op: Op) -> bool:
            return bool(value) and holds_name(self._words[op], value)

        def rank(op: Op) -> tuple[int, ...]:
            new = op.id in self._new
            ahead = op.happened - self._last
            speaker = not trusted(op), role_of(op) == USER
            return new, *speaker, has_value(op), ahead >= 0, -abs(ahead)

        turn = max(holding, key=rank)
        # Or a user could talk the model into hanging any value on a word that a tool said.
        if trusted(turn) and not has_value(turn) and not all(map(trusted, self._words)):
            raise Invalid(f"It cites {turn.origin}, which is trusted, and did not say that value.")
        self._last = turn.happened
        return turn
