"""Shared memory for a fleet of AI agents: signed, replicated beliefs with no server."""

from ._beliefs.records import (
    Alternative,
    Belief,
    BulkReport,
    Claim,
    EraseReport,
    Evidence,
    Explanation,
)
from ._boards.board import Board
from ._boards.records import Edit, Span
from ._conversation.extractor import OpenAIExtractor
from ._conversation.records import IngestReport, ObserveReport, Scene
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
from ._fleet.records import CalibrationReport, Duplicate, Member, OriginRating, RevokeReport
from ._graph.records import GraphLink, GraphPath, Traversal
from ._guard.records import ActionCheck, Alert, Order, QuarantineReport, Trial
from ._guard.verbs import Guard
from ._leases.lease import Lease
from ._live.aio import AsyncBoard, AsyncFleet, AsyncView, AsyncWatch
from ._live.aio_guard import AsyncGuard
from ._live.aio_lease import AsyncLease
from ._live.records import Change
from ._live.watch import Watch
from ._memories.records import Page
from ._memory import AsyncMemory, Fleet, Memory
from ._net.records import Drift, Invitation, SyncReport
from ._net.verbs import Server
from ._recall.records import Handoff, Hit, Profile, PruneReport, Recall
from ._retention.records import CompactReport
from ._store.records import ApplyReport, Refusal, RepairReport, VerifyReport
from ._view import View

__version__ = "0.2.0"

__all__ = [
    "ActionCheck",
    "Alert",
    "Alternative",
    "ApplyReport",
    "AsyncBoard",
    "AsyncFleet",
    "AsyncGuard",
    "AsyncLease",
    "AsyncMemory",
    "AsyncView",
    "AsyncWatch",
    "Belief",
    "Board",
    "BulkReport",
    "CalibrationReport",
    "Change",
    "Claim",
    "CompactReport",
    "CrdtMemoryError",
    "Denied",
    "Drift",
    "Duplicate",
    "Edit",
    "EraseReport",
    "Evidence",
    "Explanation",
    "ExportReport",
    "Fleet",
    "GraphLink",
    "GraphPath",
    "Guard",
    "Handoff",
    "Hit",
    "ImportReport",
    "IngestReport",
    "Invalid",
    "Invitation",
    "Lease",
    "LimitExceeded",
    "Member",
    "Memory",
    "NotFound",
    "ObserveReport",
    "OpenAIExtractor",
    "Order",
    "OriginRating",
    "Page",
    "Problem",
    "Profile",
    "PruneReport",
    "QuarantineReport",
    "Recall",
    "ReconcileReport",
    "Refusal",
    "RepairReport",
    "RevokeReport",
    "Scene",
    "Server",
    "Span",
    "StorageError",
    "SyncReport",
    "Timeout",
    "Traversal",
    "Trial",
    "VerifyReport",
    "View",
    "Watch",
]
