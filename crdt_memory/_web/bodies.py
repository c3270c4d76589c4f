"""What requests may hold. These give the shapes; the library checks the rest."""

from typing import Annotated, Any, Literal

from fastapi import Path, Query
from pydantic import BaseModel, ConfigDict, Field
from pydantic.json_schema import SkipJsonSchema

from crdt_memory_integrity import limits

from .tokens import Role

_NAME: dict[str, Any] = {"min_length": 1, "max_length": limits.NAME_BYTES_MAX}
_ID: dict[str, Any] = {
    "pattern": "^[0-9a-f]{8,64}$",
    "description": "An id, or at least its first 8 digits.",
}
_TIME = "ISO 8601. A time without a zone is UTC."

Name = Annotated[str, Field(**_NAME)]
Id = Annotated[str, Field(**_ID)]
Time = Annotated[str, Field(description=_TIME, json_schema_extra={"format": "date-time"})]
Layer = Literal["working", "episodic", "semantic", "procedural"]
Marker = Literal["inferred", "assumed", "ambiguous", "confirmed", "constraint"]

HowMany = Annotated[int, Query(ge=1, le=1000)]
IdInPath = Annotated[str, Path(**_ID)]
Subject = Annotated[str, Query(**_NAME, examples=["acme"])]
Predicate = Annotated[str, Query(**_NAME, examples=["plan"])]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Statement(Body):
    confidence: Annotated[float, Field(ge=0, le=1)] = 0.8
    origin: Name | None = Field(None, description="Such as `tool:crm`. Not for a user's token.")
    markers: list[Marker] = []
    because: list[Id] = Field([], max_length=limits.PREMISES_MAX, description="Its premises.")
    evidence: str | None = Field(None, description="A quote or a link.")
    ttl: Annotated[float, Field(gt=0)] | None = Field(None, description="Seconds.")
    metadata: dict[str, Any] | None = None


class NewClaim(Statement):
    """`believe` adds evidence, `revise` supersedes, `deny` opposes, and `relate` links subjects."""

    verb: Literal["believe", "revise", "deny", "relate"] = "believe"
    subject: Name = Field(examples=["acme"])
    predicate: Name = Field(examples=["plan"])
    value: Any = Field(examples=["pro"], description="Any JSON. For `relate`, the other subject.")
    layer: Layer = "semantic"
    valid_from: Time | None = None
    valid_to: Time | None = None


class NewNote(Statement):
    """Free text. One with a `key` replaces the last with that key."""

    text: str = Field(min_length=1, examples=["Prefers e-mail to calls"])
    layer: Layer = "episodic"
    about: list[Name] = []
    thread: Name | None = None
    speaker: Name | None = None
    occurred_at: Time | None = None
    key: Name | None = None


class NewVersion(Body):
    """A note's new `text`, or a claim's new `value`. What is left out is as `update` has it."""

    text: str = Field("", min_length=1)
    value: Any = None
    confidence: Annotated[float, Field(ge=0, le=1)] = 0.8
    markers: list[Marker] = []
    evidence: str | None = None
    ttl: Annotated[float, Field(gt=0)] | None = Field(None, description="Seconds.")
    metadata: dict[str, Any] | None = None


class NewErasure(Body):
    """A note takes the claims extracted from it. With `derived`, all that rests on them goes."""

    claims: list[Id] = Field(min_length=1, max_length=1000)
    derived: bool = False
    dry_run: bool = False


class NewMessages(Body):
    """Chat messages: `role` and `content`, and perhaps `name` and `time`."""

    messages: list[dict[str, Any]] = Field(examples=[[{"role": "user", "content": "I moved"}]])
    thread: Name | None = None


class NewToken(Body):
    """With no `name`, it gets a random one."""

    name: Name | None = None
    role: Role = "reader"
    user: Name | None = None
    tenant: Name | None = None
    ttl: Annotated[float, Field(gt=0)] | None = Field(None, description="Seconds.")


class NewExperience(Body):
    """How a request was answered."""

    request: str = Field(min_length=1)
    response: Annotated[str, Field(min_length=1)] | SkipJsonSchema[dict[str, Any]] = Field(
        description='A tool call may also be an object: `{"tool": ..., "arguments": {...}}`.'
    )
    success: bool = True


class NewQuarantine(Body):
    """It hides what matches all that is named. The reason can never be erased."""

    claims: list[Id] | None = Field(None, min_length=1, max_length=4096)
    user: Name | None = None
    tenant: Name | None = None
    origin: Name | None = None
    agent: Name | None = None
    reason: str = Field("", max_length=limits.NAME_BYTES_MAX)
    dry_run: bool = False
