"""Shared memory for a fleet of AI agents: signed, replicated beliefs with no server."""

from ._beliefs.records import Alternative, Belief, Claim, EraseReport, Evidence, Explanation
from ._errors import (
    CrdtMemoryError,
    Denied,
    Invalid,
    LimitExceeded,
    NotFound,
    StorageError,
    Timeout,
)
from ._files.records import ExportReport, ImportReport, Problem, ReconcileReport
from ._fleet.calibrate import CalibrationReport, OriginRating
from ._fleet.records import Member, RevokeReport
from ._fleet.verbs import Fleet
from ._guard.records import ActionCheck, Alert, Order, QuarantineReport, Trial
from ._guard.verbs import Guard
from ._memory import Memory
from ._recall.extractor import OpenAIExtractor
from ._recall.records import Handoff, Hit, IngestReport, Profile, PruneReport, Recall
from ._store.records import ApplyReport, Refusal, VerifyReport
from ._view import View

__version__ = "0.1.0"

__all__ = [
    "ActionCheck",
    "Alert",
    "Alternative",
    "ApplyReport",
    "Belief",
    "CalibrationReport",
    "Claim",
    "CrdtMemoryError",
    "Denied",
    "EraseReport",
    "Evidence",
    "Explanation",
    "ExportReport",
    "Fleet",
    "Guard",
    "Handoff",
    "Hit",
    "ImportReport",
    "IngestReport",
    "Invalid",
    "LimitExceeded",
    "Member",
    "Memory",
    "NotFound",
    "OpenAIExtractor",
    "Order",
    "OriginRating",
    "Problem",
    "Profile",
    "PruneReport",
    "QuarantineReport",
    "Recall",
    "ReconcileReport",
    "Refusal",
    "RevokeReport",
    "StorageError",
    "Timeout",
    "Trial",
    "VerifyReport",
    "View",
]
