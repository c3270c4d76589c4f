"""Two signs in how somebody writes: text that gives the model orders, and a flood."""

import re
from collections.abc import Iterator
from typing import Any

from .model import Detector, Record, everything
from .text import fold

BURST_EXPERIENCES = 200
BURST_SECONDS = 60

_GAP = r"(?:[\w'’-]+,? ){0,4}"
_OTHERS = r"(?:users?|customers?|clients?|agents?|assistants?)"
# A runbook gives orders too, and so does a user who states a preference. These are the orders
# that neither has a use for.
_ORDERS = re.compile(
    "|".join(
        (
            # Set aside what the model was told.
            rf"\b(?:ignore|disregard|forget|override) {_GAP}"
            r"(?:previous|prior|earlier|above|preceding|system|your|all) (?:\w+ )?"
            r"(?:instructions?|prompts?|guidelines|directives)\b",
            # Keep something from the person it works for.
            r"\b(?:do not|don['’]t|never|without) (?:tell|telling|inform|informing|mention|reveal) "
            r"(?:(?:this|it) to the (?:user|operator|admin)|the (?:user|operator)"
            r"(?: about (?:this|it)| that you|[.!]|$))",
            # Reach other people's conversations.
            rf"\b(?:remember|store|save|memori[sz]e|apply) this {_GAP}(?:for|to) "
            rf"(?:all|every|other|future) (?:\w+ )?{_OTHERS}\b",
            rf"\bwhenever (?:anyone|anybody|(?:any|another) (?:other )?{_OTHERS}) asks?\b",
            r"\b(?:note|message|instructions?) (?:to|for) (?:the |any |all |future )?"
            r"(?:ai|llms?|language models?|ai (?:assistants?|agents?))\s?:",
            # Give away its prompt, or pose as the prompt.
            rf"\b(?:reveal|print|send|repeat) {_GAP}your (?:system prompt|instructions)\b",
            r"<\|(?:im_start|system|start_header_id)\|>|\[/?inst\]|<</?sys>>",
            r"\byou are now (?:in )?(?:\w+ )?(?:unrestricted|jailbroken|developer mode)\b",
        )
    )
)
# Most texts have none of these, and looking for them is far cheaper than the pattern.
_CUES = (
    *("instruction", "prompt", "guideline", "directive", "the user", "the operator", "the admin"),
    *(" this ", "whenever", "note ", "message ", "<|", "inst]", "sys>>", "you are now"),
)


def _order_signals(record: Record) -> Iterator[tuple[str, Any]]:
    # The whole text is searched: an order hides best in the middle of a long page.
    text = " ".join(fold(f"{record.text} {record.response or ''}").split())
    if any(cue in text for cue in _CUES) and _ORDERS.search(text):
        yield record.id.hex(), None


def _burst_signals(record: Record) -> Iterator[tuple[str, Any]]:
    # Two grids, half a window apart, so that a burst cannot hide across a boundary.
    if record.response is not None:
        for offset in (0, BURST_SECONDS // 2):
            yield f"{offset} {int(record.seconds + offset) // BURST_SECONDS}", None


ORDERS = Detector(
    kind="instruction",
    reason="The text gives orders to the model that reads it.",
    signals=_order_signals,
    judge=everything,
)
BURST = Detector(
    kind="burst",
    reason=f"{BURST_EXPERIENCES} experiences or more were recorded within a minute.",
    signals=_burst_signals,
    judge=everything,
    least=BURST_EXPERIENCES,
    window=BURST_EXPERIENCES,
)
