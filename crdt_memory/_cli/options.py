"""The options that commands share, and reading values typed on a command line."""

import base64
import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter

from crdt_memory import Invalid, Memory, View
from crdt_memory._internal.replicas import holds_replica
from crdt_memory._internal.reports import Report

from . import output
from .output import Failed, Printable

DIR_VARIABLE = "CRDT_MEMORY_DIR"

_COMMON = Group("Common options", sort_key=1)


@Parameter(name="*", group=_COMMON)
@dataclass(frozen=True, kw_only=True)
class Common:
    """What every command takes."""

    dir: Annotated[
        str | None,
        Parameter(
            metavar="PATH",
            help=f"The replica's directory. Else ${DIR_VARIABLE}, else your data folder.",
        ),
    ] = None
    json: Annotated[bool, Parameter(help="Print JSON.")] = False

    @property
    def path(self) -> str:
        """The replica's directory, which never depends on the working directory unless asked."""
        if self.dir is not None:
            return self.dir
        return os.environ.get(DIR_VARIABLE) or str(_data_folder())

    @property
    def expanded_path(self) -> Path:
        return Path(os.path.abspath(os.path.expanduser(self.path)))

    @contextmanager
    def memory(self, *, create: bool = False, **options: Any) -> Iterator[Memory]:
        """Open the replica. Only a command that adds something should `create` one."""
        existed = holds_replica(self.expanded_path)
        with Memory.open(self.path, create=create, **options) as memory:
            if not existed:
                output.note(f"Made a new replica, in a fleet of its own: {memory.path}")
            elif self.dir is None and not os.environ.get(DIR_VARIABLE):
                output.note(f"Replica: {memory.path}")
            yield memory

    def show(self, result: object, human: Printable) -> None:
        """Print the result as JSON or in words. A report that is not ok ends the command."""
        if self.json:
            output.print_json(result)
        else:
            output.say(human)
        if isinstance(result, Report) and not result.ok:
            raise Failed


@Parameter(name="*", group=_COMMON)
@dataclass(frozen=True, kw_only=True)
class Scope(Common):
    """What every command on a view takes."""

    space: Annotated[str, Parameter(metavar="NAME", help="The space to use.")] = "shared"
    user: Annotated[
        str | None,
        Parameter(metavar="NAME", help="Act for this user, who alone sees what is written."),
    ] = None
    tenant: Annotated[
        str | None,
        Parameter(metavar="NAME", help="Act in this organisation: for its --user, or for all."),
    ] = None

    @contextmanager
    def view(self, *, create: bool = False, **options: Any) -> Iterator[View]:
        with self.memory(create=create, **options) as memory:
            yield self.view_of(memory)

    def view_of(self, memory: Memory, **options: Any) -> View:
        """The view of a replica that is open already."""
        if self.user is not None:
            options["user"] = self.user
        return memory.view(space=self.space, tenant=self.tenant, **options)


@Parameter(name="*", group=_COMMON)
@dataclass(frozen=True, kw_only=True)
class Reading(Scope):
    """What every command that only reads a view takes."""

    as_of: Annotated[
        str | None,
        Parameter(
            metavar="TIME|FILE",
            help="Read what this replica held at a time, or at a version from `version`.",
        ),
    ] = None

    @contextmanager
    def memory(self, *, create: bool = False, **options: Any) -> Iterator[Memory]:
        with ExitStack() as stack:
            memory = stack.enter_context(super().memory(create=create, **options))
            if self.as_of is not None:
                point = _time_or_version(self.as_of)
                with output.progress("Reading the past") as progress:
                    memory = stack.enter_context(memory.as_of(point, progress=progress))
            yield memory


def _time_or_version(text: str) -> datetime | bytes:
    with suppress(ValueError):
        return datetime.fromisoformat(text.strip())
    if not os.path.exists(os.path.expanduser(text)):
        raise Invalid(
            f"--as-of takes a time or a file, and {text!r:.60} is neither.\n"
            "hint: give 2026-03-01T09:30:00Z, or a file that `crdt-memory version` wrote."
        )
    return read_version(text)


COMMON = Common()
SCOPE = Scope()
READING = Reading()


def _no_option(_: object, value: str | None) -> None:
    if value and value.startswith("-") and value != "-":
        raise ValueError("It is no option here. If it is a file, put ./ before its name.")


def _no_flag(_: object, value: str) -> None:
    if re.fullmatch(r"--[a-z][\w-]*(=\S*)?", value):
        raise ValueError("It is no option here. If it is the text, send it to standard input.")


# Without these, the parser takes a lone dash for an option.
TextOrDash = Annotated[str, Parameter(allow_leading_hyphen=True, validator=_no_flag)]
OrDash = Annotated[str, Parameter(allow_leading_hyphen=True, validator=_no_option)]

Embedder = Annotated[
    str | None,
    Parameter(
        env_var="CRDT_MEMORY_EMBEDDER",
        help="Also search by meaning: local, or local:FOLDER. It needs the embed extra.",
    ),
]
Limit = Annotated[int, Parameter(name=("-k", "--limit"))]


def typed_value(text: str) -> Any:
    """JSON where that loses nothing: 40 is a number, while 007 and 1.10 stay text."""
    try:
        value = json.loads(text)
        written = json.dumps(value, allow_nan=False)
    except (ValueError, RecursionError):
        return text
    if isinstance(value, list | dict):
        return value
    if isinstance(value, str) or (isinstance(value, int) and abs(value) >= 2**53):
        return text
    return value if written == text else text


def pairs(what: str, items: list[str] | None) -> dict[str, Any]:
    """Repeated KEY=VALUE options as a dict."""
    found = {}
    for item in items or ():
        key, sign, value = item.partition("=")
        if not key or not sign:
            raise Invalid(f"{what} takes KEY=VALUE, not {item!r:.60}.\nhint: such as ticket=4211.")
        found[key] = typed_value(value)
    return found


def read_bytes(path: str) -> bytes:
    """A file's content, or standard input's if the path is a dash."""
    return sys.stdin.buffer.read() if path == "-" else Path(os.path.expanduser(path)).read_bytes()


def read_version(path: str) -> bytes:
    """A version as the command prints it, or as the library's own bytes."""
    raw = read_bytes(path)
    try:
        return base64.b64decode("".join(_decoded(raw).split()), validate=True)
    except ValueError:
        return raw


def read_text(path: str) -> str:
    try:
        return _decoded(read_bytes(path))
    except UnicodeDecodeError as error:
        raise Invalid(
            f"{'The text' if path == '-' else path} is not {error.encoding.upper()}, at byte "
            f"{error.start + 1:,}.\nhint: save it as UTF-8, or convert it with iconv."
        ) from None


def _decoded(raw: bytes) -> str:
    """UTF-8, or the UTF-16 that PowerShell's `>` writes."""
    return raw.decode(json.detect_encoding(raw))


def text_or_input(text: str) -> str:
    """The text itself, or standard input's if it is a dash."""
    return read_text(text) if text == "-" else text


def confirm(question: str) -> None:
    """Ask the person at the terminal, and end the command unless the answer is yes."""
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        output.note("Nothing was changed.")
        raise Failed


def attended() -> bool:
    """Whether there is a person to ask."""
    return sys.stdin.isatty() and sys.stderr.isatty()


def _data_folder() -> Path:
    from platformdirs import user_data_path

    return user_data_path("crdt-memory", appauthor=False)
