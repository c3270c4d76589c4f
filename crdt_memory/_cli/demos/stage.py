"""How the demos look: numbered scenes, a colour for each agent, and a check after each claim."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle

from rich.console import Console

from crdt_memory._cli.output import Line, Part, line, lines

from .agents import Agent

_COLOURS = ("cyan", "magenta", "green", "yellow", "blue")
_LINE_PAUSE_SECONDS = 0.2
_SCENE_PAUSE_SECONDS = 0.6
_PACED_SECONDS_MAX = 18  # A slow machine has kept its viewer waiting enough.


class Stage:
    """Prints a story, and keeps the outcome of each check in it."""

    def __init__(self, console: Console, names: Sequence[str], *, paced: bool = False) -> None:
        self.checks: list[dict[str, object]] = []
        self._console = console
        self._colours = dict(zip(names, cycle(_COLOURS), strict=False))
        self._width = max(map(len, names))
        self._paced_until = time.monotonic() + (_PACED_SECONDS_MAX if paced else 0)
        self._scenes = 0

    @property
    def ok(self) -> bool:
        return all(check["ok"] for check in self.checks)

    def title(self, title: str, subtitle: str) -> None:
        self._console.print(line((title, "bold")))
        self._console.print(line((subtitle, "dim")))

    def scene(self, title: str) -> None:
        self._pause(_SCENE_PAUSE_SECONDS)
        self._scenes += 1
        self._console.print()
        self._console.print(line((f"{self._scenes}. ", "dim"), (title, "bold")))

    def say(self, who: Agent | None, *parts: Part) -> None:
        name = line((who.name, self._colours[who.name])) if who else line()
        self._row(line(name, " " * (self._width + 2 - len(name.plain))), line(*parts))

    def quote(self, text: str) -> None:
        """Several lines that somebody else wrote, behind a rule."""
        for part in lines(text):
            margin = line(" " * (self._width + 2), ("│ ", "dim"))
            self._row(margin, line(part), hanging=line(margin, "  "))

    def check(self, passed: bool, claim: str) -> None:
        self.checks.append({"claim": claim, "ok": passed})
        mark, style = ("✓", "green") if passed else ("✗", "bold red")
        self._row(line((mark, style), " "), line((claim if passed else f"FAILED: {claim}", style)))

    def table(self, rows: Iterator[Line]) -> None:
        for row in rows:
            self._console.print(line("   ", row), soft_wrap=True)

    def close(self, *parts: Part) -> None:
        self._console.print()
        self._console.print(line(*parts))

    @contextmanager
    def waiting(self, what: str) -> Iterator[None]:
        """Spin, on a terminal, until the block ends."""
        if not self._console.is_terminal:
            yield
            return
        with self._console.status(line((what, "dim")), refresh_per_second=8):
            yield

    def _row(self, label: Line, text: Line, hanging: Line | None = None) -> None:
        """A long line wraps beside its label."""
        self._pause(_LINE_PAUSE_SECONDS)
        hanging = hanging or line(" " * len(label.plain))
        console = self._console
        room = console.width - len(hanging.plain) - 3 if console.is_terminal else 10_000
        for piece in text.__rich__().wrap(console, max(room, 20)):
            piece.rstrip()
            console.print(line("   ", label).__rich__() + piece, soft_wrap=True)
            label = hanging

    def _pause(self, seconds: float) -> None:
        if time.monotonic() < self._paced_until:
            time.sleep(seconds)


def elapsed(seconds: float) -> str:
    return f"{max(seconds * 1000, 1):.0f} ms" if seconds < 1 else f"{seconds:.1f} s"
