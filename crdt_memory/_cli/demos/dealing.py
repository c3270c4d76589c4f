"""A file of claims: dealing its sources out, writing one agent's share, and scoring answers."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, islice
from statistics import fmean

from crdt_memory import Invalid, Memory
from crdt_memory._internal.claim_files import ClaimRow, read_claims
from crdt_memory._internal.text import value_text
from crdt_memory_integrity.names import exact, loose

Question = tuple[str, str]
"""A subject and a predicate."""

Truth = dict[Question, set[str]]
"""The right answers to each question."""

_BATCH_CLAIMS = 500


@dataclass(frozen=True, slots=True)
class Survey:
    """What one pass over the claims shows."""

    claims_by_source: Counter[str]
    answers: dict[Question, Counter[str]]  # Only to the questions whose truth is known.


def read_truth(path: str) -> Truth:
    truth: Truth = {}
    for row in read_claims(path):
        truth.setdefault(_question(row), set()).add(_answer(row.value))
    return truth


def survey(path: str, truth: Truth) -> Survey:
    found = Survey(Counter(), {})
    for row in read_claims(path):
        if row.origin is None or row.user is not None:
            raise Invalid(
                f"{path}, line {row.line}: the demo needs a source for each claim, and no user.\n"
                "hint: give the columns subject, predicate, value and source."
            )
        found.claims_by_source[row.origin] += 1
        if row.kind != "deny" and _question(row) in truth:
            found.answers.setdefault(_question(row), Counter())[_answer(row.value)] += 1
    if not found.claims_by_source:
        raise Invalid(f"{path} holds no claims.\nhint: it needs rows below its header.")
    if truth and not found.answers:
        raise Invalid(
            f"The truth answers no question that {path} speaks of.\n"
            "hint: its subjects and predicates must be spelled as the claims' are."
        )
    return found


def deal(claims_by_source: Counter[str], agents: int) -> list[set[str]]:
    """Each source goes to one agent: the largest first, to whoever has least."""
    hands: list[set[str]] = [set() for _ in range(agents)]
    loads = [0] * agents
    for source, claims in claims_by_source.most_common():
        lightest = loads.index(min(loads))
        hands[lightest].add(source)
        loads[lightest] += claims
    return hands


def write_share(memory: Memory, path: str, sources: set[str]) -> int:
    """Write these sources' claims, in small batches so that gossip runs meanwhile."""
    rows, written = (row for row in read_claims(path) if row.origin in sources), 0
    while chunk := list(islice(rows, _BATCH_CLAIMS)):
        for kind, same in groupby(chunk, lambda row: row.kind):
            if kind in ("believe", "add"):
                memory.believe_many(dict(_arguments(row)) for row in same)
                continue
            with memory.batch() as batch:
                for row in same:
                    options = dict(_options(row))
                    getattr(batch, kind)(row.subject, row.predicate, row.value, **options)
        written += len(chunk)
    return written


def accuracy(memory: Memory, truth: Truth) -> float:
    """The share of questions on which this replica believes the truth."""
    beliefs = ((memory.get(*question), right) for question, right in truth.items())
    return fmean(b is not None and _answer(b.value) in right for b, right in beliefs)


def last_writer_wins(answers: dict[Question, Counter[str]], truth: Truth) -> float:
    """Concurrent writes may land in any order, so this is the mean over all orders."""
    return fmean(
        sum(said[right] for right in truth[question]) / said.total()
        for question, said in answers.items()
    )


def majority_vote(answers: dict[Question, Counter[str]], truth: Truth) -> float:
    """A tie counts as a draw by lot."""

    def credit(said: Counter[str], right: set[str]) -> float:
        most = max(said.values())
        return fmean(answer in right for answer, votes in said.items() if votes == most)

    return fmean(credit(said, truth[question]) for question, said in answers.items())


def _arguments(row: ClaimRow) -> Iterator[tuple[str, object]]:
    yield from (("subject", row.subject), ("predicate", row.predicate), ("value", row.value))
    yield from _options(row)


def _options(row: ClaimRow) -> Iterator[tuple[str, object]]:
    for name in ("origin", "confidence", "markers", "evidence", "valid_from", "valid_to"):
        if (value := getattr(row, name)) not in (None, ()):
            yield name, value


def _question(row: ClaimRow) -> Question:
    return exact(row.subject), loose(row.predicate)


def _answer(value: object) -> str:
    return loose(value_text(value))
