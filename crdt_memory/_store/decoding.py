"""Decoding many entries on two threads. Checking a signature is most of it, and frees the GIL."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

from crdt_memory_integrity.entry import Entry
from crdt_memory_integrity.refusal import Refused

TWO_THREADS_FROM = 64


def decode_all(
    decode: Callable[[bytes, bytes], Entry], raws: Sequence[bytes], fleet: bytes
) -> tuple[list[Entry], list[Refused]]:
    """Those that pass, and why each of the others does not, both in the order given."""
    results: dict[int, Entry | Refused] = {}

    def work(places: range) -> None:
        for at in places:
            if at in results:  # The two have met.
                return
            try:
                results[at] = decode(raws[at], fleet)
            except Refused as refused:
                results[at] = refused

    def work_backwards() -> None:
        with suppress(Exception):  # The caller's thread meets the same error.
            work(range(len(raws))[::-1])

    helper = None
    if len(raws) >= TWO_THREADS_FROM:
        helper = threading.Thread(target=work_backwards, name="crdt-memory verify", daemon=True)
        with suppress(RuntimeError):  # No thread can be started, so the caller does it all.
            helper.start()
    work(range(len(raws)))
    if helper and helper.is_alive():
        helper.join()
    ordered = [results[at] for at in range(len(raws))]
    entries = [each for each in ordered if isinstance(each, Entry)]
    return entries, [each for each in ordered if isinstance(each, Refused)]
