"""Running a command line, and turning whatever stops it into a message and an exit status."""

import inspect
import io
import os
import sys
from itertools import takewhile

from cyclopts import App, CycloptsError, UnusedCliTokensError

from crdt_memory import CrdtMemoryError

from . import output
from .app import app_for

OK, FAILED, MISUSED, INTERRUPTED, PIPE_CLOSED = 0, 1, 2, 130, 141


def app_of(tokens: list[str]) -> App:
    start = _command_start(tokens)
    return app_for(tokens[start] if start < len(tokens) else "")


def run(app: App, tokens: list[str]) -> int:
    """Returns the exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        status = _run(app, tokens)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has all it wants. Python would complain as it flushed the pipe on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except KeyboardInterrupt:
        output.note("Interrupted.")
        return INTERRUPTED
    return status


def _run(app: App, tokens: list[str]) -> int:
    as_json = "--json" in takewhile("--".__ne__, tokens)
    tokens = _command_first(app, tokens)
    try:
        app(
            tokens,
            console=output.console() if _asks_for_help(app, tokens) else None,
            print_error=False,
            exit_on_error=False,
            result_action="return_value",
        )
    except output.Failed:
        return FAILED
    except CycloptsError as error:
        _complain("Usage", _misuse(app, tokens, error), as_json)
        return MISUSED
    except CrdtMemoryError as error:
        _complain(type(error).__name__, str(error), as_json)
        return FAILED
    except BrokenPipeError:
        raise
    except OSError as error:
        where = f": {error.filename}" if error.filename else ""
        hint = "\nhint: check the path and its permissions." if error.filename else ""
        _complain("OSError", f"{error.strerror or error}{where}.{hint}", as_json)
        return FAILED
    return OK


def _asks_for_help(app: App, tokens: list[str]) -> bool:
    _, apps, _ = app.parse_commands(tokens)
    flags = {*app.help_flags, *app.version_flags}
    return apps[-1].default_command is None or not flags.isdisjoint(tokens)


def _misuse(app: App, tokens: list[str], error: CycloptsError) -> str:
    names, apps, _ = app.parse_commands(tokens)
    see = f"see `{' '.join(['crdt-memory', *names])} --help`."
    command = apps[-1].default_command
    if not (isinstance(error, UnusedCliTokensError) and error.unused_tokens and command):
        return f"{str(error).partition(' Available commands:')[0]}\nhint: {see}"
    parameters = inspect.signature(command).parameters.values()
    options = [f"--{p.name.replace('_', '-')}" for p in parameters if p.default is None]
    advice = "put a text of several words in quotes"
    if all(p.kind is p.KEYWORD_ONLY for p in parameters):
        such_as = f", such as {', '.join(options[:4])}" if options else ""
        advice = f"it takes only options{such_as}. Put a value of several words in quotes"
    stray = " ".join(error.unused_tokens)
    return f"`{' '.join(names)}` did not expect {stray!r:.80}.\nhint: {advice}; {see}"


def _command_start(tokens: list[str]) -> int:
    """The common options may stand before the command's name too, as a shell alias puts them."""
    start = 0
    while start < len(tokens):
        option, sign, _ = tokens[start].partition("=")
        if option not in ("--dir", "--json", "--space", "--user", "--tenant"):
            break
        start += 1 if sign or option == "--json" else 2
    return start


def _command_first(app: App, tokens: list[str]) -> list[str]:
    start = _command_start(tokens)
    names, _, rest = app.parse_commands(tokens[start:])
    return [*names, *tokens[:start], *rest] if names else tokens[start:]


def _complain(kind: str, text: str, as_json: bool) -> None:
    message, _, hint = text.partition("\nhint: ")
    if as_json:
        output.print_json({"ok": False, "error": kind, "message": message, "hint": hint or None})
        return
    first, *further = output.lines(message)
    rest = ["  " + text for text in further]  # A line break in a path cannot forge a message.
    hints = [output.line(("hint: ", "cyan"), hint)] if hint else []
    output.say([output.line(("error: ", "bold red"), first), *rest, *hints], stderr=True)
