"""Work that pauses for an extractor, so that one version serves plain and awaitable callers.

It is a generator that yields what to ask. It is sent the answer, or thrown the extractor's error,
and holds no transaction while it waits.
"""

import inspect
from collections.abc import AsyncIterable, Callable, Generator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from crdt_memory._errors import Invalid

R = TypeVar("R")
Steps = Generator[Any, Any, R]

Extractor = Callable[[Any], Any]
"""Plain or async. From a `Scene` or a text to changes: dicts, tuples, or JSON that holds them."""


@dataclass(frozen=True, slots=True)
class Finished(Generic[R]):
    result: R


def check_extractor(extractor: object) -> None:
    if not callable(extractor):
        raise Invalid(
            f"The extractor must be a function, not {extractor!r:.60}.\n"
            "hint: pass one that returns claims, or an OpenAIExtractor."
        )


def piece_tokens(extractor: object, default: int) -> int:
    """How much text to give it at once. The rest of its context is for the prompt and answer."""
    context = getattr(extractor, "context_tokens", None)
    return min(default, max(context // 4, 64)) if type(context) is int else default


def advance(steps: Steps[R], answer: Any) -> Any:
    """The next thing to ask, or `Finished`."""
    try:
        return steps.throw(answer) if isinstance(answer, Exception) else steps.send(answer)
    except StopIteration as stop:
        return Finished(stop.value)


def is_async(answer: object) -> bool:
    return inspect.isawaitable(answer) or isinstance(answer, AsyncIterable)


async def awaited(answer: Any) -> Any:
    return await answer if inspect.isawaitable(answer) else [item async for item in answer]


def run(steps: Steps[R], extractor: Any) -> R:
    answer = None
    while not isinstance(asked := advance(steps, answer), Finished):
        try:
            answer = extractor(asked)
            if is_async(answer):
                answer = _wait_for(answer)
        except Exception as error:
            answer = error
    result: R = asked.result
    return result


def _wait_for(answer: Any) -> Any:
    """On a thread of its own, since this one may be running a loop already."""
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, awaited(answer)).result()
