"""The awaitable verbs that call a model. An async one is awaited on the caller's own loop."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeVar, Unpack

from crdt_memory._context.verbs import ContextVerbs, Summarizer
from crdt_memory._conversation.records import IngestReport, ObserveReport
from crdt_memory._conversation.steps import Extractor, Finished, Steps, advance, awaited, is_async
from crdt_memory._conversation.verbs import ConversationVerbs
from crdt_memory._recall.notes import NoteOptions
from crdt_memory._recall.records import Hit

from .loops import Awaiting, in_thread

R = TypeVar("R")


class AsyncConversationVerbs(Awaiting[Any]):
    async def observe(
        self,
        messages: Iterable[Any],
        *,
        extractor: Extractor | None = None,
        thread: str | None = None,
    ) -> ObserveReport:
        """As `View.observe`. If it is cancelled, the turns that it stored wait for the next."""
        view: ConversationVerbs = self._blocking
        return await _run(view._observing(messages, extractor, thread), extractor)

    async def ingest(
        self, text: str, *, extractor: Extractor, **options: Unpack[NoteOptions]
    ) -> IngestReport:
        """As `View.ingest`."""
        view: ConversationVerbs = self._blocking
        return await _run(view._ingesting(text, extractor, options), extractor)

    async def reflect(
        self, *, about: str | None = None, thread: str | None = None, summarizer: Summarizer
    ) -> Hit | None:
        """As `View.reflect`."""
        view: ContextVerbs = self._blocking
        return await _run(view._reflecting(about, thread, summarizer), summarizer)


async def _run(steps: Steps[R], extractor: Callable[[Any], Any] | None) -> R:
    answer = None
    while not isinstance(asked := await in_thread(partial(advance, steps, answer)), Finished):
        assert extractor is not None
        try:
            (answer,) = await in_thread(partial(_call, extractor, asked))
            if is_async(answer):
                answer = await awaited(answer)
        except Exception as error:
            answer = error
    result: R = asked.result
    return result


def _call(extractor: Callable[[Any], Any], asked: Any) -> tuple[Any]:
    return (extractor(asked),)  # Trio refuses a bare coroutine from a thread.
