"""Commands for a first look: at the product, and at one's own replica."""

from typing import Any, Literal

from cyclopts import App

from crdt_memory import Invalid, Memory
from crdt_memory._store.directory import holds_replica

from . import output
from .commands import START, add
from .options import COMMON, Common


def register(app: App) -> None:
    add(app, START, init, status, completion)


def init(*, name: str | None = None, common: Common = COMMON) -> None:
    """Make a replica: a key, and a fleet of one.

    To become part of a fleet that exists, use `join` instead.

    Args:
        name: What the fleet calls this agent. Else the directory's name.

    Examples:
        crdt-memory init --dir fleet/intake
        crdt-memory init --name intake
    """
    existed = holds_replica(common.expanded_path)
    with Memory.open(common.path, name=name) as memory:
        facts = _status(memory)
    headline = "This replica was here already." if existed else "Made a replica and its fleet."
    common.show({**facts, "created": not existed}, [headline, _status_fields(facts)])


def status(*, common: Common = COMMON) -> None:
    """Show who this agent is, and where its replica lives.

    Examples:
        crdt-memory status
    """
    with common.memory() as memory:
        facts = _status(memory)
    common.show(facts, _status_fields(facts))


def completion(
    shell: Literal["bash", "zsh", "fish", "powershell"] | None = None,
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
    from cyclopts.completion import ShellDetectionError

    from .app import build_app

    try:
        if install:
            path = build_app().install_completion(shell=shell)
            common.show({"path": path}, f"Wrote {path}. It works in a new shell.")
            return
        script = build_app().generate_completion(shell=shell)
    except ShellDetectionError:
        raise Invalid(
            "Cannot tell which shell this is.\nhint: name it: bash, zsh, fish or powershell."
        ) from None
    if common.json:
        output.print_json({"script": script})
    else:
        print(script)


def _status(memory: Memory) -> dict[str, Any]:
    members = memory.fleet.members()
    me = next((member for member in members if member.key == memory.key), None)
    assert memory.path is not None
    return {
        "path": memory.path,
        "name": memory.name,
        "key": memory.key,
        "role": "not admitted" if me is None else "revoked" if me.revoked else me.role,
        "spaces": me.spaces if me else (),
        "fleet": memory.fleet.id,
        "members": sum(not member.revoked for member in members),
        "bytes": sum(file.stat().st_size for file in memory.path.glob("replica.db*")),
        "digest": memory.digest(),
    }


def _status_fields(facts: dict[str, Any]) -> output.Printable:
    role = " in ".join(filter(None, [facts["role"], ", ".join(facts["spaces"])]))
    return output.fields(
        [
            ("replica", f"{facts['path']} ({output.size(facts['bytes'])})"),
            ("agent", f"{facts['name']} ({role})"),
            ("key", facts["key"]),
            ("fleet", f"{facts['fleet'][:12]} ({output.count(facts['members'], 'member')})"),
            ("digest", facts["digest"]),
        ]
    )
