"""Every refusal has one shape: its kind, its cause and its fix."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from starlette.responses import Response

from crdt_memory import CrdtMemoryError, Denied, Invalid, LimitExceeded, NotFound


class Unauthorized(CrdtMemoryError):
    """The request has no token that is in force."""


class TooManyStreams(CrdtMemoryError):
    """One token holds as many event streams as it may."""


_STATUSES = {
    Invalid: 400,
    Unauthorized: 401,
    Denied: 403,
    NotFound: 404,
    LimitExceeded: 413,
    TooManyStreams: 429,
}


@dataclass(frozen=True, slots=True)
class Failure:
    """Why a request was refused, and what to do about it."""

    error: str
    message: str
    hint: str


JSON_REFUSALS: dict[int | str, dict[str, Any]] = {
    status: {"content": {"application/json": {"schema": {"$ref": "#/components/schemas/Failure"}}}}
    for status in ("4XX", 503)
}
"""For the schema of a route that answers in another format: its refusals are still JSON."""


def refusal(
    error: CrdtMemoryError, status: int | None = None, headers: Mapping[str, str] | None = None
) -> Response:
    status = status or next((s for kind, s in _STATUSES.items() if isinstance(error, kind)), 503)
    if status == 401:
        headers = {"WWW-Authenticate": 'Bearer realm="crdt-memory"'}
    message, _, hint = str(error).partition("\nhint: ")
    body = json.dumps(asdict(Failure(type(error).__name__, message, hint)))
    return Response(body, status, headers, media_type="application/json")
