"""The demo on a real file: its sources are dealt out among agents, who gossip until they agree."""

import os
import time
from pathlib import Path
from typing import Any

from rich.console import Console

from crdt_memory import Invalid
from crdt_memory._cli.output import Part, count, size, table

from . import dealing
from .agents import Agent, digests, digests_by_name, everywhere, fleet_of, wait_for_agreement
from .dealing import Survey, Truth
from .stage import Stage, elapsed
from .worker import peak_bytes

_BAR_CELLS = 30
_SCORE_KEYS = ("last_writer_wins", "majority_vote", "uncalibrated", "calibrated")


def run(
    console: Console, folder: Path, claims: str, truth_file: str | None, agents: int
) -> dict[str, Any]:
    """Run the fleet with replicas in `folder`, and return what was measured."""
    start, claims = time.monotonic(), _shareable(claims)
    names = [f"agent-{number}" for number in range(1, agents + 1)]
    stage = Stage(console, names)
    with stage.waiting("Reading the claims"):
        truth = {} if truth_file is None else dealing.read_truth(truth_file)
        survey = dealing.survey(claims, truth)
    total, sources = survey.claims_by_source.total(), len(survey.claims_by_source)
    stage.title(
        f"{count(total, 'claim')} from {count(sources, 'source')}, among {agents} agents",
        "Each agent is a process with its own key and replica. They gossip over TLS.",
    )
    truth = {question: truth[question] for question in survey.answers}
    patience = 60 + total * agents / 500
    with fleet_of(folder, names) as fleet:
        _write(stage, fleet, claims, survey, patience)
        uncalibrated = _accuracy(stage, fleet[-1], truth)
        _calibrate(stage, fleet, patience)
        calibrated = _accuracy(stage, fleet[-1], truth)
        result = _compare(stage, fleet)
    if truth:
        result["accuracy"] = _score(stage, survey, truth, uncalibrated, calibrated)
    seconds = time.monotonic() - start
    stage.close(f"Done in {elapsed(seconds)}.")
    return {"ok": stage.ok, "claims": total, "sources": sources, **result, "seconds": seconds}


def _shareable(path: str) -> str:
    """Every agent reads the file for itself, so it needs a name that means the same to all."""
    path = os.path.expanduser(path)
    if os.path.exists(path) and not os.path.isfile(path):
        raise Invalid(f"{path} is not an ordinary file.\nhint: save the claims to one first.")
    return os.path.realpath(path)


def _write(stage: Stage, fleet: list[Agent], claims: str, survey: Survey, patience: float) -> None:
    stage.scene("Each agent writes what its own sources say")
    start, hands = time.monotonic(), dealing.deal(survey.claims_by_source, len(fleet))
    for agent, hand in zip(fleet, hands, strict=True):
        agent.send("run", dealing.write_share, claims, hand)
    for agent, hand in zip(fleet, hands, strict=True):
        with stage.waiting("Writing and signing"):
            written = agent.receive()
        stage.say(agent, f"wrote {count(written, 'claim')} from {count(len(hand), 'source')}")
    with stage.waiting("Gossiping"):
        wait_for_agreement(fleet, seconds=patience)
    stage.say(
        None, (f"Every replica holds them all after {elapsed(time.monotonic() - start)}.", "dim")
    )


def _calibrate(stage: Stage, fleet: list[Agent], patience: float) -> None:
    stage.scene("One agent learns, without the truth, which sources to believe")
    admin = fleet[0]
    with stage.waiting("Calibrating"):
        report = admin.memory.fleet.calibrate()
    rated = f"{count(len(report.origins), 'source')} on {count(report.questions, 'question')}"
    stage.say(admin, f"rates {rated}")
    for label, rating in zip(
        ("best ", "worst"), report.origins[:1] + report.origins[-1:], strict=False
    ):
        stage.say(None, (f"{label} ", "dim"), f"{rating.reliability:.2f} {rating.origin}")
    with stage.waiting("Gossiping"):
        wait_for_agreement(fleet, seconds=patience)


def _accuracy(stage: Stage, agent: Agent, truth: Truth) -> float:
    with stage.waiting("Asking"):
        return float(agent.ask("run", dealing.accuracy, truth)) if truth else 0.0


def _compare(stage: Stage, fleet: list[Agent]) -> dict[str, Any]:
    stage.scene("Do they agree?")
    final, peaks = digests(fleet), everywhere(fleet, "peak_bytes")
    for agent, digest, peak in zip(fleet, final, peaks, strict=True):
        stage.say(agent, digest[:32], (f"  peak memory {size(peak)}" if peak else "", "dim"))
    stage.check(len(set(final)) == 1, f"{len(fleet)} equal digests.")
    names = [agent.name for agent in fleet]
    return {
        **digests_by_name(fleet, final),
        "peak_bytes": {**dict(zip(names, peaks, strict=True)), "demo": peak_bytes()},
    }


def _score(
    stage: Stage, survey: Survey, truth: Truth, uncalibrated: float, calibrated: float
) -> dict[str, float]:
    stage.scene(f"Accuracy on the {count(len(truth), 'question')} whose truth is known")
    scores = {
        "last writer wins": dealing.last_writer_wins(survey.answers, truth),
        "majority vote": dealing.majority_vote(survey.answers, truth),
        "crdt-memory, uncalibrated": uncalibrated,
        "crdt-memory": calibrated,
    }
    rows: list[list[Part]] = []
    for name, score in scores.items():
        style = "bold green" if name == "crdt-memory" else ""
        bar = "█" * round(score * _BAR_CELLS)
        rows.append([(name, style), (f"{score:.3f}", style), (bar, style or "dim")])
    stage.table(table(["", "", ""], rows))
    return dict(zip(_SCORE_KEYS, scores.values(), strict=True))
