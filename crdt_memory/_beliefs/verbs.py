"""A view's verbs for claims and beliefs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self, Unpack

from crdt_memory._errors import Invalid
from crdt_memory._model.replacement.statuses import RETRACTED
from crdt_memory._store import arguments
from crdt_memory._store.arguments import Time
from crdt_memory._store.horizon import HistoryWarnings
from crdt_memory_integrity.ops import STATED_MARKERS

from . import bulk, explain
from .batch import Batch
from .records import DERIVED_MARKERS, Belief, BulkReport, Claim, Explanation, Named
from .viewpoint import Viewpoint
from .writing import (
    CLAIM_OPTIONS,
    ClaimOptions,
    believe,
    claim_body,
    write_mark,
    write_question,
    write_statement,
)


def check_options(verb: str, options: Mapping[str, object], known: frozenset[str]) -> None:
    """Refuse a misspelt keyword, as Python would if each were a parameter."""
    if not known.issuperset(options):
        unknown = min(options.keys() - known)
        raise TypeError(f"{verb}() got an unexpected keyword argument {unknown!r}")


class BeliefVerbs:
    _viewpoint: Viewpoint

    def believe(
        self, subject: str, predicate: str, value: Any, **options: Unpack[ClaimOptions]
    ) -> Claim:
        """Add evidence. It replaces this origin's earlier value, and competes with other origins'.

        Options: `confidence` (0.8), `origin` (this agent, or the view's user), `markers`,
        `because` (premises), `evidence` (a quote or link), `valid_from`, `valid_to`, `ttl`,
        `layer` ("semantic") and `metadata`.
        """
        if self._viewpoint.batch is not None:
            return self._state("believe", subject, predicate, value, None, options)
        check_options("believe", options, CLAIM_OPTIONS)
        return believe(self._viewpoint, subject, predicate, value, options)

    def believe_many(self, claims: Iterable[Sequence[Any] | Mapping[str, Any]]) -> BulkReport:
        """As a `believe` for each claim in turn, many times faster. It returns only counts.

        A claim is `(subject, predicate, value)`, or a dict with those keys and any of `believe`'s
        options. If one is refused, those before it stay written, and the error says how many.
        In a `batch`, all are stored or none.
        """
        return bulk.believe_many(self._viewpoint, claims)

    def revise(
        self, subject: str, predicate: str, value: Any, **options: Unpack[ClaimOptions]
    ) -> Claim:
        """Say that the world changed. It supersedes the claims seen here, of no higher trust."""
        return self._state("revise", subject, predicate, value, "revision", options)

    def deny(
        self, subject: str, predicate: str, value: Any, **options: Unpack[ClaimOptions]
    ) -> Claim:
        """Add evidence against a value."""
        return self._state("deny", subject, predicate, value, "denial", options)

    def relate(
        self, subject: str, predicate: str, other: str, **options: Unpack[ClaimOptions]
    ) -> Claim:
        """Link two subjects. Such a predicate holds many values, unless it is defined otherwise."""
        other = arguments.name("related subject", other)
        return self._state("relate", subject, predicate, other, "relation", options)

    def retract(self, claim: Named) -> None:
        """Withdraw a claim or note. It stays in the history. What it replaced stays replaced."""
        with self._viewpoint.write() as writer:
            op = writer.lens.find(claim)
            if writer.lens.status(op) != RETRACTED:
                write_mark(writer, "retract", [op])

    def mark_open(self, subject: str, predicate: str) -> None:
        """Record a question. The belief is `open` until a new claim answers it."""
        with self._viewpoint.write() as writer:
            write_question(writer, subject, predicate)

    @contextmanager
    def batch(self) -> Iterator[Self]:
        """A view whose writes are buffered, then stored together on exit, or not at all.

        Reads on it see only what is stored. Others can write while it is open.
        """
        viewpoint = self._viewpoint
        if viewpoint.batch is not None:
            raise Invalid("This view is a batch already.\nhint: write on it directly.")
        batch = Batch()
        buffered = object.__new__(type(self))
        buffered.__dict__.update(self.__dict__, _viewpoint=replace(viewpoint, batch=batch))
        try:
            yield buffered
        finally:
            batch.closed, batch.writer = True, None
            viewpoint.replica.db.release()
        viewpoint.replica.append(viewpoint.space, batch.drafts)

    def get(
        self,
        subject: str,
        predicate: str,
        *,
        at: Time | None = None,
        known_at: Time | None = None,
        settled: bool = False,
    ) -> Belief | None:
        """The belief, or None.

        `at` asks what was true then. `known_at` keeps what its authors had dated by then, however
        late it came, under today's policy: for what this replica held, use `Memory.as_of`. With
        `settled`, a belief that is disputed, unverified, proposed, stale or open reads as None.
        """
        subject, predicate = _slot(subject, predicate)
        with self._viewpoint.read(
            at=arguments.optional_instant("at", at),
            known_at=arguments.optional_instant("known_at", known_at),
        ) as lens:
            belief = lens.belief(lens.slots.name(subject, predicate), subject)
        if belief is None or (settled and not belief.settled):
            return None
        self._viewpoint.showed_claims(belief.claims)
        return belief

    def beliefs(
        self, *, subject: str | None = None, predicate: str | None = None, marker: str | None = None
    ) -> list[Belief]:
        """Every belief that matches, by subject and predicate."""
        subject = None if subject is None else arguments.name("subject", subject)
        predicate = None if predicate is None else arguments.name("predicate", predicate)
        if marker is not None:
            arguments.choice("marker", marker, (*DERIVED_MARKERS, *STATED_MARKERS))
        with self._viewpoint.read() as lens:
            found = lens.beliefs(subject=subject, predicate=predicate)
            matching = [belief for belief in found if marker is None or marker in belief.markers]
        self._viewpoint.showed_claims(claim for belief in matching for claim in belief.claims)
        return sorted(matching, key=lambda belief: (belief.subject, belief.predicate))

    def claim(self, id: Named) -> Claim:
        """One claim or note as it stands now. The first 8 digits of its id are enough."""
        with self._viewpoint.read() as lens:
            found = lens.claim(lens.find(id))
        self._viewpoint.showed_claims([found])
        return found

    def explain(self, subject: Named | Belief, predicate: str | None = None) -> Explanation:
        """The evidence for a belief, or one claim: its premises, and what its writer was shown."""
        if isinstance(subject, Belief):
            return self.explain(subject.subject, subject.predicate)
        with self._viewpoint.read() as lens:
            if predicate is None:
                found = explain.explain_claim(lens, lens.find(subject))
            else:
                found = explain.explain_belief(lens, *_slot(subject, predicate))
        self._viewpoint.showed_claims(explain.claims_in(found))
        return found

    def history(self, subject: str, predicate: str) -> list[Claim]:
        """Every claim on a subject and predicate, oldest first, each with its `status`.

        If a checkpoint may have dropped some, it logs a warning.
        """
        with self._viewpoint.read() as lens:
            lens.replica.service(HistoryWarnings).check(lens.space)
            claims = explain.history(lens, *_slot(subject, predicate))
        self._viewpoint.showed_claims(reversed(claims))
        return claims

    def _state(
        self,
        verb: str,
        subject: str,
        predicate: str,
        value: Any,
        flag: str | None,
        options: ClaimOptions,
    ) -> Claim:
        check_options(verb, options, CLAIM_OPTIONS)
        with self._viewpoint.write() as writer:
            body = claim_body(writer, subject, predicate, value, flag, options)
            return write_statement(writer, body)


def _slot(subject: object, predicate: object) -> tuple[str, str]:
    return arguments.name("subject", subject), arguments.name("predicate", predicate)
