"""How much a result may hold. Clients refuse or truncate one of some 25,000 tokens, or fewer."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass

TOKENS_MAX = 10_000  # As estimated, which for JSON is on the low side.


@dataclass(frozen=True, slots=True)
class OutputLimits:
    items: int  # In a list of beliefs, values or claims.
    characters: int  # In one text.

    @property
    def names(self) -> int:
        """In a list of predicates, boards or a handoff's memories."""
        return 8 * self.items

    @property
    def page_characters(self) -> int:
        return 320 * self.items

    def beyond(self, items: Sequence[object]) -> int:
        """How many are left out of a list that is cut to `items`."""
        return max(0, len(items) - self.items)

    def overflows(self, text: str | None) -> bool:
        return text is not None and len(text) > self.characters


WHOLE = OutputLimits(25, sys.maxsize)
BRIEF = OutputLimits(3, 300)
LIMIT_STEPS = (
    WHOLE,
    OutputLimits(25, 2000),
    OutputLimits(25, 300),
    OutputLimits(8, 300),
    BRIEF,
    OutputLimits(1, 300),
)
"""From the largest down. Texts give way before lists do, since `explain` has any of them whole."""
