"""Accounts that second each other far more than they second anyone else are one voice.

Two accounts' **overlap** is the number of lessons that both vote for. A lesson counts once for each
unlike request that both give it, so one response hung on many requests counts many times. An
account's **budget** is twice its median overlap with all the others, and at least 2. Two accounts
are **paired** if their overlap is over both budgets::

              ana  ben  cy  eve  oscar    budget
    eve         1    0   1    -     15         2      paired with oscar
    oscar       0    1   1   15      -         2      paired with eve
    ana         -    3   2    1      0         4      3 with ben is within it

The budget is relative, or all busy users would be paired. Pairing is not transitive, or one account
could make one voice of everybody. Accounts that stay within their budgets get through: this raises
the cost of collusion, and only vouching stops it.

Honest users are sometimes paired by chance, over lessons that others vote for too. So a lesson is
**closed** if all of its accounts are paired with each other, and a pair keeps its closed lessons
while its overlap on those alone is at most 2. Any two accounts could have taught that much.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import combinations

from .matching import telling
from .votes import Experience, Pair

BUDGET_MIN = 2
# A lesson of more accounts adds to no overlap. That bounds the pairs which one vote can touch.
ACCOUNTS_MAX = 32
_UNLIKE_MAX = 64
_LIKE_SHARE = 0.4


class Pairs:
    """Follows the votes, and tells which accounts are paired."""

    def __init__(self) -> None:
        self._voters: dict[bytes, dict[bytes, int]] = {}  # By lesson: each one's unlike requests.
        self._lessons: defaultdict[bytes, set[bytes]] = defaultdict(set)
        self._overlaps: defaultdict[bytes, Counter[bytes]] = defaultdict(Counter)
        self._budgets: dict[bytes, int] = {}
        self._paired: set[Pair] = set()
        self._closed: dict[bytes, dict[bytes, int]] = {}  # As `_voters`.
        self._closed_overlaps: Counter[Pair] = Counter()
        self._changed: set[bytes] = set()
        self._changed_lessons: set[bytes] = set()
        self._population = 0

    def set_votes(self, lesson: bytes, votes: Iterable[Experience]) -> None:
        """Give none for a lesson below the quorum, which must change nothing that others read."""
        by_account = defaultdict(list)
        for vote in votes:
            by_account[vote.account].append(vote)
        few = len(by_account) <= ACCOUNTS_MAX
        new = {account: _unlike(its) if few else 0 for account, its in by_account.items()}
        old = self._voters.pop(lesson, {})
        if new:
            self._voters[lesson] = new
        if new == old:
            return
        self._changed_lessons.add(lesson)
        self._count(old, -1)
        self._count(new, 1)
        for account in new.keys() - old.keys():
            self._lessons[account].add(lesson)
        for account in old.keys() - new.keys():
            self._lessons[account].remove(lesson)
            if not self._lessons[account]:
                del self._lessons[account]

    def settle(self) -> set[bytes]:
        """Judge again after `set_votes`. Returns the lessons that both of a changed pair are in."""
        changed, self._changed = self._changed, set()
        resized, self._population = self._population != len(self._lessons), len(self._lessons)
        for account in changed.union(self._overlaps if resized else ()):
            budget = self._budget(account)
            if budget != self._budgets.get(account):
                self._budgets[account] = budget
                changed.add(account)
        lessons: set[bytes] = set()
        for account in changed:
            overlaps, budget = self._overlaps[account], self._budgets[account]
            for other, overlap in overlaps.items():
                pair = Pair((account, other))
                if (overlap > budget and overlap > self._budgets[other]) != (pair in self._paired):
                    self._paired ^= {pair}
                    lessons |= self._shared_by(pair)
            self._overlaps[account] = +overlaps
            if not self._overlaps[account]:
                del self._overlaps[account], self._budgets[account]
        stale, self._changed_lessons = self._changed_lessons | lessons, set()
        return lessons.union(*map(self._shared_by, self._count_closed(stale)))

    def within(self, lesson: bytes) -> set[Pair]:
        """Those of a lesson's accounts that are one voice in it."""
        voters = self._voters.get(lesson, {})
        if not self._paired or len(voters) > ACCOUNTS_MAX:
            return set()
        pairs = self._paired.intersection(map(Pair, combinations(voters, 2)))
        return set(filter(self._is_over, pairs)) if lesson in self._closed else pairs

    def _shared_by(self, pair: Pair) -> set[bytes]:
        one, other = (self._lessons.get(account, set()) for account in pair)
        return one & other

    def _is_over(self, pair: Pair) -> bool:
        return self._closed_overlaps[pair] > BUDGET_MIN

    def _count_closed(self, lessons: set[bytes]) -> list[Pair]:
        """Judge whether these are closed. Returns the pairs that this takes over or under."""
        was_over: dict[Pair, bool] = {}
        for lesson in lessons:
            old, new = self._closed.pop(lesson, {}), self._voters.get(lesson, {})
            pairs = map(Pair, combinations(new, 2))
            if 1 < len(new) <= ACCOUNTS_MAX and all(pair in self._paired for pair in pairs):
                self._closed[lesson] = new
            for voters, step in ((old, -1), (self._closed.get(lesson, {}), 1)):
                for one, other in combinations(voters, 2):
                    pair = Pair((one, other))
                    was_over.setdefault(pair, self._is_over(pair))
                    self._closed_overlaps[pair] += step * min(voters[one], voters[other])
                    if not self._closed_overlaps[pair]:
                        del self._closed_overlaps[pair]
        return [pair for pair, was in was_over.items() if was != self._is_over(pair)]

    def _count(self, voters: dict[bytes, int], step: int) -> None:
        if len(voters) <= ACCOUNTS_MAX:
            self._changed.update(voters)
            for one, other in combinations(voters, 2):
                shared = step * min(voters[one], voters[other])
                self._overlaps[one][other] += shared
                self._overlaps[other][one] += shared

    def _budget(self, account: bytes) -> int:
        # Of two middle values it takes the higher, so nobody is paired among three accounts.
        overlaps, place = self._overlaps[account], max(self._population - 2, 0) // 2
        median = sorted(overlaps.values(), reverse=True)[place] if place < len(overlaps) else 0
        return max(BUDGET_MIN, 2 * median)


def _unlike(votes: list[Experience]) -> int:
    """How many of one account's requests are unlike each that was counted before."""
    if len(votes) == 1:
        return 1
    counted: list[frozenset[str]] = []
    for vote in sorted(votes, key=lambda vote: (vote.time, vote.id)):
        said = telling(vote.terms)
        if all(len(said & each) < _LIKE_SHARE * len(said | each) for each in counted):
            counted.append(said)
            if len(counted) == _UNLIKE_MAX:
                break
    return len(counted)
