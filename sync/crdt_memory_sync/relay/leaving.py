"""Agents that have ended their own membership, and still have something to say."""

from crdt_memory_integrity.authority import ControlState
from crdt_memory_integrity.control_state import Cutoff
from crdt_memory_integrity.names import CONTROL

from ..log import Log
from ..messages import PAGE_ENTRIES_MAX
from .delivery import DeliveryTracker
from .keyring import Keyring
from .messages import MESSAGE_BYTES, Entries
from .topics import Frame


def has_left(key: bytes, control: ControlState, delivery: DeliveryTracker) -> bool:
    return bool(_departures(key, control, delivery))


def frames(
    log: Log, control: ControlState, delivery: DeliveryTracker, keyring: Keyring, first: int
) -> list[Frame]:
    """This agent's departure, unless the stream, which starts at `first`, has it.

    Its readers take the sender for a member until they have read it.
    """
    chain, readers = (CONTROL, log.key), frozenset((*control.members, log.key))
    published = [
        one[log.key] for one in delivery.published.get(CONTROL, {}).values() if log.key in one
    ]
    on_stream = {tip for one in published if one.first >= first for tip in one.tips}
    found: list[Frame] = []
    for head in delivery.heads.of(chain):
        have = [tip for tip in delivery.circulated(chain) if tip != head.hash]
        while head.hash not in on_stream:
            page = log.page(head.hash, have, PAGE_ENTRIES_MAX, MESSAGE_BYTES)
            found += keyring.seal(CONTROL, readers, Entries(tuple(page.entries)))
            if page.resume is None:
                break
            have = [page.resume]
    return found


def has_writes_outstanding(
    sender: bytes, space: str, log: Log, control: ControlState, delivery: DeliveryTracker
) -> bool:
    """Whether its departure came another way, ahead of the last entries that it accepts."""
    cutoffs = _departures(sender, control, delivery)
    last = [entry_hash for cutoff in cutoffs for entry_hash in cutoff.heads.get(space, ())]
    return bool(last) and not log.held(last).issuperset(last)


def _departures(key: bytes, control: ControlState, delivery: DeliveryTracker) -> list[Cutoff]:
    """Those that end the key's chain in the control space, and that no revocation overrules."""
    heads = {head.hash for head in delivery.heads.of((CONTROL, key))}
    return [
        cutoff
        for grant, cutoff in control.departures.items()
        if heads.intersection(cutoff.heads.get(CONTROL, ()))
        and len(control.revocations[grant]) == 1
    ]
