"""Anti-entropy: finding the heads on which two replicas differ, whatever was lost before.

The asker sends one fingerprint of all shared heads. Where that differs, the other side lists its
heads if they are few, or else splits the range in sixteen. Equal replicas so exchange two small
messages, and unequal ones a number that grows with their difference. The answerer keeps no state.
"""

from . import announce, gaps
from .heads import Ranges
from .link import Link
from .log import Head
from .messages import (
    DIGITS,
    HEADS_MAX,
    LISTED_HEADS_MAX,
    RANGES_MAX,
    Compare,
    Compared,
    Range,
    Verdict,
)
from .state import State

_PREFIX_DIGITS_MAX = 80
_WAITING_MAX = 8192


def restart(state: State, link: Link) -> None:
    """Compare from the top, at once."""
    link.comparison.asked, link.comparison.waiting = [], []
    link.comparison.equal = False
    ask(state, link)


def ask(state: State, link: Link) -> None:
    """Start a comparison, go on with one, or repeat a question that got no answer."""
    walk, ranges = link.comparison, state.heads.within(link.spaces)
    if not walk.asked:
        walk.asked, walk.waiting = walk.waiting[-RANGES_MAX:] or [""], walk.waiting[:-RANGES_MAX]
        walk.request = state.serial()
        # A repeat is the same question, so that a slow answer to the first still counts.
        walk.asked_of = ranges
    assert walk.asked_of is not None
    asked = tuple(Range(prefix, walk.asked_of.fingerprint(prefix)) for prefix in walk.asked)
    state.send(link, Compare(walk.request, asked, state.gaps_fingerprint(link.spaces)))
    walk.due = state.now + state.settings.reply_seconds


def on_compare(state: State, link: Link, message: Compare) -> None:
    ranges = state.heads.within(link.spaces)
    verdicts: list[Verdict] = []
    listed = 0
    for prefix, theirs in message.ranges:
        if listed >= HEADS_MAX:
            break
        if ranges.fingerprint(prefix) == theirs:
            _agree(state, link, ranges, prefix)
            verdicts.append(Verdict())
        elif len(heads := ranges.heads(prefix)) <= LISTED_HEADS_MAX:
            listed += len(heads)
            verdicts.append(Verdict(heads=tuple(heads)))
        else:
            verdicts.append(Verdict(parts=tuple(ranges.fingerprint(prefix + d) for d in DIGITS)))
    level = message.ranges[0].prefix == "" and verdicts[0] == Verdict()
    gaps.consider(state, link, message.gaps, level)
    mine = state.gaps_fingerprint(link.spaces)
    state.send(link, Compared(message.request, tuple(verdicts), mine))
    walk = link.comparison
    if level and not walk.asked:
        # One side's question has answered both, so an idle link carries half as much.
        walk.due = state.jitter(state.settings.compare_seconds)


def on_compared(state: State, link: Link, message: Compared) -> None:
    walk, ranges = link.comparison, link.comparison.asked_of
    if message.request != walk.request or not walk.asked or ranges is None:
        return
    asked, walk.asked = walk.asked, []
    walk.waiting += asked[len(message.verdicts) :]
    walk.equal = asked == [""] and message.verdicts[0] == Verdict()
    for prefix, verdict in zip(asked, message.verdicts, strict=False):
        if verdict.heads is not None:
            _reconcile(state, link, prefix, verdict.heads)
        elif verdict.parts is None:
            _agree(state, link, ranges, prefix)
        elif len(prefix) < _PREFIX_DIGITS_MAX and len(walk.waiting) < _WAITING_MAX:
            for digit, theirs in zip(DIGITS, verdict.parts, strict=True):
                if ranges.fingerprint(prefix + digit) == theirs:
                    _agree(state, link, ranges, prefix + digit)
                else:
                    walk.waiting.append(prefix + digit)
    # The answer is about the heads as they were when it was asked for.
    level = walk.equal and ranges.fingerprint("") == state.heads.within(link.spaces).fingerprint("")
    gaps.consider(state, link, message.gaps, level)
    if walk.waiting:
        ask(state, link)
        return
    state.drifted |= not walk.finished
    walk.finished += 1
    walk.asked_of = None
    walk.due = state.jitter(state.settings.compare_seconds)


def _agree(state: State, link: Link, ranges: Ranges, prefix: str) -> None:
    if not prefix:
        _forget_offers(link)
    if link.lacks:
        for head in ranges.heads(prefix):
            announce.confirm(state, link, head)


def _reconcile(state: State, link: Link, prefix: str, theirs: tuple[Head, ...]) -> None:
    mine = [head for head in state.heads.within(link.spaces).heads(prefix) if head not in theirs]
    for head in mine:
        link.lacks.setdefault(head, head.position + 1)
    announce.on_heads(state, link, theirs)
    announce.tell(state, link, mine)


def _forget_offers(link: Link) -> None:
    """The peer has nothing more, so it has lost whatever it offered and did not deliver."""
    for chain, offers in list(link.offers.items()):
        announce.withdraw_offers(link, chain, [key for key, one in offers.items() if one.tries])
