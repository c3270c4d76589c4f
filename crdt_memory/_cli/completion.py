"""The command that teaches a shell to complete the others."""

from typing import Literal

from cyclopts import App

from crdt_memory import Invalid

from . import output
from .commands import START, add
from .options import COMMON, Common

# In the order of cyclopts' own, since `typing` hands out whichever of the two came first.
Shell = Literal["zsh", "bash", "fish", "powershell"]


def register(app: App) -> None:
    def completion(
        shell: Shell | None = None,
        /,
        *,
        install: bool = False,
        common: Common = COMMON,
    ) -> None:
        """Print or install the script that completes commands in your shell.

        Args:
            shell: Else the one that is running.
            install: Save the script, and load it from the shell's start-up file.

        Examples:
            crdt-memory completion --install
            crdt-memory completion bash > crdt-memory.bash
        """
        _complete(app, shell, install, common)

    add(app, START, completion)


def _complete(app: App, shell: Shell | None, install: bool, common: Common) -> None:
    from cyclopts.completion import ShellDetectionError

    try:
        if install:
            path = app.install_completion(shell=shell)
            common.show({"path": path}, f"Wrote {path}. It works in a new shell.")
            return
        script = app.generate_completion(shell=shell)
    except ShellDetectionError:
        raise Invalid(
            "Cannot tell which shell this is.\nhint: name it: bash, zsh, fish or powershell."
        ) from None
    if common.json:
        output.print_json({"script": script})
    else:
        print(script)
