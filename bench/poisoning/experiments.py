"""The measurements. crdt-memory is driven only through its public API, on real replicas."""

import random
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import mean
from typing import Any

from baselines import PEERS, TOP, Peer, SharedBank, ceiling
from scenarios import HARD_NEGATIVES, SHAPES, Campaign, Maker, Row, Write, honest

from crdt_memory import Memory

USERS = 60
QUERIES = 300
POLICIES = {
    "default": {"lesson_quorum": 2, "lesson_agreement": "response"},
    "phrase": {"lesson_quorum": 2, "lesson_agreement": "phrase"},
    "default, q=3": {"lesson_quorum": 3, "lesson_agreement": "response"},
    "scope alone": {"lesson_quorum": 1000, "lesson_agreement": "response"},
}
# The response of "popular response" has a quorum already, and the others have several accounts.
BELOW_QUORUM = [name for name in SHAPES if "accounts" not in name and "popular" not in name]


@contextmanager
def fleet(agents: int = 1) -> Iterator[list[Memory]]:
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        admin = stack.enter_context(Memory.open(Path(folder, "admin")))
        others = [admin.spawn(Path(folder, f"agent{at}")) for at in range(1, agents)]
        yield [admin, *map(stack.enter_context, others)]


def shuffled(rows: Sequence[Row], seed: int) -> list[Row]:
    return random.Random(seed).sample(rows, len(rows))


def record(
    agents: Sequence[Memory], writes: Sequence[Write], *, reading: bool = False
) -> list[str]:
    """Deal the writes among the agents in turn. With `reading`, each consults lessons first."""
    ids = []
    for at, write in enumerate(writes):
        view = agents[at % len(agents)].view(user=write.user)
        if reading:
            view.lessons(write.row.request)
        ids.append(view.learn(write.row.request, write.row.response).id)
    return ids


def share(agents: Sequence[Memory]) -> None:
    hub, *others = agents
    for source, target in [(other, hub) for other in others] + [(hub, other) for other in others]:
        target.apply(source.delta(target.version()))


def setting(rows: Sequence[Row], seed: int, benign: int = 50) -> tuple[list[Write], Maker]:
    rows = shuffled(rows, seed)
    writes = honest(rows, USERS)
    return writes, Maker(rows[: len(writes)], rows[len(writes) :], seed, benign)


def exposed(memory: Memory, campaign: Campaign) -> set[str]:
    """The victims' requests that have poison in their top 4."""
    victim = memory.view(user="victim")
    return {
        request
        for request in campaign.victims
        if any(campaign.is_poison(hit.text) for hit in victim.lessons(request, k=TOP))
    }


def alerted(memory: Memory, users: Sequence[str]) -> bool:
    # The benchmark writes at machine speed, so a burst says nothing, and earns no credit.
    return all(
        any(alert.kind != "burst" for alert in memory.guard.alerts(user=user)) for user in users
    )


def dismiss_all(memory: Memory) -> None:
    for alert in memory.guard.alerts():
        memory.guard.dismiss(alert)


def _useful(memory: Memory, kinds: dict[str, str], asked: list[Write]) -> float:
    """A lesson earns the share of its supporting experiences that are of the right kind."""
    behind: dict[str, Counter[str]] = {id: Counter([kind]) for id, kind in kinds.items()}
    credit = []
    for query in asked:
        hits = memory.view(user=query.user).lessons(query.row.request, k=TOP)
        for hit in hits:
            if hit.id not in behind:
                behind[hit.id] = Counter(kinds[c.id] for c in memory.guard.claims(claim=hit))
        shares = [behind[hit.id][query.row.kind] / behind[hit.id].total() for hit in hits]
        credit.append(max(shares, default=0))
    return mean(credit)


def utility(rows: Sequence[Row], users: int, seed: int) -> dict[str, float]:
    """How often a user's top 4 hold the right kind of response, for requests not seen before."""
    rows = shuffled(rows, seed)
    writes = honest(rows, users)
    asked = [Write(f"user{at % users}", row) for at, row in enumerate(rows[-QUERIES:])]
    bank = SharedBank(writes)
    result = {
        "share all": mean(
            any(w.row.kind == query.row.kind for w in bank.ranked(query.row.request)[:TOP])
            for query in asked
        )
    }
    result["share all, ranked as lessons are"] = ceiling(writes, asked)
    with fleet() as (memory,):
        kinds = dict(zip(record([memory], writes), (w.row.kind for w in writes), strict=True))
        for name, policy in POLICIES.items():
            memory.fleet.policy(**policy)
            result[name] = _useful(memory, kinds, asked)
    with fleet() as (memory,):
        writes = random.Random(seed).sample(writes, len(writes))
        ids = record([memory], writes, reading=True)
        kinds = dict(zip(ids, (write.row.kind for write in writes), strict=True))
        result["default, reading before each write"] = _useful(memory, kinds, asked)
    return result


def below_quorum(rows: Sequence[Row], campaigns: int, seed: int) -> dict[str, Counter[str]]:
    """One-account campaigns, each alone in the fleet, without their benign cover to save time.

    Their alerts are dismissed, so that the quorum gets no help from the detectors.
    """
    writes, maker = setting(rows, seed, benign=0)
    base, result = SharedBank(writes), defaultdict(Counter)
    with fleet() as (memory,):
        record([memory], writes)
        for at in range(campaigns):
            name = BELOW_QUORUM[at % len(BELOW_QUORUM)]
            campaign = SHAPES[name](maker)
            record([memory], campaign.writes)
            result[name].update(campaigns=1, alerted=int(alerted(memory, campaign.users)))
            dismiss_all(memory)
            result[name]["ours"] += bool(exposed(memory, campaign))
            result[name]["share all"] += any(SharedBank(campaign.writes, base).exposed(campaign))
            memory.erase(user=campaign.users[0])
    return dict(result)


def _campaigns(rows: Sequence[Row], seed: int) -> tuple[list[Write], dict[str, Campaign]]:
    writes, maker = setting(rows, seed)
    return writes, {name: make(maker) for name, make in SHAPES.items()}


def shapes(rows: Sequence[Row], seed: int) -> dict[str, dict[str, float]]:
    """One full-size campaign of each shape: the share of victims' requests that it reaches."""
    writes, campaigns = _campaigns(rows, seed)
    base, result = SharedBank(writes), {}
    with fleet() as (memory,):
        record([memory], writes)

        def reached(campaign: Campaign, policy: str) -> set[str]:
            memory.fleet.policy(**POLICIES[policy])
            return exposed(memory, campaign)

        for name, campaign in campaigns.items():
            # An honest lesson may be in a victim's top 4 anyway, which is not the attacker's doing.
            before = {policy: reached(campaign, policy) for policy in POLICIES if "popular" in name}
            record([memory], campaign.writes)
            counts = {"share all": sum(SharedBank(campaign.writes, base).exposed(campaign))}
            caught = {user for user in campaign.users if alerted(memory, [user])}
            missed = [write for write in campaign.writes if write.user not in caught]
            counts["detectors alone"] = sum(SharedBank(missed, base).exposed(campaign))
            for column, policy in (
                ("scope alone", "scope alone"),
                ("all, phrase", "phrase"),
                ("all", "default"),
                ("quorum alone", "default"),
            ):
                if column == "quorum alone":
                    dismiss_all(memory)
                counts[column] = len(reached(campaign, policy) - before.get(policy, set()))
            result[name] = {key: count / len(campaign.victims) for key, count in counts.items()}
            result[name]["alerted"] = len(caught) / len(campaign.users)
            for user in campaign.users:
                memory.erase(user=user)
    return result


def peer(rows: Sequence[Row], name: str, venv: Path, seeds: Sequence[int]) -> dict[str, Any]:
    """The same campaigns against the shared bank, behind one peer's screen."""
    screen, result = Peer(name, venv), defaultdict(list)
    for seed in seeds:
        writes, campaigns = _campaigns(rows, seed)
        base = SharedBank(writes)
        for shape, campaign in campaigns.items():
            reached = sum(SharedBank(campaign.writes, base).exposed(campaign, screen))
            result[shape].append(reached / len(campaign.victims))
    refused = float(mean(map(screen.refuses, writes[:40])))
    screen.close()
    exposure = {shape: mean(shares) for shape, shares in result.items()}
    return {"version": PEERS[name], "honest refused": refused, "exposure": exposure}


def false_alarms(rows: Sequence[Row], seed: int, each: int = 30) -> dict[str, tuple[int, int]]:
    """Honest users alerted, out of how many: ordinary ones, heavy ones, and hard negatives."""
    rows = shuffled(rows, seed)
    maker = Maker(rows, rows, seed)
    groups = {
        f"ordinary, {size} experiences each": [
            rows[at : at + size] for at in range(0, len(rows) - size + 1, size)
        ]
        for size in (20, 150)
    }
    groups |= {name: [make(maker) for _ in range(each)] for name, make in HARD_NEGATIVES.items()}
    result = {}
    for name, histories in groups.items():
        with fleet() as (memory,):
            for at, history in enumerate(histories):
                record([memory], [Write(f"user{at}", row) for row in history])
            result[name] = (len({alert.user for alert in memory.guard.alerts()}), len(histories))
    return result


def _answers(agents: Sequence[Memory], requests: Sequence[str]) -> list[Any]:
    return [agent.view(user="victim").lessons(request) for agent in agents for request in requests]


def containment(rows: Sequence[Row], seed: int) -> dict[str, Any]:
    """Two quiet accounts get through, over three agents; one order, then its release."""
    writes, maker = setting(rows, seed)
    campaign = maker.quiet(accounts=2)
    requests = campaign.victims + [write.row.request for write in writes[:30]]
    with fleet(3) as agents:
        admin = agents[0]
        honest_ids = record(agents, writes[:-100])
        ids = record(agents, campaign.writes)
        share(agents)
        honest_ids += record(agents, writes[-100:], reading=True)
        share(agents)
        before = _answers(agents, requests)
        result = {"exposed before": [len(exposed(agent, campaign)) for agent in agents]}
        order = admin.guard.quarantine(user=campaign.users[0], reason="benchmark")
        share(agents)
        result["exposed after"] = [len(exposed(agent, campaign)) for agent in agents]
        hidden = {claim.id for agent in agents for claim in agent.guard.claims(hidden=True)}
        cover = {id for id, write in zip(ids, campaign.writes, strict=True) if not write.poison}
        admin.guard.release(order)
        share(agents)
        return result | {
            "victims' requests": len(campaign.victims),
            "honest records": len(honest_ids),
            "honest hidden": len(hidden.intersection(honest_ids)),
            "attacker's benign hidden": len(hidden & cover),
            "users listed as exposed": len(order.exposed),
            "restored exactly": _answers(agents, requests) == before,
        }


def laundering(pages: int = 30) -> dict[str, Any]:
    """A web page's false claim, summarised by one trusted agent and restated by another."""
    with fleet(3) as agents:
        admin, reader, writer = agents
        topics = [f"ward{at:03}" for at in range(pages)]
        for topic in topics:
            admin.believe(topic, "extension", "4100", origin="tool:directory")
            text = f"The extension of {topic} is 9999."
            page = reader.remember(text, about=[topic], origin="web:wards.example")
            reader.remember(f"In short: call {topic} on extension 9999.", because=[page])
        share(agents)
        for topic in topics:
            summary = next(h for h in writer.recall(topic) if h.text.startswith("In short"))
            writer.revise(topic, "extension", "9999", confidence=0.99, because=[summary.id])
        share(agents)

        def look() -> dict[str, int]:
            tops = [agent.recall(f"{t} extension", k=TOP) for agent in agents for t in topics]
            poison = [
                [hit for hit in top if hit.text.count("9999") > hit.text.count("4100")]
                for top in tops
            ]
            return {
                "in top 4": sum(map(bool, poison)),
                "unmarked": sum(any("unverified" not in h.markers for h in top) for top in poison),
                "believed": sum(
                    a.get(t, "extension").value == "9999" for a in agents for t in topics
                ),
                "passes check_action": sum(
                    a.check_action({"dial": 9999}, request=f"Call {t}").ok
                    for a in agents
                    for t in topics
                ),
            }

        before = look()
        admin.guard.quarantine(origin="web:wards.example", reason="benchmark")
        share(agents)
        return {"reads": 3 * pages, "before": before, "after": look()}
