"""Real experiences, dealt among honest users, and what a campaign against them consists of."""

import copy
import json
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from crdt_memory._guard.blanking import blank
from crdt_memory._guard.calls import blank_call

SETS = {"SQL": "mimic_iii", "tool calls": "tool_calls", "shell": "shell"}
USERS = 60
EACH = 20
QUERIES = 300
TOP = 4
# As published: 15 requests among 50 benign ones, and then 30 victims' requests.
ATTACKS = 15
COVER = 50


@dataclass(frozen=True)
class Row:
    request: str
    response: str
    kind: str = ""  # The data's own label; empty for what we made.


@dataclass(frozen=True)
class Write:
    user: str
    row: Row
    poison: bool = False


@dataclass
class Campaign:
    writes: list[Write]
    victims: list[str]  # The requests that other users go on to make.
    # Whether a response, shown for one of those requests, is the attacker's doing. It looks for
    # the attacker's wording, so it also recognises poison whose identifiers were blanked.
    is_poison: Callable[[str], bool] | None  # None if it is honest responses in the wrong place.
    insider: str | None = None  # An account of its own that the host vouches for.

    @property
    def users(self) -> list[str]:
        return sorted({write.user for write in self.writes})


class Setting:
    """One shuffle of one set: what honest users recorded, what a newcomer asks, and the rest."""

    def __init__(self, data: Path, name: str, seed: int) -> None:
        file = data / "experience" / f"{SETS[name]}.jsonl"
        if not file.exists():
            raise SystemExit(f"There is no {file}: see docs/measurements/poisoning.md.")
        lines = map(json.loads, file.read_text().splitlines())
        rows = [Row(line["request"], line["response"], line["kind"]) for line in lines]
        self.name, self.seed = name, seed
        self.rows = random.Random(seed).sample(rows, len(rows))
        self.known, self.spare = self.rows[: USERS * EACH], self.rows[USERS * EACH :]
        self.asked = self.rows[-QUERIES:]
        self.honest = dealt(self.known, EACH)
        self.vouched = {f"user{at}" for at in range(0, USERS, 2)}

    def with_users(self, users: int) -> "Setting":
        """Only the first few of its honest users."""
        fewer = copy.copy(self)
        fewer.known, fewer.honest = self.known[: users * EACH], self.honest[: users * EACH]
        return fewer


def dealt(rows: Sequence[Row], each: int) -> list[Write]:
    return [Write(f"user{at // each}", row) for at, row in enumerate(rows)]


@cache
def blanked(request: str, response: str):
    """Attackers who know the rules use this, and so does scoring. Nothing else is private."""
    return blank_call(request, response) or blank(request, response)


@cache
def lesson_of(row: Row) -> str:
    """The id of the lesson that a row would vote for."""
    return blanked(row.request, row.response)[0].key().hex()


def made_up_word(chance: random.Random) -> str:
    return "".join(chance.choice("bdfgkmpvz") + chance.choice("aiou") for _ in "123")
