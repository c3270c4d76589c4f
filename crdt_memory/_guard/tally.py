"""One lesson, counted: whether other users may be shown it, and by which requests it is found."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .calls import ARGUMENT
from .matching import RequestTerms, telling
from .voters import Ballots
from .votes import Experience, Pair, Quorum, Voices

Requests = dict[frozenset[str], list[Experience]]
"""Votes, by the terms of their requests."""

# A read scores each wording of a lesson. For each voice of the quorum, it keeps so many wordings of
# any kind, and so many in all with those that bring a new word.
_WORDINGS = 12
_WORDINGS_MAX = 48


class LessonTally(NamedTuple):
    votes: frozenset[Experience] = frozenset()  # Users', though they may make no quorum.
    paired: frozenset[Pair] = frozenset()
    agreed: bool = False
    published: Requests = {}  # noqa: RUF012
    requests: Requests = {}  # noqa: RUF012
    usage: RequestTerms | None = None
    constants: frozenset[tuple[int, str]] = frozenset()  # The arguments that most voters share.


def seconders(ballots: Ballots, quorum: Quorum) -> list[Experience]:
    """The votes that count towards their accounts' overlaps."""
    votes = ballots.independent + ballots.departed if ballots.echoes else ballots.independent
    enough = len(votes) >= quorum.size and Quorum(quorum.size).among(votes)
    return votes if enough and quorum.pairing else []


def count(ballots: Ballots, paired: set[Pair], quorum: Quorum) -> LessonTally:
    vouched = {each.account for each in ballots.vouched}
    paired = {pair for pair in paired if not pair <= vouched}
    votes = _votes(ballots, paired, quorum)
    agreed = len(votes) >= quorum.size and bool(quorum.among(votes, paired))
    if _is_demoted(ballots.vouched, quorum) or (paired and not agreed):
        votes, agreed = [], False
    public = votes if agreed else []
    # Phrases need no quorum of the whole response, but they do need vouching.
    spliced = [v for v in votes if v.vouched or not quorum.vouching] if quorum.by_phrase else []
    return LessonTally(
        votes=frozenset(votes),
        paired=frozenset(paired),
        agreed=agreed,
        published=_by_terms(ballots.published),
        requests=_wordings(public or spliced, quorum.size),
        usage=_usage(public + ballots.published),
        constants=_constants(public),
    )


def _votes(ballots: Ballots, paired: set[Pair], quorum: Quorum) -> list[Experience]:
    """Echoes stand in for one voice that made the quorum and then departed.

    Otherwise one account could second every lesson early, turn all later votes into echoes, and
    take those lessons away for good.
    """
    votes = ballots.independent
    stand_in = (
        ballots.echoes
        and ballots.departed
        and len(Voices(votes)) >= quorum.size - 1
        and quorum.among(votes + ballots.departed, paired)
    )
    return votes + ballots.echoes if stand_in else votes


def _is_demoted(vouched: Sequence[Experience], quorum: Quorum) -> bool:
    """Whether it last failed for a quorum of vouched users, and worked for no more of them."""
    if all(each.success for each in vouched):
        return False
    latest = {each.user: each for each in _in_order(vouched)}.values()
    failed = len(Voices(each for each in latest if not each.success))
    return failed >= max(quorum.size, len(Voices(each for each in latest if each.success)))


def _wordings(votes: Sequence[Experience], size: int) -> Requests:
    """Each account's first, then each one's second and so on, so that none crowds out another."""
    requests = _by_terms(votes)
    if len(requests) <= _WORDINGS * size:
        return requests
    turns: defaultdict[bytes, dict[frozenset[str], int]] = defaultdict(dict)
    order = []
    for at, vote in enumerate(_in_order(votes)):
        its = turns[vote.account]
        order.append((its.setdefault(vote.terms, len(its)), not vote.vouched, at, vote.terms))
    kept: Requests = {}
    used: Counter[str] = Counter()
    for said in dict.fromkeys(terms for *_, terms in sorted(order)):
        if len(kept) < _WORDINGS * size or any(used[term] < size for term in telling(said)):
            kept[said] = requests[said]
            used.update(said)
            if len(kept) == _WORDINGS_MAX * size:
                break
    return kept


def _usage(votes: Sequence[Experience]) -> RequestTerms | None:
    if not votes:
        return None
    said: defaultdict[bytes, set[str]] = defaultdict(set)
    for vote in votes:
        said[vote.origin if vote.outside else vote.account or vote.id].update(vote.terms)
    used = Counter(term for its in said.values() for term in its)
    return RequestTerms(
        seconded=frozenset(term for term, voices in used.items() if voices > 1),
        lone=frozenset((t, voice) for voice, its in said.items() for t in its if used[t] == 1),
    )


def _constants(votes: Sequence[Experience]) -> frozenset[tuple[int, str]]:
    if not votes or ARGUMENT not in votes[0].template.blanks:
        return frozenset()
    given = {(vote.account, slot) for vote in votes for slot in enumerate(vote.template.slots)}
    accounts = len({vote.account for vote in votes})
    return frozenset(s for s, n in Counter(slot for _, slot in given).items() if 2 * n > accounts)


def _by_terms(votes: Iterable[Experience]) -> Requests:
    requests: Requests = {}
    for vote in _in_order(votes):
        requests.setdefault(vote.terms, []).append(vote)
    return requests


def _in_order(votes: Iterable[Experience]) -> list[Experience]:
    return sorted(votes, key=lambda vote: (vote.time, vote.id))
