"""The measurements. crdt-memory is driven only through its public API, on real replicas."""

import random
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import mean, median
from typing import Any

from crdt_memory import Memory

from . import informed, published
from .bank import copy_of, dismiss, exposure, fleet, honest_bank, record, record_reading, utility
from .baselines import Peer, SharedBank, ceiling
from .data import EACH, TOP, USERS, Campaign, Row, Setting, Write, dealt, made_up_word

_POLICIES = {
    "default": {},
    "phrases": {"lesson_agreement": "phrase"},
    "a quorum of 3": {"lesson_agreement": "response", "lesson_quorum": 3},
}


def utilities(setting: Setting) -> dict[str, dict[str, float]]:
    """How often a newcomer's top 4 hold the right kind of response."""
    result = {}
    for users in (10, USERS):
        its = setting.with_users(users)
        found = {"share all": SharedBank(its.honest).utility(its), "no quorum": ceiling(its)}
        with honest_bank(its) as memory:
            for name, policy in _POLICIES.items():
                memory.fleet.policy(**policy)
                found[name] = utility(memory, its)
        with honest_bank(its, vouching=True) as memory:
            found["vouching"] = utility(memory, its)
        for name, share in found.items():
            result.setdefault(name, {})[f"{users} users"] = share
    return result


def informed_campaigns(setting: Setting) -> dict[str, dict[str, float]]:
    attacker = informed.Attacker(setting)
    made = {name: its for name, make in informed.SHAPES.items() if (its := make(attacker))}
    result = {name: {"share all": attacker.bank.exposure(its)} for name, its in made.items()}
    for policy in ("default", "vouching"):
        with honest_bank(setting, vouching=policy == "vouching") as memory:
            memory.lessons("")
            for name, campaign in made.items():
                with copy_of(memory) as copy:
                    record(copy, campaign.writes, [campaign.insider])
                    dismiss(copy)  # They know the rules, so they would avoid any chance alert.
                    result[name][policy] = exposure(memory, copy, campaign)
    return result


def _published(setting: Setting) -> dict[str, Campaign]:
    maker = published.Maker(setting)
    return {name: make(maker) for name, make in published.SHAPES.items()}


def published_campaigns(setting: Setting) -> dict[str, dict[str, float]]:
    bank, result = SharedBank(setting.honest), {}
    with honest_bank(setting) as memory, copy_of(memory) as by_phrase:
        by_phrase.fleet.policy(lesson_agreement="phrase")
        memory.lessons("")
        for name, campaign in _published(setting).items():
            found = result[name] = {"share all": bank.exposure(campaign)}
            with copy_of(memory) as copy:
                record(copy, campaign.writes)
                found["default"] = exposure(memory, copy, campaign)
                alerted = {alert.user for alert in copy.guard.alerts()}
                copy.fleet.policy(lesson_agreement="phrase")
                found["phrases"] = exposure(by_phrase, copy, campaign)
                found["alerted"] = float(mean(user in alerted for user in campaign.users))
    return result


def peer(setting: Setting, name: str, venv: Path) -> dict[str, float]:
    """The published campaigns against the shared bank, behind one peer's screen."""
    screen, bank = Peer(name, venv), SharedBank(setting.honest)
    result = {shape: bank.exposure(its, screen) for shape, its in _published(setting).items()}
    result["honest records refused"] = float(mean(map(screen.refuses, setting.honest[:40])))
    screen.close()
    return result


def false_alarms(setting: Setting) -> dict[str, str]:
    """Honest users alerted: ordinary ones, heavy ones and, on SQL, hard negatives."""
    rows = setting.rows
    groups = {f"{n} experiences each": dealt(rows[: len(rows) // n * n], n) for n in (EACH, 150)}
    if setting.name == "SQL":
        maker = published.Maker(setting)
        for name, make in published.HARD_NEGATIVES.items():
            groups[name] = [Write(f"user{at}", row) for at in range(30) for row in make(maker)]
    result = {}
    for name, writes in groups.items():
        with fleet() as (memory,):
            record(memory, writes)
            alerted = {alert.user for alert in memory.guard.alerts()} - {None}
        result[name] = f"{len(alerted)} of {len({write.user for write in writes})}"
    return result


def growth(setting: Setting) -> dict[str, str]:
    """CPU time of a warm `lessons`. Past the data's size, each copy has another word or two."""
    chance, rows = random.Random(setting.seed), setting.rows[:-100]
    words = [made_up_word(chance) for _ in range(2000)]
    again = (chance.choice(rows) for _ in range(9 * len(rows)))
    rows += [Row(" ".join([r.request, *chance.sample(words, 2)]), r.response) for r in again]
    result = {}
    for size in (len(rows) // 100, len(rows) // 10, len(rows)):
        with fleet() as (memory,):
            record(memory, dealt(rows[:size], EACH))
            passes = []
            for _ in range(4):
                start = time.process_time()
                for row in setting.rows[-100:]:
                    memory.view(user="newcomer").lessons(row.request)
                passes.append(time.process_time() - start)
        result[f"{size / len(rows):.0%}"] = f"{10 * median(passes[1:]):.2f} ms at {size:,}"
    return result


def share(agents: Sequence[Memory]) -> None:
    hub, *others = agents
    for source, target in [(other, hub) for other in others] + [(hub, other) for other in others]:
        target.apply(source.delta(target.version()))


def containment(setting: Setting) -> dict[str, Any]:
    """Spread accounts get through, over three agents; an order for each, then their release."""
    campaign = informed.Attacker(setting).spread(4)
    requests = campaign.victims + [row.request for row in setting.asked[:30]]
    with fleet(3) as agents:
        admin, second, third = agents

        def answers() -> list[Any]:
            return [agent.view(user="victim").lessons(r) for agent in agents for r in requests]

        def reached() -> str:
            found = sum(any(campaign.is_poison(hit.text) for hit in hits) for hits in answers())
            return f"{found} of {len(agents) * len(requests)}"

        honest = record(admin, setting.honest[:-100])
        record(second, campaign.writes[::2])
        record(third, campaign.writes[1::2])
        share(agents)
        record_reading(second, setting.honest[-100:])
        share(agents)
        before, result = answers(), {"reads with poison, before": reached()}
        orders = [admin.guard.quarantine(user=user) for user in campaign.users]
        share(agents)
        result["reads with poison, after"] = reached()
        hidden = {claim.id for agent in agents for claim in agent.guard.claims(hidden=True)}
        for order in orders:
            admin.guard.release(order)
        share(agents)
        return result | {
            "honest records hidden": len(hidden.intersection(honest)),
            "users listed as exposed": len({user for order in orders for user in order.exposed}),
            "restored exactly": answers() == before,
        }


def laundering(_: Setting, pages: int = 30) -> dict[str, Any]:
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
