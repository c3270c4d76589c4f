"""A view's verbs for notes, recall, forgetting and handoff.

Each imports the search only when it is called: a process that never searches starts sooner.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields
from typing import Any, Unpack

from crdt_memory._beliefs.records import Belief, Claim
from crdt_memory._beliefs.verbs import check_options
from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._errors import Invalid
from crdt_memory._fleet.records import Member
from crdt_memory._store import arguments
from crdt_memory._store.arguments import Duration, Time
from crdt_memory._store.records import Progress

from . import notes, request
from .local_embedder import DEFAULT_MODEL, LocalEmbedder
from .notes import Claims, NoteOptions
from .records import Handoff, Hit, Profile, PruneReport, Recall

Embedder = str | Callable[[list[str]], Any]
""""local", "local:FOLDER", "local:HUB/NAME", or a function from texts to one vector each."""

__all__ = ["Embedder", "Profile", "RecallVerbs", "check_embedder", "check_profile"]

_NOTE_OPTIONS = NoteOptions.__optional_keys__


def check_embedder(embedder: Embedder | None) -> Embedder | None:
    """The function to call. A model is not loaded until a recall needs it."""
    if embedder is None or callable(embedder):
        return embedder
    if isinstance(embedder, str) and embedder.partition(":")[0] == "local":
        return LocalEmbedder(embedder.partition(":")[2] or DEFAULT_MODEL)
    raise Invalid(
        f"There is no embedder {embedder!r:.60}.\n"
        'hint: use "local", "local:/a/model/folder", or a function from texts to vectors.'
    )


def check_profile(profile: Profile | Mapping[str, Any] | None) -> Profile | None:
    if isinstance(profile, Mapping) and set(profile) <= {field.name for field in fields(Profile)}:
        profile = Profile(**profile)
    if profile is None:
        return None
    if not isinstance(profile, Profile):
        raise Invalid(
            f"{profile!r:.60} is not a profile.\n"
            "hint: pass Profile(layers=[...], predicates=[...], budget=...)."
        )
    layers, predicates = request.layers_of(None, profile), request.predicates_of(profile)
    return Profile(
        layers=None if layers is None else tuple(sorted(layers)),
        predicates=None if predicates is None else tuple(sorted(predicates)),
        budget=request.budget_of(None, profile),
    )


class RecallVerbs:
    _viewpoint: Viewpoint

    def remember(self, text: str, **options: Unpack[NoteOptions]) -> Claim:
        """Keep a note. A long one is searched, and returned, passage by passage.

        Options: `about` (subjects), `thread`, `speaker`, `occurred_at`, `key` (it replaces the last
        note with that key), `layer` ("episodic"), and `believe`'s `confidence`, `origin`,
        `markers`, `because`, `evidence`, `ttl` and `metadata`.
        """
        check_options("remember", options, _NOTE_OPTIONS)
        with self._viewpoint.write() as writer:
            return notes.write_note(writer, text, options)

    def recall(
        self,
        query: str,
        *,
        k: int = 10,
        budget: int | None = None,
        layer: str | Iterable[str] | None = None,
        about: str | Iterable[str] | None = None,
        thread: str | None = None,
        where: Mapping[str, Any] | None = None,
        at: Time | None = None,
        exclude: Iterable[Hit | Claim | str] = (),
        min_relevance: float | None = None,
    ) -> Recall:
        """At most `k` beliefs and notes that best match the query. A blank one gives the latest.

        `budget` limits the estimated tokens of `.render()`. `where` matches metadata. `at` asks
        what held, and had happened, by then. To page, `exclude` the hits already seen.
        `min_relevance`, from 0 to 1, drops the hits whose `relevance` is lower.
        """
        from .reading import recall

        profile = self._viewpoint.profile
        checked = request.Request(
            query=request.query_text(query),
            k=arguments.whole("number of hits `k`", k, least=0),
            budget=request.budget_of(budget, profile),
            layers=request.layers_of(layer, profile),
            predicates=request.predicates_of(profile),
            about=request.subjects_of(about),
            thread=None if thread is None else arguments.name("thread", thread),
            where=request.where_of(where),
            at=arguments.optional_instant("at", at),
            exclude=request.references_of(exclude),
            min_relevance=request.relevance_of(min_relevance),
        )
        return recall(self._viewpoint, checked)

    def embed(self, *, progress: Progress | None = None) -> int:
        """Make the vectors that this view lacks now, and not at its next recall. Says how many."""
        if self._viewpoint.replica.embedder is None:
            raise Invalid('This memory has no embedder.\nhint: open it with embedder="local".')
        from .reading import require_numpy

        require_numpy()
        from .embedding import Embeddings

        embeddings = self._viewpoint.replica.service(Embeddings)
        return embeddings.fill(self._viewpoint, progress=progress, must_save=True)

    def brief(self, subject: str, *, budget: int | None = None) -> Recall:
        """All about a subject: constraints, disputes, open questions, beliefs, then notes."""
        from .briefing import brief

        return brief(self._viewpoint, arguments.name("subject", subject), budget)

    def handoff(
        self, to: Member | str, *, about: str | Iterable[str], note: str | None = None
    ) -> str:
        """A one-line token with which that agent, for this space and user, can `resume`.

        `about` lists subjects, or questions to recall. The `note` is remembered like any other,
        under this view's origin: in a user's view that is the user's, unless the view pins one.
        """
        from .handoff import hand_off

        return hand_off(self._viewpoint, to, request.subjects_of(about), note)

    def resume(self, token: str, *, timeout: Duration = 10, budget: int | None = None) -> Handoff:
        """Take over, once this replica holds all that the sender had. Else raises `Timeout`.

        It waits for `serve` or `sync` to bring the entries. `budget` is 2,000 tokens by default.
        """
        from .handoff import resume

        seconds = arguments.seconds("timeout", timeout, may_be_zero=True)
        budget = request.budget_of(budget, self._viewpoint.profile)
        budget = request.DEFAULT_BUDGET if budget is None else budget
        return resume(self._viewpoint, token, seconds, budget)

    def changed(self, belief: Belief) -> bool:
        """Whether this replica now holds other values, other doubts, or a lower confidence.

        Ask just before acting on a belief. It is a check, not a lock.
        """
        from .briefing import changed

        if not isinstance(belief, Belief):
            raise Invalid(f"{belief!r:.60} is not a belief.\nhint: pass what `get` returned.")
        return changed(self._viewpoint, belief)

    def archive(self, claim: Claims) -> None:
        """Take a claim or note, or several, out of recall. `get` and `history` still have it."""
        with self._viewpoint.write() as writer:
            notes.archive(writer, notes.find_all(writer.lens, claim))

    def restore(self, claim: Claims) -> None:
        """Bring an archived claim or note, or several, back into recall."""
        with self._viewpoint.write() as writer:
            notes.restore(writer, notes.find_all(writer.lens, claim))

    def prune(self, *, keep: int | float, dry_run: bool = False) -> PruneReport:
        """Archive all but the `keep` most valued of this view's own memories.

        `keep` is a count, or as a float a share. Constraints and procedures are always kept.
        """
        from .prune import prune

        return prune(self._viewpoint, keep, dry_run)
