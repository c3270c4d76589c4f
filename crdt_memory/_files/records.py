"""What importing, reconciling and exporting report."""

from dataclasses import dataclass

from crdt_memory._store.records import Report


@dataclass(frozen=True, slots=True)
class Problem:
    """A line that was not imported, and why. Lines count from 1; 0 stands for a whole file."""

    line: int
    reason: str
    file: str | None = None  # In a folder.

    def __str__(self) -> str:
        place = filter(None, [self.file, self.line and f"line {self.line}"])
        return f"{', '.join(map(str, place))}: {self.reason}"


def reason_of(error: str) -> str:
    """An error's message and hint as a problem's reason."""
    reason = error.replace(".\nhint:", ";").removesuffix(".")
    return reason[:1].lower() + reason[1:]


@dataclass(frozen=True, slots=True, kw_only=True)
class ImportReport(Report):
    """The outcome of `import_file`. It is true when nothing in the file was refused."""

    path: str
    format: str
    added: int  # Claims and notes written, but for those in `revised`.
    revised: int  # Written in place of what their origin had said before this import.
    retracted: int  # What the source no longer says.
    unchanged: int  # Held already.
    refused: int
    problems: tuple[Problem, ...]  # One for each refusal, up to 10,000.
    warnings: tuple[str, ...]  # What was assumed or passed over.

    @property
    def ok(self) -> bool:
        return not self.refused


@dataclass(frozen=True, slots=True, kw_only=True)
class ReconcileReport(Report):
    """What it took to make an origin's claims match a snapshot."""

    added: int
    revised: int
    retracted: int
    unchanged: int
    warnings: tuple[str, ...]

    @property
    def ok(self) -> bool:
        """Always true: a snapshot with a fault raises instead, and changes nothing."""
        return True


@dataclass(frozen=True, slots=True, kw_only=True)
class ExportReport(Report):
    """What `export` wrote."""

    path: str
    format: str
    count: int  # Claims and notes; for a graph, subjects.
    warnings: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        """Always true: a failed export raises instead, and leaves any older file as it was."""
        return True
