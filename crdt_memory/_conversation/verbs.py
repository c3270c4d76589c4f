"""A view's verbs that turn conversations and texts into beliefs."""

from collections.abc import Iterable
from typing import Any, Unpack

from crdt_memory._beliefs.verbs import check_options
from crdt_memory._recall.notes import NoteOptions
from crdt_memory._recall.verbs import RecallVerbs

from .ingest import ingest
from .observe import observe
from .records import IngestReport, ObserveReport
from .steps import Extractor, Steps, run


class ConversationVerbs(RecallVerbs):
    def observe(
        self,
        messages: Iterable[Any],
        *,
        extractor: Extractor | None = None,
        thread: str | None = None,
    ) -> ObserveReport:
        """Remember chat messages, then make the changes that `extractor` finds in a `Scene`.

        A message has `role` and `content`, and may have `name` and `time`. Those that the thread
        already ends with add nothing. Turns wait until a call with an extractor succeeds on them;
        one with no messages and no thread finishes all of this view's. Keys and tokens are masked,
        unless the view refuses them.
        """
        return run(self._observing(messages, extractor, thread), extractor)

    def ingest(
        self, text: str, *, extractor: Extractor, **options: Unpack[NoteOptions]
    ) -> IngestReport:
        """Remember the text, then believe the claims that `extractor` finds in it.

        Each is `inferred`, and rests on the note. The options are `remember`'s.
        """
        return run(self._ingesting(text, extractor, options), extractor)

    def _observing(
        self, messages: Iterable[Any], extractor: Extractor | None, thread: str | None
    ) -> Steps[ObserveReport]:
        return observe(self._viewpoint, self.recall, messages, extractor, thread)

    def _ingesting(
        self, text: str, extractor: Extractor, options: NoteOptions
    ) -> Steps[IngestReport]:
        check_options("ingest", options, NoteOptions.__optional_keys__)
        return ingest(self._viewpoint, text, extractor, options)
