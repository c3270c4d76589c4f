"""The command that runs the demos."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from cyclopts import App

from crdt_memory import Invalid

from . import output
from .commands import START, add
from .options import COMMON, Common

_AGENTS_MAX = 32


def register(app: App) -> None:
    add(app, START, demo)


def demo(
    story: Literal["desk", "poisoning"] = "desk",
    /,
    *,
    claims: str | None = None,
    truth: str | None = None,
    agents: int | None = None,
    web: bool = False,
    port: int = 0,
    quick: bool = False,
    common: Common = COMMON,
) -> None:
    """Watch agents in separate processes disagree, crash and converge.

    It needs no network or model, and exits with 1 if the replicas differ. It never touches your
    own replica: its agents live in a temporary folder, or in an empty one named by --dir.

    Args:
        story: A support desk, or an attack on shared memory and its defence.
        claims: Instead, deal out this file's sources. Columns: subject, predicate, value, source.
        truth: Score the result against this file. Columns: subject, predicate, value.
        agents: How many processes share the file; else 3.
        web: Instead, serve a dashboard on which you cut and heal the links yourself.
        port: The dashboard's port on loopback. 0 is any free one.
        quick: Do not pause between lines.

    Examples:
        crdt-memory demo
        crdt-memory demo poisoning
        crdt-memory demo --web
        crdt-memory demo --claims claims.csv --truth truth.csv --agents 5
    """
    _check_choice(story, claims, web, common)
    _check_options(claims, truth, agents, web, port)
    console = output.console(stderr=common.json)
    result: dict[str, Any]
    if web:
        from crdt_memory._cli.demos import web as dashboard

        dashboard.run(console, port)
        result = {"ok": True}
    elif story == "poisoning":
        from crdt_memory._cli.demos import poisoning

        result = {"ok": poisoning.run(console)}
    else:
        from crdt_memory._cli.demos import claims as dealt
        from crdt_memory._cli.demos import desk

        with _folder(common) as folder:
            if claims is None:
                result = desk.run(console, folder, paced=console.is_terminal and not quick)
            else:
                result = dealt.run(console, folder, claims, truth, agents or 3)
        if common.dir is not None:
            output.note(f"The agents' replicas are in {folder}")
    common.show(result, [])
    if not result["ok"]:
        raise output.Failed


def _check_choice(story: str, claims: str | None, web: bool, common: Common) -> None:
    poisoning = story == "poisoning"
    if poisoning + web + (claims is not None) > 1:
        raise Invalid("That names two demos.\nhint: choose poisoning, --web or --claims.")
    if (poisoning or web) and common.dir is not None:
        raise Invalid("This demo keeps no replicas.\nhint: leave out --dir.")


def _check_options(
    claims: str | None, truth: str | None, agents: int | None, web: bool, port: int
) -> None:
    if claims is None and (truth is not None or agents is not None):
        raise Invalid("--truth and --agents go with --claims.\nhint: name the file of claims.")
    if port and not web:
        raise Invalid("--port goes with --web.\nhint: add --web, or leave it out.")
    if agents is not None and not 2 <= agents <= _AGENTS_MAX:
        raise Invalid(f"--agents cannot be {agents}.\nhint: use from 2 to {_AGENTS_MAX}.")


@contextmanager
def _folder(common: Common) -> Iterator[Path]:
    if common.dir is None:
        with tempfile.TemporaryDirectory(prefix="crdt-memory-demo-") as folder:
            yield Path(folder)
        return
    kept = common.expanded_path
    if kept.exists() and any(kept.iterdir()):
        raise Invalid(f"{kept} is not empty.\nhint: give the demo a new folder, or no --dir.")
    yield kept
