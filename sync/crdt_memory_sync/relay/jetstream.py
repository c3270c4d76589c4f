"""One fleet's stream on a NATS server.

Frames are fetched one by one, so the server keeps no consumer that a failover could lose. A *bell*,
which is not stored, wakes a topic's readers, and gives them the number of the latest frame.
"""

import asyncio
import base64
import json
import ssl
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import suppress
from itertools import groupby
from typing import Any

from nats import errors
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription

from ..frames import sendable
from ..heads import fingerprint
from ..log import Problem
from . import topics
from .location import Location
from .messages import FRAME_BYTES_MAX, fleet_tag
from .state import StreamInfo
from .topics import Frame

_CONNECT_SECONDS = 5
_BRIEF_SECONDS = 4  # For a small request. A cluster without a leader does not answer at all.
_REPLY_SECONDS = 15  # For one frame: the usual size at 128 kbit/s, the largest at 512.
_FETCHES_MAX = 8
_SECRETS_AT_ONCE = 64
_SEQUENCE_MAX = 2**61
_CREATE_SECONDS = 15
_CLOSE_SECONDS = 1
_CLUSTER_REPLICAS = 3
# JetStream's error codes.
_NO_MESSAGE = 10037
_NO_STREAM = 10059
_NOT_CLUSTERED = 10074
_UNAVAILABLE = (10008, 10118)  # There is no leader; the stream's servers are offline.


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
        self._prefix = f"crdt-memory.{fleet_tag(fleet)}."
        self._subjects = [self._prefix + topic for topic in topics.STORED]
        self._config: dict[str, Any] = {}
        self._bells: dict[str, Subscription] = {}
        self._rung: int | None = 0
        self._wake = wake
        self._client = Client()
        self._error: Exception | None = None
        self._broken = asyncio.Event()

    async def connect(self, server: str) -> None:
        """To this server only: addresses that it suggests are never sent our credentials."""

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
        except Exception as error:  # nats-py lets anything through when a stranger answers.
            raise self._failure(error) from None
        if self._client.max_payload < FRAME_BYTES_MAX:
            detail = "the server's max_payload is too small; restore its default of 1 MiB"
            raise RelayError(Problem("relay-refused", detail))

    async def close(self) -> None:
        with suppress(Exception):
            await asyncio.wait_for(self._client.close(), _CLOSE_SECONDS)

    async def listen(self, followed: Iterable[str]) -> bool:
        """For the bells of just these topics. True if any is new, so may have rung unheard."""
        wanted = set(map(topics.bell, followed))
        new = wanted - self._bells.keys()
        try:
            for bell in self._bells.keys() - wanted:
                await self._bells.pop(bell).unsubscribe()
            for bell in new:
                self._bells[bell] = await self._client.subscribe(
                    self._prefix + bell, cb=self._on_bell
                )
        except (errors.Error, OSError) as error:
            raise self._failure(error) from None
        return bool(new)

    def take_rung(self) -> int | None:
        """The latest frame that bells have named since the last call. None if `info` must say."""
        rung, self._rung = self._rung, 0
        return None if self._broken.is_set() else rung

    async def info(self) -> StreamInfo:
        """The stream's extent. One that is missing is made."""
        try:
            info = await self._api("INFO", {})
        except RelayError as error:
            if error.code != _NO_STREAM:
                raise
            info = await self._create()
        match info:
            case {
                "created": str(created),
                "config": dict(config),
                "state": {"first_seq": int(first), "last_seq": int(last)},
            }:
                if 0 <= first <= last + 1 and 0 <= last < _SEQUENCE_MAX:
                    self._config = config
                    return StreamInfo(fingerprint([created.encode(errors="replace")]), first, last)
        raise _malformed_reply()

    async def numbered(self, numbers: range) -> AsyncIterator[tuple[int, bytes]]:
        """Each frame in turn, with no bytes if the stream has none with its number."""
        async for at, found in self._fetch([{"seq": number} for number in numbers]):
            yield numbers[at], found[1] if found else b""

    async def following(self, asked: list[str], after: int) -> dict[str, tuple[int, bytes]]:
        """The first frame after this one, with its number, of each topic that has one."""
        queries = [{"seq": after + 1, "next_by_subj": self._prefix + topic} for topic in asked]
        return {asked[at]: found async for at, found in self._fetch(queries) if found}

    async def publish(self, frames: list[Frame]) -> int:
        """Returns the number of the last frame."""
        if any(frame.topic != topics.LEVEL_1 for frame in frames):
            await self._add_subjects()
        last = 0
        # Each frame waits until the one before is stored, but for the many copies of a secret.
        for secrets, group in groupby(frames, lambda one: "inbox" in one.topic and not one.wakes):
            run, step = list(group), _SECRETS_AT_ONCE if secrets else 1
            for at in range(0, len(run), step):
                last = max(await asyncio.gather(*map(self._store, run[at : at + step])))
        try:
            for bell in dict.fromkeys(topics.bell(frame.topic) for frame in frames if frame.wakes):
                await self._client.publish(self._prefix + bell, b"%d" % last)
        except (errors.Error, OSError) as error:
            raise self._failure(error) from None
        return last

    async def _on_bell(self, bell: Msg) -> None:
        named = bell.data.isdigit() and len(bell.data) < len(str(_SEQUENCE_MAX))  # Not from 0.1.
        self._rung = max(self._rung, int(bell.data)) if named and self._rung is not None else None
        self._wake()

    async def _store(self, frame: Frame) -> int:
        seconds = _BRIEF_SECONDS + _REPLY_SECONDS * len(frame.data) / FRAME_BYTES_MAX
        match await self._request(self._prefix + frame.topic, frame.data, seconds):
            case {"seq": int(sequence)} if 0 < sequence < _SEQUENCE_MAX:
                return sequence
        raise _malformed_reply()

    async def _fetch(
        self, queries: list[dict[str, Any]]
    ) -> AsyncIterator[tuple[int, tuple[int, bytes] | None]]:
        """Several at once, but each gets its own time, or a slow line would finish none."""
        for start in range(0, len(queries), _FETCHES_MAX):
            asked = [
                asyncio.create_task(self._frame(one)) for one in queries[start:][:_FETCHES_MAX]
            ]
            try:
                for at, reply in enumerate(asked, start):
                    if not (await asyncio.wait([reply], timeout=_REPLY_SECONDS))[0]:
                        raise self._failure(errors.TimeoutError())
                    yield at, reply.result()
            finally:
                for reply in asked:
                    reply.cancel()

    async def _frame(self, query: dict[str, Any]) -> tuple[int, bytes] | None:
        try:
            found = (await self._api("MSG.GET", query, _FETCHES_MAX * _REPLY_SECONDS))["message"]
            if type(found["seq"]) is int and query["seq"] <= found["seq"] < _SEQUENCE_MAX:
                return found["seq"], base64.b64decode(found.get("data", ""))
        except RelayError as error:
            if error.code != _NO_MESSAGE:
                raise
            return None
        except (KeyError, AttributeError, TypeError, ValueError):
            pass
        raise _malformed_reply()

    async def _add_subjects(self) -> None:
        """A stream that 0.1 made has only the subject of level 1."""
        if self._config.get("subjects") == self._subjects[:1]:
            config = {**self._config, "subjects": self._subjects}
            await self._api("UPDATE", config, _CREATE_SECONDS)
            self._config = config

    async def _create(self) -> dict[str, Any]:
        replicas = self._location.replicas
        config = {
            "name": self._name,
            "subjects": self._subjects,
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
            case {"error": {"description": str(words)} as refusal}:
                code = refusal.get("err_code", 0)  # A cluster that fails to store gives none.
                reason = "relay-down" if code in _UNAVAILABLE else "relay-refused"
                detail = f"JetStream says, of the stream {self._name}: {words}"
                raise RelayError(self._problem(reason, detail), code)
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
