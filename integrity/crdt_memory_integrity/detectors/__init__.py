"""Signs of memory poisoning in one writer's signed history.

Each is a pure function of the set of that writer's records, whichever agents signed them and in
whatever order they arrived. Replicas that hold the same entries therefore raise the same alerts.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from hashlib import sha256
from typing import Any

from .conduct import BURST, ORDERS
from .model import Detector, Note, Record
from .redirection import FOREIGN_IDENTIFIER, SHRINKING, SUBSTITUTION
from .secrets import SECRET

__all__ = ["DETECTORS", "Detector", "Note", "Record", "detect", "judge", "signals"]

DETECTORS = {
    detector.kind: detector
    for detector in (SHRINKING, FOREIGN_IDENTIFIER, SUBSTITUTION, ORDERS, BURST, SECRET)
}


def signals(record: Record) -> dict[tuple[str, bytes], Any]:
    """Every detector's notes on one record, by the detector's kind and a hash of the group."""
    return {
        (kind, sha256(f"{kind}\0{group}".encode(errors="replace")).digest()[:16]): note
        for kind, detector in DETECTORS.items()
        for group, note in detector.signals(record)
    }


def judge(kind: str, notes: Sequence[Note]) -> list[bytes]:
    """The ids that are evidence among one group's notes, which come by time and then by id."""
    detector = DETECTORS[kind]
    if len(notes) < detector.least:
        return []
    return sorted(detector.judge(notes[: detector.window]))


def detect(history: Iterable[Record]) -> dict[str, set[bytes]]:
    """The evidence in one writer's whole history, by kind of alert."""
    groups: defaultdict[tuple[str, bytes], list[Note]] = defaultdict(list)
    for record in sorted(history, key=lambda record: (record.seconds, record.id)):
        for group, note in signals(record).items():
            groups[group].append((record.id, note))
    found: dict[str, set[bytes]] = {}
    for (kind, _), notes in groups.items():
        if evidence := judge(kind, notes):
            found.setdefault(kind, set()).update(evidence)
    return found
