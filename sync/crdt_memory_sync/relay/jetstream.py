"""One fleet's stream on a NATS server.

Frames are fetched by number, so the server keeps no consumer that a failover could lose. An empty
message on a second subject, which is not stored, wakes the other agents.
"""

import asyncio
import base64
import json
import ssl
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from nats import errors
from nats.aio.client import Client

from ..frames import sendable
from ..heads import fingerprint
from ..log import Problem
from .location import Location
from .messages import FRAME_BYTES_MAX, fleet_tag
from .protocol import StreamInfo

_CONNECT_SECONDS = 5
_BRIEF_SECONDS = 4  # For a small request. A cluster without a leader does not answer at all.
_REPLY_SECONDS = 15  # For one frame: the usual size at 128 kbit/s, the largest at 512.
_FETCHES_MAX = 8
_CREATE_SECONDS = 15
_CLOSE_SECONDS = 1
_CLUSTER_REPLICAS = 3
# JetStream's error codes.
_NO_MESSAGE = 10037
_NO_STREAM = 10059
_NOT_CLUSTERED = 10074


class RelayError(Exception):
    """The relay did not do as asked. The words are free of secrets."""

    def __init__(self, problem: Problem, code: int = 0) -> None:
        super().__init__(str(problem))
        self.problem = problem
        self.code = code


class JetStream:
    """Lives for one connection. Its methods raise only `RelayError`."""

    def __init__(self, location: Location, fleet: bytes, wake: Callable[[], None]) -> None:
        self._location = location
        self._name = f"crdt-memory-{fleet_tag(fleet)}"
        self._subject = f"crdt-memory.{fleet_tag(fleet)}.frames"
        self._wake_subject = f"crdt-memory.{fleet_tag(fleet)}.bell"
        self._wake = wake
        self._client = Client()
        self._error: Exception | None = None
        self._broken = asyncio.Event()

    async def connect(self, server: str) -> None:
        """To this server only: addresses that it suggests are never sent our credentials."""

        async def wake(*_: object) -> None:
            self._wake()

        async def broken(error: Exception | None = None) -> None:
            self._error = self._error or error or self._client.last_error
            self._broken.set()
            self._wake()

        login: dict[str, Any] = dict(self._location.login)
        try:
            await self._client.connect(
                f"nats://{server}",
                tls=self._location.tls,
                connect_timeout=_CONNECT_SECONDS,
                allow_reconnect=False,
                max_reconnect_attempts=1,
                reconnect_time_wait=0,
                no_echo=True,
                error_cb=broken,
                closed_cb=broken,
                **login,
            )
            self._error = None  # Its first try may have failed.
            self._broken.clear()
            await self._client.subscribe(self._wake_subject, cb=wake)
        except Exception as error:  # nats-py lets anything through when a stranger answers.
            raise self._failure(error) from None
        if self._client.max_payload < FRAME_BYTES_MAX:
            detail = "the server's max_payload is too small; restore its default of 1 MiB"
            raise RelayError(Problem("relay-refused", detail))

    async def close(self) -> None:
        with suppress(Exception):
            await asyncio.wait_for(self._client.close(), _CLOSE_SECONDS)

    async def info(self) -> StreamInfo:
        """The stream's extent. One that is missing is made; one that exists is left as it is."""
        try:
            info = await self._api("INFO", {})
        except RelayError as error:
            if error.code != _NO_STREAM:
                raise
            info = await self._create()
        match info:
            case {
                "created": str(created),
                "state": {"first_seq": int(first), "last_seq": int(last)},
            }:
                if 0 <= first <= last + 1 and 0 <= last < 2**61:
                    return StreamInfo(fingerprint([created.encode(errors="replace")]), first, last)
        raise _malformed_reply()

    async def fetch(self, numbers: range, take: Callable[[int, bytes], None]) -> None:
        """Hand over each frame in turn, with no bytes if the stream has none with its number.

        Several are asked for at once, but each gets its own time, or a slow line would never
        finish the first few.
        """
        for at in range(0, len(numbers), _FETCHES_MAX):
            asked = {n: asyncio.create_task(self._frame(n)) for n in numbers[at:][:_FETCHES_MAX]}
            try:
                for number, reply in asked.items():
                    if not (await asyncio.wait([reply], timeout=_REPLY_SECONDS))[0]:
                        raise self._failure(errors.TimeoutError())
                    take(number, reply.result())
            finally:
                for reply in asked.values():
                    reply.cancel()

    async def publish(self, frames: list[bytes]) -> None:
        for frame in frames:
            seconds = _BRIEF_SECONDS + _REPLY_SECONDS * len(frame) / FRAME_BYTES_MAX
            await self._request(self._subject, frame, seconds)
        try:
            await self._client.publish(self._wake_subject)
        except (errors.Error, OSError) as error:
            raise self._failure(error) from None

    async def _frame(self, sequence: int) -> bytes:
        try:
            reply = await self._api("MSG.GET", {"seq": sequence}, _FETCHES_MAX * _REPLY_SECONDS)
            return base64.b64decode(reply["message"].get("data", ""))
        except RelayError as error:
            if error.code != _NO_MESSAGE:
                raise
            return b""
        except (KeyError, AttributeError, TypeError, ValueError):
            raise _malformed_reply() from None

    async def _create(self) -> dict[str, Any]:
        replicas = self._location.replicas
        config = {
            "name": self._name,
            "subjects": [self._subject],
            "storage": "file",
            "max_age": self._location.max_age_seconds * 10**9,
            "num_replicas": replicas or _CLUSTER_REPLICAS,
        }
        try:
            await self._api("CREATE", config, _CREATE_SECONDS)
        except RelayError as error:
            if error.code != _NOT_CLUSTERED or replicas:
                raise
            await self._api("CREATE", {**config, "num_replicas": 1}, _CREATE_SECONDS)
        return await self._api("INFO", {})

    async def _api(
        self, verb: str, body: dict[str, Any], seconds: float = _BRIEF_SECONDS
    ) -> dict[str, Any]:
        subject = f"$JS.API.STREAM.{verb}.{self._name}"
        return await self._request(subject, json.dumps(body).encode(), seconds)

    async def _request(self, subject: str, payload: bytes, seconds: float) -> dict[str, Any]:
        try:
            reply = json.loads(await self._reply(subject, payload, seconds))
        except (errors.Error, OSError) as error:
            raise self._failure(error) from None
        except (ValueError, RecursionError):
            raise _malformed_reply() from None
        match reply:
            case {"error": {"description": str(words), "err_code": int(code)}}:
                detail = f"JetStream says, of the stream {self._name}: {words}"
                raise RelayError(self._problem("relay-refused", detail), code)
            case dict() if "error" not in reply:
                return reply
        raise _malformed_reply()

    async def _reply(self, subject: str, payload: bytes, seconds: float) -> bytes:
        """nats-py lets a request wait out its time, though it was forbidden or the line is dead."""
        request = asyncio.create_task(self._client.request(subject, payload, seconds))
        broken = asyncio.create_task(self._broken.wait())
        try:
            await asyncio.wait([request, broken], return_when=asyncio.FIRST_COMPLETED)
            if not request.done():
                raise errors.ConnectionClosedError
            return request.result().data
        finally:
            request.cancel()
            broken.cancel()

    def _failure(self, error: Exception) -> RelayError:
        if isinstance(error, errors.NoRespondersError):
            detail = "JetStream does not answer: it is not enabled, or is electing a leader"
            return RelayError(Problem("relay-down", detail))
        cause = self._error or error  # What the client was told says more than its giving up.
        words = str(cause).removeprefix("nats: ") or "it does not answer"
        if isinstance(cause, ssl.SSLCertVerificationError):
            reason = "relay-denied"
            words = f"its certificate is not trusted: {cause.verify_message}"
        elif isinstance(cause, errors.SecureConnWantedError):
            reason, words = "relay-denied", "it does not offer TLS"
        elif "violation" in words.lower() or "certificate" in words.lower():
            reason = "relay-denied"
        else:
            reason = "relay-down"
        return RelayError(self._problem(reason, words))

    def _problem(self, reason: str, words: str) -> Problem:
        return sendable(Problem(reason, self._location.without_secrets(words)))


def _malformed_reply() -> RelayError:
    return RelayError(Problem("relay-refused", "its answer is not one that JetStream gives"))
