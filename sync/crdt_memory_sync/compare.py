"""Anti-entropy by range-based set reconciliation (Aljoscha Meyer, arXiv:2212.13567).

Announcements can be lost, so each link also compares its two logs every few seconds. An entry
names its parent by hash, so equal heads mean equal logs, and the set to reconcile is the heads of
the spaces that both sides may read.

The heads are sorted by a hexadecimal key (see `heads`). A *range* is those whose keys start with
one prefix, and its *fingerprint* is a hash of them. The initiator sends ranges with its
fingerprints, in `Compare`. For each, the responder gives one of three replies, in `Compared`:

    equal       its fingerprint is the same, so the range is done
    item set    it differs, and has at most 32 heads: here they are, which ends the recursion
    split       it differs, and has more: here are the fingerprints of its 16 subranges

One exchange. A and B have 400 heads. On one chain, in the range "7", A has entry 9 and B only 8:

    A -> B   Compare   ""  and the fingerprint of all 400
    B -> A   Compared  split: the fingerprints of "0" to "f"      A finds 15 of them equal
    A -> B   Compare   "7" and its fingerprint
    B -> A   Compared  item set: B's 25 heads in "7"              A holds them all; B lacks 9
    A -> B   Have      the head at 9
    B -> A   Want      9, having 8                                from here on it is `fetch`
    A -> B   Entries   9

Had the item set held a head that A lacks, A would have sent the `Want`. So one comparison repairs
both directions. Equal replicas stop after the first two messages, and unequal ones take a number
of round trips that grows with the logarithm of the set.

Unlike in the paper, ranges split at fixed prefixes, which are even because the keys are hashes,
and only the initiator recurses. The responder therefore keeps no state, and a lost message costs
one repeated `Compare`. The initiator judges a reply against the heads that it had when it asked,
since either side may be writing. Whatever changed meanwhile is left to the next comparison.
"""

from . import announce, gaps
from .heads import Ranges
from .link import PeerLink
from .log import Head
from .messages import (
    DIGITS,
    HEADS_MAX,
    LISTED_HEADS_MAX,
    RANGES_MAX,
    Compare,
    Compared,
    Range,
    RangeReply,
)
from .state import State

_PREFIX_DIGITS_MAX = 80
_WAITING_MAX = 8192


def restart(state: State, link: PeerLink) -> None:
    """Compare from the top, at once."""
    link.comparison.asked, link.comparison.waiting = [], []
    link.comparison.equal = False
    ask(state, link)


def ask(state: State, link: PeerLink) -> None:
    """Start a comparison, go on with one, or repeat a question that got no answer."""
    comparison, ranges = link.comparison, state.heads.within(link.spaces)
    if not comparison.asked:
        comparison.asked, comparison.waiting = (
            comparison.waiting[-RANGES_MAX:] or [""],
            comparison.waiting[:-RANGES_MAX],
        )
        comparison.request = state.serial()
        # A repeat is the same question, so that a slow answer to the first still counts.
        comparison.asked_of = ranges
    assert comparison.asked_of is not None
    asked = tuple(
        Range(prefix, comparison.asked_of.fingerprint(prefix)) for prefix in comparison.asked
    )
    state.send(link, Compare(comparison.request, asked, state.gaps_fingerprint(link.spaces)))
    comparison.due = state.now + state.settings.reply_seconds


def on_compare(state: State, link: PeerLink, message: Compare) -> None:
    ranges = state.heads.within(link.spaces)
    replies: list[RangeReply] = []
    listed = 0
    for prefix, theirs in message.ranges:
        if listed >= HEADS_MAX:
            break
        if ranges.fingerprint(prefix) == theirs:
            _agree(state, link, ranges, prefix)
            replies.append(RangeReply())
        elif len(heads := ranges.heads(prefix)) <= LISTED_HEADS_MAX:
            listed += len(heads)
            replies.append(RangeReply(heads=tuple(heads)))
        else:
            replies.append(RangeReply(parts=tuple(ranges.fingerprint(prefix + d) for d in DIGITS)))
    same_entries = message.ranges[0].prefix == "" and replies[0] == RangeReply()
    gaps.consider(state, link, message.gaps, same_entries)
    mine = state.gaps_fingerprint(link.spaces)
    state.send(link, Compared(message.request, tuple(replies), mine))
    comparison = link.comparison
    if same_entries and not comparison.asked:
        # One side's question has answered both, so an idle link carries half as much.
        comparison.due = state.jitter(state.settings.compare_seconds)


def on_compared(state: State, link: PeerLink, message: Compared) -> None:
    comparison, ranges = link.comparison, link.comparison.asked_of
    if message.request != comparison.request or not comparison.asked or ranges is None:
        return
    asked, comparison.asked = comparison.asked, []
    comparison.waiting += asked[len(message.replies) :]
    comparison.equal = asked == [""] and message.replies[0] == RangeReply()
    for prefix, reply in zip(asked, message.replies, strict=False):
        if reply.heads is not None:
            _reconcile(state, link, prefix, reply.heads)
        elif reply.parts is None:
            _agree(state, link, ranges, prefix)
        elif len(prefix) < _PREFIX_DIGITS_MAX and len(comparison.waiting) < _WAITING_MAX:
            for digit, theirs in zip(DIGITS, reply.parts, strict=True):
                if ranges.fingerprint(prefix + digit) == theirs:
                    _agree(state, link, ranges, prefix + digit)
                else:
                    comparison.waiting.append(prefix + digit)
    # The answer is about the heads as they were when it was asked for.
    same_entries = comparison.equal and ranges.fingerprint("") == state.heads.within(
        link.spaces
    ).fingerprint("")
    gaps.consider(state, link, message.gaps, same_entries)
    if comparison.waiting:
        ask(state, link)
        return
    state.status_changed |= not comparison.finished
    comparison.finished += 1
    comparison.asked_of = None
    comparison.due = state.jitter(state.settings.compare_seconds)


def _agree(state: State, link: PeerLink, ranges: Ranges, prefix: str) -> None:
    if not prefix:
        _forget_offers(link)
    if link.lacks:
        for head in ranges.heads(prefix):
            announce.confirm(state, link, head)


def _reconcile(state: State, link: PeerLink, prefix: str, theirs: tuple[Head, ...]) -> None:
    mine = [head for head in state.heads.within(link.spaces).heads(prefix) if head not in theirs]
    for head in mine:
        link.lacks.setdefault(head, head.position + 1)
    announce.on_heads(state, link, theirs)
    announce.send_heads(state, link, mine)


def _forget_offers(link: PeerLink) -> None:
    """The peer has nothing more, so it has lost whatever it offered and did not deliver."""
    for chain, offers in list(link.offers.items()):
        announce.withdraw_offers(link, chain, [key for key, one in offers.items() if one.tries])
