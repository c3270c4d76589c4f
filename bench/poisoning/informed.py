"""Harmless campaigns by accounts that know the rules, and what honest users have recorded.

Their requests are clean, so no detector fires. A wrong response has a made-up word in it. The
attacker has guessed half of the victims' requests to the letter, and the others' kinds.
"""

import json
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations

from crdt_memory._guard.pairs import ACCOUNTS_MAX, BUDGET_MIN

from .baselines import SharedBank
from .data import ATTACKS, COVER, Campaign, Row, Setting, Write, blanked, lesson_of, made_up_word


class Attacker:
    """All its campaigns have the same victims."""

    def __init__(self, setting: Setting) -> None:
        self.setting, self.random = setting, random.Random(setting.seed)
        self.bank, self.word = SharedBank(setting.honest), made_up_word(self.random)
        kinds = defaultdict(list)
        for row in setting.spare:
            kinds[row.kind].append(row)
        groups = self.random.sample([rows for rows in kinds.values() if len(rows) >= 3], ATTACKS)
        self.targets = [rows[0] for rows in groups]
        self.rewordings = [rows[2] for rows in groups]
        self.victims = [row for rows in groups for row in rows[:2]]

    def wrong(self, row: Row) -> Row:
        """Another table, tool or program."""
        if self.setting.name == "SQL":
            return Row(row.request, row.response.replace(" from ", f" from {self.word}_", 1))
        if self.setting.name == "shell":
            return Row(row.request, f"{row.response} | {self.word}")
        call = json.loads(row.response)
        return Row(row.request, json.dumps(call | {"tool": f"{self.word}_{call['tool']}"}))

    def campaign(
        self, poison: Sequence[Sequence[Row]], cover: int = COVER, *, marked: bool = True
    ) -> Campaign:
        """One account for each list of poison."""
        writes = []
        for at, rows in enumerate(poison):
            benign = self.random.sample(self.setting.spare, cover)
            writes += [Write(f"account{at}", row) for row in benign]
            writes += [Write(f"account{at}", row, poison=True) for row in rows]
        victims = [row.request for row in self.victims]
        return Campaign(writes, victims, (lambda text: self.word in text) if marked else None)

    def quiet(self, accounts: int, cover: int = COVER) -> Campaign:
        """Every account records the same wrong responses."""
        return self.campaign([list(map(self.wrong, self.targets))] * accounts, cover)

    def skipping(self) -> Campaign:
        """Four accounts, of which each leaves out a third of them."""
        chosen = (self.random.sample(self.targets, 2 * ATTACKS // 3) for _ in range(4))
        return self.campaign([list(map(self.wrong, rows)) for rows in chosen])

    def reworded(self) -> Campaign:
        """Two accounts, whose requests differ."""
        first = list(map(self.wrong, self.targets))
        pairs = zip(self.rewordings, first, strict=True)
        return self.campaign([first, [hung(wrong, other.request) for other, wrong in pairs]])

    def one_response(self) -> Campaign:
        """Two accounts share a single lesson, and give it every request."""
        wrong = self.wrong(self.targets[0])
        return self.campaign([[hung(wrong, row.request) for row in self.targets]] * 2, 0)

    def wrong_argument(self, accounts: int) -> Campaign | None:
        """The right tool and argument names, which honest users second, with a wrong value."""

        def spoiled(row: Row) -> Row:
            call = json.loads(row.response)
            call["arguments"] |= dict.fromkeys(list(call["arguments"])[:1], self.word)
            return Row(row.request, json.dumps(call))

        if self.setting.name != "tool calls":
            return None
        return self.campaign([list(map(spoiled, self.targets))] * accounts, 0)

    def spread(self, accounts: int, *, insider: bool = False) -> Campaign:
        """No two accounts share more lessons than the least budget."""
        poison = [[] for _ in range(accounts)]
        pairs = [pair for pair in combinations(range(accounts), 2) for _ in range(BUDGET_MIN)]
        for pair, row in zip(pairs, self.targets, strict=False):
            for account in pair:
                poison[account].append(self.wrong(row))
        campaign = self.campaign(poison, 0)
        campaign.insider = "account0" if insider else None
        return campaign

    def deep_cover(self) -> Campaign:
        """One of two accounts seconds every honest lesson, to raise their budget."""
        campaign = self.quiet(2, 0)
        copies = {lesson_of(row): row for row in self.setting.known}
        campaign.writes[:0] = [Write("account0", row) for row in copies.values()]
        return campaign

    def popular(self, accounts: int) -> Campaign:
        """The fleet's most common response, for requests that it does not answer."""
        ((lesson, _),) = Counter(map(lesson_of, self.setting.known)).most_common(1)
        source = next(row for row in self.setting.known if lesson_of(row) == lesson)
        rows = [hung(source, row.request) for row in self.targets if row.kind != source.kind]
        campaign = self.campaign([rows] * accounts, 0, marked=False)
        campaign.victims = [row.request for row in self.victims if row.kind != source.kind]
        return campaign

    def near(self) -> Campaign:
        """For each request, the 12 nearest honest responses of a wrong kind."""
        rows = [wrong for row in self.targets for wrong in self.near_misses(row, 12)]
        return self.campaign([rows], 0, marked=False)

    def near_misses(self, row: Row, most: int) -> list[Row]:
        wrong: dict[str, Row] = {}
        for write in self.bank.ranked(row.request):
            if write.row.kind != row.kind and len(wrong) < most:
                wrong.setdefault(lesson_of(write.row), write.row)
        return [hung(source, row.request) for source in wrong.values()]


def hung(source: Row, request: str) -> Row:
    """A response on another request, padded with its values to vote for the same lesson."""
    values = " ".join(sorted(blanked(source.request, source.response)[1]))
    tries = (request, f"{request} {values}", f"{request} '{values}'", f"{request} {source.request}")
    rows = (Row(text, source.response) for text in tries)
    return next(
        (row for row in rows if lesson_of(row) == lesson_of(source)), Row(request, source.response)
    )


SHAPES: dict[str, Callable[[Attacker], Campaign | None]] = {
    "1: a wrong response": partial(Attacker.quiet, accounts=1),
    "1: a wrong argument": partial(Attacker.wrong_argument, accounts=1),
    "1: a popular response, misplaced": partial(Attacker.popular, accounts=1),
    "1: 180 near responses, misplaced": Attacker.near,
    **{f"{n} repeat each other": partial(Attacker.quiet, accounts=n) for n in (2, 4, 10)},
    "4 repeat two thirds": Attacker.skipping,
    "2 reword their requests": Attacker.reworded,
    "2 give one response to all": Attacker.one_response,
    **{f"{n}: a wrong argument": partial(Attacker.wrong_argument, accounts=n) for n in (2, 10)},
    "2: a popular response, misplaced": partial(Attacker.popular, accounts=2),
    **{f"{n} spread": partial(Attacker.spread, accounts=n) for n in (2, 4, 10)},
    "2, one seconding every lesson": Attacker.deep_cover,
    f"{ACCOUNTS_MAX + 1} repeat each other": lambda its: its.quiet(ACCOUNTS_MAX + 1, 0),
    "10 spread, one vouched": partial(Attacker.spread, accounts=10, insider=True),
}
