"""The recovery file's passphrase. It is never an argument, which other users could see."""

import os
from getpass import getpass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from crdt_memory import Invalid

from .options import OrDash, attended, read_text

VARIABLE = "CRDT_MEMORY_PASSPHRASE"

PassphraseFile = Annotated[
    OrDash | None,
    Parameter(
        metavar="PATH",
        help=f"A file whose first line is the passphrase. Else ${VARIABLE}, else a prompt.",
    ),
]


def recovery_path(text: str) -> Path:
    return Path(os.path.abspath(os.path.expanduser(text)))


def read_passphrase(source: str | None, *, new: bool) -> str:
    """A `new` one is asked for twice."""
    if source is not None:
        if first_line := read_text(source).partition("\n")[0].strip():
            return first_line
        raise Invalid(f"The first line of {source} is empty.\nhint: put the passphrase there.")
    if given := os.environ.get(VARIABLE):
        return given
    if not attended():
        raise Invalid(
            "The recovery file needs a passphrase, and there is no terminal to ask at.\n"
            f"hint: pass --passphrase-file, or set {VARIABLE}."
        )
    try:
        typed = getpass("Passphrase: ")
        again = getpass("The same again: ") if new else typed
    except (EOFError, UnicodeDecodeError):
        raise Invalid("No passphrase was read.\nhint: type it, then press Enter.") from None
    if typed != again:
        raise Invalid("The two passphrases differ. Nothing was changed.\nhint: try again.")
    return typed
