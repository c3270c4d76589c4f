"""Why a peer's bytes were not accepted: one reason per rule."""

from enum import StrEnum


class Reason(StrEnum):
    """A stable name for the rule that was broken."""

    MALFORMED = "malformed"
    TOO_LARGE = "too-large"
    NEWER_FORMAT = "newer-format"
    FOREIGN_FLEET = "foreign-fleet"
    WEAK_KEY = "weak-key"
    BAD_SIGNATURE = "bad-signature"
    ALTERED_OPS = "altered-ops"
    MISSING_BODY = "missing-body"
    BROKEN_CHAIN = "broken-chain"
    NOT_GRANTED = "not-granted"
    NOT_HELD = "not-held"


class Refused(Exception):
    """Input from outside broke a rule. Never raised for a caller's own mistake."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(f"{reason}: {detail}")
        self.reason = reason
        self.detail = detail
