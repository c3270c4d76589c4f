"""One request to a chat endpoint, tried again while the server is busy."""

import json
import re
import time
from dataclasses import dataclass
from typing import Any

from crdt_memory._errors import LimitExceeded, NotFound, Timeout

ANSWER_BYTES_MAX = 4 * 1024 * 1024
_TRIES = 3
_FIRST_WAIT_SECONDS = 0.5
_DROPPED = (ConnectionResetError, BrokenPipeError)


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    body: bytes
    retry_after: float | None = None


def post(url: str, payload: dict[str, Any], api_key: str | None, timeout: float) -> Response:
    """The last response, whatever its status. No wait between tries is longer than `timeout`."""
    from http.client import HTTPException, IncompleteRead

    import tenacity

    def is_busy(response: Response) -> bool:
        busy = response.status in (408, 409, 429) or response.status >= 500
        return busy and (response.retry_after or 0) <= timeout

    def is_dropped(error: BaseException) -> bool:
        return isinstance(getattr(error, "reason", error), (*_DROPPED, IncompleteRead))

    def wait(state: tenacity.RetryCallState) -> float:
        assert state.outcome is not None
        asked = None if state.outcome.failed else state.outcome.result().retry_after
        backoff = tenacity.wait_random_exponential(_FIRST_WAIT_SECONDS, max=timeout)
        return backoff(state) if asked is None else float(asked)

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_result(is_busy) | tenacity.retry_if_exception(is_dropped),
        wait=wait,
        stop=tenacity.stop_after_attempt(_TRIES),
        retry_error_callback=lambda state: state.outcome and state.outcome.result(),
    )
    try:
        response = retrying(_post_once, url, payload, api_key, timeout)
    except (OSError, HTTPException) as error:
        reason = getattr(error, "reason", error)
        if isinstance(reason, TimeoutError):
            waited = f"{url} did not answer in {timeout:g} s."
            raise Timeout(f"{waited}\nhint: raise `timeout`.") from None
        raise NotFound(f"Cannot reach {url}: {reason}.\nhint: is it running?") from None
    if len(response.body) > ANSWER_BYTES_MAX:
        raise LimitExceeded(f"{url} sent more than 4 MiB.\nhint: check the address.")
    return response


def _post_once(url: str, payload: dict[str, Any], api_key: str | None, timeout: float) -> Response:
    from http.client import IncompleteRead
    from urllib.error import HTTPError
    from urllib.request import Request, urlopen

    headers = {"Content-Type": "application/json", "User-Agent": "crdt-memory"}
    request = Request(url, json.dumps(payload).encode(), headers)
    if api_key:
        request.add_unredirected_header("Authorization", f"Bearer {api_key}")
    try:
        with urlopen(request, timeout=timeout) as response:
            body = response.read(ANSWER_BYTES_MAX + 1)
            if response.length and len(body) <= ANSWER_BYTES_MAX:  # `read(n)` does not say so.
                raise IncompleteRead(body, response.length)
            return Response(response.status, body)
    except HTTPError as error:
        with error:
            return Response(error.code, error.read(4000), _seconds(error.headers["Retry-After"]))


def _seconds(retry_after: str | None) -> float | None:
    from email.utils import parsedate_to_datetime  # It is slow to import.

    if re.fullmatch(r"\d+(\.\d+)?", retry_after or ""):
        return float(retry_after or 0)
    try:
        return max(parsedate_to_datetime(retry_after or "").timestamp() - time.time(), 0)
    except ValueError:
        return None
