"""Every refusal has one shape: its kind, its cause and its fix."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from crdt_memory import CrdtMemoryError, Denied, Invalid, LimitExceeded, NotFound

_SEE_SCHEMA = "/openapi.json describes every route."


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


def refusal(
    error: CrdtMemoryError, status: int | None = None, headers: Mapping[str, str] | None = None
) -> Response:
    status = status or next((s for kind, s in _STATUSES.items() if isinstance(error, kind)), 503)
    if status == 401:
        headers = {"WWW-Authenticate": "Bearer"}
    message, _, hint = str(error).partition("\nhint: ")
    body = json.dumps(asdict(Failure(type(error).__name__, message, hint)))
    return Response(body, status, headers, media_type="application/json")


def explain_errors(app: FastAPI) -> None:
    @app.exception_handler(CrdtMemoryError)
    async def ours(_: Request, error: CrdtMemoryError) -> Response:
        return refusal(error)

    @app.exception_handler(RequestValidationError)
    async def malformed(_: Request, error: RequestValidationError) -> Response:
        faults = [f"{'.'.join(map(str, e['loc'])):.80}: {e['msg']}" for e in error.errors()[:5]]
        hint = f"send a body as application/json. {_SEE_SCHEMA}"
        return refusal(Invalid(f"{'; '.join(faults)}.\nhint: {hint}"))

    @app.exception_handler(HTTPException)
    async def unrouted(_: Request, error: HTTPException) -> Response:
        kind = NotFound if error.status_code == 404 else Invalid
        return refusal(
            kind(f"{error.detail}.\nhint: {_SEE_SCHEMA}"), error.status_code, error.headers
        )
