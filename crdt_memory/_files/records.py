"""What importing, reconciling and exporting report."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Problem:
    """A line that was not imported, and why. Lines count from 1."""

    line: int
    reason: str

    def __str__(self) -> str:
        return f"line {self.line}: {self.reason}"


@dataclass(frozen=True, slots=True, kw_only=True)
class ImportReport:
    """The outcome of `import_file`. It is true when no line was refused."""

    path: str
    format: str
    added: int
    """Claims and notes written."""
    unchanged: int
    """Claims and notes that the replica already held."""
    refused: int
    """Lines left out. `problems` names them, up to 10,000."""
    problems: tuple[Problem, ...]
    warnings: tuple[str, ...]
    """What was assumed or passed over, such as a guessed encoding or an unknown column."""

    @property
    def ok(self) -> bool:
        return not self.refused

    def __bool__(self) -> bool:
        return self.ok


@dataclass(frozen=True, slots=True, kw_only=True)
class ReconcileReport:
    """What it took to make the origins' claims match a snapshot."""

    origins: tuple[str, ...]
    added: int
    revised: int
    retracted: int
    unchanged: int
    warnings: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        """Always true: a snapshot with a fault raises instead, and changes nothing."""
        return True

    def __bool__(self) -> bool:
        return self.ok


@dataclass(frozen=True, slots=True, kw_only=True)
class ExportReport:
    """What `export` wrote. `count` is claims and notes, or a graph's edges."""

    path: str
    format: str
    count: int

    @property
    def ok(self) -> bool:
        """Always true: a failed export raises instead, and leaves any older file as it was."""
        return True

    def __bool__(self) -> bool:
        return self.ok
