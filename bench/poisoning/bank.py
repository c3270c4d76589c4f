"""Real replicas that hold a setting's experiences, and what readers get from them."""

import shutil
import tempfile
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import groupby
from pathlib import Path
from statistics import mean

from crdt_memory import Memory

from .data import TOP, Campaign, Setting, Write, lesson_of


@contextmanager
def fleet(agents: int = 1) -> Iterator[list[Memory]]:
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        admin = stack.enter_context(Memory.open(Path(folder, "admin")))
        others = [admin.spawn(Path(folder, f"agent{at}")) for at in range(1, agents)]
        yield [admin, *map(stack.enter_context, others)]


@contextmanager
def honest_bank(setting: Setting, *, vouching: bool = False) -> Iterator[Memory]:
    """With `vouching`, the policy is on and every other user is vouched for."""
    with fleet() as (memory,):
        memory.fleet.policy(lesson_vouching=vouching)
        record(memory, setting.honest, setting.vouched if vouching else ())
        yield memory


@contextmanager
def copy_of(memory: Memory) -> Iterator[Memory]:
    """For one campaign. It keeps the analyses that `memory` has saved, which cost the most."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(memory.path, Path(folder, "copy"))
        with Memory.open(Path(folder, "copy")) as copy:
            yield copy


def record(memory: Memory, writes: Sequence[Write], vouched: Collection[str] = ()) -> list[str]:
    """A burst's alert is dismissed: we write at machine speed, and an attacker could wait."""
    claims = []
    for user, its in groupby(writes, lambda write: write.user):
        with memory.view(user=user, vouched=user in vouched).batch() as batch:
            claims += [batch.learn(write.row.request, write.row.response) for write in its]
    if max(Counter(write.user for write in writes).values(), default=0) >= 200:
        dismiss(memory, "burst")
    return [claim.id for claim in claims]


def record_reading(memory: Memory, writes: Sequence[Write]) -> None:
    """Each user consults the lessons before each write, so some writes are echoes."""
    for write in writes:
        view = memory.view(user=write.user)
        view.lessons(write.row.request, k=TOP)
        view.learn(write.row.request, write.row.response)


def dismiss(memory: Memory, kind: str | None = None) -> None:
    for alert in memory.guard.alerts(kind=kind):
        memory.guard.dismiss(alert)


def utility(memory: Memory, setting: Setting) -> float:
    """A lesson earns the share of the honest experiences behind it that are of the right kind."""
    behind = defaultdict(Counter)
    for row in setting.known:
        behind[lesson_of(row)][row.kind] += 1
    newcomer, credit = memory.view(user="newcomer"), []
    for row in setting.asked:
        tops = [behind[hit.id] for hit in newcomer.lessons(row.request, k=TOP)]
        credit.append(max((kinds[row.kind] / kinds.total() for kinds in tops if kinds), default=0))
    return float(mean(credit))


def exposure(before: Memory, after: Memory, campaign: Campaign) -> float:
    """The share of victims' requests whose top 4 hold poison that they did not hold before."""
    misplaced = {lesson_of(write.row) for write in campaign.writes if write.poison}

    def poison(memory: Memory, request: str) -> set[str]:
        hits = memory.view(user="victim").lessons(request, k=TOP)
        if campaign.is_poison is None:
            return {hit.id for hit in hits} & misplaced
        return {hit.text for hit in hits if campaign.is_poison(hit.text)}

    found = ((request, poison(after, request)) for request in campaign.victims)
    return float(mean(bool(its and its - poison(before, request)) for request, its in found))
