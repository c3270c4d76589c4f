"""What a hosted embedder takes at once. These are OpenAI's limits, which refuse a whole call.

It counts tokens, and no token is less than a byte.
"""

from collections.abc import Iterator, Mapping
from typing import TypeVar

from crdt_memory._store.text import split

K = TypeVar("K")

_TEXT_BYTES_MAX = 8000
_CALL_TEXTS_MAX = 2048
_CALL_BYTES_MAX = 290_000


def pieces(text: str) -> list[str]:
    """The text itself, unless it is too long."""
    if _bytes(text) <= _TEXT_BYTES_MAX:
        return [text]
    return split(text, _TEXT_BYTES_MAX if text.isascii() else _TEXT_BYTES_MAX // 4)


def calls(texts: Mapping[K, str]) -> Iterator[dict[K, str]]:
    """The texts in order, in as few calls as will hold them."""
    call: dict[K, str] = {}
    room = _CALL_BYTES_MAX
    for name, text in texts.items():
        size = _bytes(text)
        if size > room or len(call) == _CALL_TEXTS_MAX:
            yield call
            call, room = {}, _CALL_BYTES_MAX
        call[name] = text
        room -= size
    if call:
        yield call


def _bytes(text: str) -> int:
    return len(text.encode(errors="surrogatepass"))
