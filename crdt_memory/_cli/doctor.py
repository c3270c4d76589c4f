"""`doctor`: is this installation, and this replica, fit for use?"""

import os
import platform
import shutil
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

import apsw
from cyclopts import App

from crdt_memory import CrdtMemoryError, Denied, Member, Memory, __version__
from crdt_memory._internal.replicas import (
    KEY_FILE,
    SQLITE_REMEDY,
    check_member,
    holds_replica,
    sqlite_fault,
)
from crdt_memory._internal.reports import Report
from crdt_memory._internal.upgrading import split_users

from . import compatibility, output
from .audit import GAPS_ADVICE, needs_repair
from .commands import UPKEEP, add
from .options import COMMON, Common
from .output import count, line

Verdict = Literal["ok", "note", "warning", "problem"]

_MARKS = {
    "ok": ("✓", "green"),
    "note": ("·", "dim"),
    "warning": ("!", "yellow"),
    "problem": ("✗", "bold red"),
}
_EXTRAS = {
    "embed": ("huggingface_hub", "numpy", "onnxruntime", "tokenizers"),
    "mcp": ("mcp", "uvicorn"),
    "web": ("fastapi", "uvicorn"),
    "nats": ("nats",),
    "langgraph": ("langgraph",),
}
_NAMESAKES_MIN = 3
_USERS_NAMED_MAX = 50
_FREE_BYTES_MIN = 100_000_000
_NETWORK_FILE_SYSTEMS = ("nfs", "cifs", "smb", "fuse.sshfs")


@dataclass(frozen=True, slots=True)
class Finding:
    check: str
    verdict: Verdict
    detail: str
    fix: str | None = None


@dataclass(frozen=True, slots=True)
class Diagnosis(Report):
    findings: tuple[Finding, ...]

    @property
    def ok(self) -> bool:
        return all(finding.verdict != "problem" for finding in self.findings)


def register(app: App) -> None:
    add(app, UPKEEP, doctor)


def doctor(*, common: Common = COMMON) -> None:
    """Check the installation and the replica, and say how to mend what is wrong.

    It contacts nobody. It exits with 1 if it finds a problem; a warning is not one.

    Examples:
        crdt-memory doctor
    """
    diagnosis = Diagnosis((*_installation(), *_replica(common.expanded_path)))
    common.show(diagnosis, [_describe(finding) for finding in diagnosis.findings])


def _describe(finding: Finding) -> Iterator[output.Printable]:
    yield line(_MARKS[finding.verdict], (f" {finding.check:<9}", "bold"), finding.detail)
    if finding.fix:
        yield line(" " * 11, (finding.fix, "cyan"))


def _judge(check: str, fine: bool, detail: str, verdict: Verdict, fix: str) -> Finding:
    return Finding(check, "ok", detail) if fine else Finding(check, verdict, detail, fix)


def _installation() -> Iterator[Finding]:
    import ssl

    python = f"{platform.python_implementation()} {platform.python_version()}"
    yield Finding("version", "ok", f"crdt-memory {__version__} on {python}")
    fault, remedy = sqlite_fault(), f"To mend it, {SQLITE_REMEDY}"
    yield _judge("sqlite", not fault, fault or apsw.sqlite_lib_version(), "problem", remedy)
    yield _judge("tls", ssl.HAS_TLSv1_3, ssl.OPENSSL_VERSION, "problem", "Sync needs TLS 1.3.")
    present = [extra for extra, modules in _EXTRAS.items() if all(map(find_spec, modules))]
    absent = ",".join(extra for extra in _EXTRAS if extra not in present)
    how = f"For the others: pip install 'crdt-memory[{absent}]'"
    yield _judge("extras", not absent, ", ".join(present) or "none", "note", how)


def _replica(path: Path) -> Iterator[Finding]:
    if not holds_replica(path):
        how = "Make one with `crdt-memory init` or `crdt-memory join`."
        yield Finding("replica", "note", f"none in {path}", how)
        return
    yield _judge("replica", os.access(path, os.W_OK), str(path), "problem", "Make it writable.")
    yield from _storage(path)
    try:
        with Memory.open(path, create=False) as memory:
            yield from _log(memory)
            yield from _fleet(memory)
            yield from _tenants(memory)
            yield from _peers(memory)
    except CrdtMemoryError as error:
        cause, _, hint = str(error).partition("\nhint: ")
        yield Finding("store", "problem", cause, hint or None)


def _storage(path: Path) -> Iterator[Finding]:
    key = path / KEY_FILE
    if os.name == "posix" and key.exists() and key.stat().st_mode & 0o077:
        advice = "It is private again now. If it may have been copied, revoke this agent."
        yield Finding("key", "warning", f"others could read {KEY_FILE}", advice)
    free = shutil.disk_usage(path).free
    room = f"{output.size(free)} free"
    yield _judge("disk", free >= _FREE_BYTES_MIN, room, "warning", "Writes fail once it is full.")
    if (kind := _file_system(path)).startswith(_NETWORK_FILE_SYSTEMS):
        advice = "SQLite's locks need a local disk. Give each machine a replica, and sync them."
        yield Finding("disk", "warning", f"the replica is on {kind}", advice)


def _file_system(path: Path) -> str:
    """The type of the file system that holds a path. Only Linux says."""
    try:
        mounts = [entry.split() for entry in Path("/proc/mounts").read_text().splitlines()]
    except (OSError, UnicodeDecodeError):
        return ""
    holding = [
        (point, kind) for _, point, kind, *_ in mounts if path.resolve().is_relative_to(point)
    ]
    return max(holding, key=lambda mount: len(mount[0]), default=("", ""))[1]


def _log(memory: Memory) -> Iterator[Finding]:
    with output.progress("Verifying") as progress:
        report = memory.verify(progress=progress)
    alarms = [problem for problem in report.problems if problem.reason == "unreadable"]
    damage = [problem for problem in report.problems if problem not in alarms]
    faults = [*map(str, damage), *(f"op {op[:12]} has no body" for op in report.gaps)]
    if faults:
        mend = GAPS_ADVICE if report.gaps else None
        if any(map(needs_repair, damage)):
            mend = "Run `crdt-memory repair PEER`."
        yield Finding("log", "problem", f"{count(len(faults), 'fault')}; first, {faults[0]}", mend)
    else:
        yield Finding("log", "ok", f"{count(report.entries, 'entry', 'entries')} verified")
    for alarm in alarms:
        advice = "If this is the latest release, roll that admin back with `revoke --after`."
        yield Finding("control", "problem", alarm.detail, advice)
    if report.unreadable:
        detail = f"{count(report.unreadable, 'op')} cannot be read by this release"
        yield Finding("ops", "warning", detail, "Upgrade crdt-memory. `members` shows whose.")
    for fork in report.forks:
        advice = "Its directory was copied or restored, or its key stolen. If stolen, revoke it."
        yield Finding("fork", "warning", fork, advice)


def _fleet(memory: Memory) -> Iterator[Finding]:
    members = memory.fleet.members()
    current = [member for member in members if not member.revoked]
    me = next((member for member in current if member.key == memory.key), None)
    if me is None:
        advice = "Ask an admin for an invite, and join in a new directory."
        yield Finding("fleet", "problem", f"{memory.name} is revoked or was never admitted", advice)
    else:
        yield _membership(memory, f"{me.name} ({me.role}), of {count(len(current), 'member')}")
    yield _versions(current, memory.fleet.level)
    yield from _namesakes(members)


def _membership(memory: Memory, detail: str) -> Finding:
    try:
        check_member(memory)
    except Denied as error:
        cause, _, hint = str(error).partition("\nhint: ")
        return Finding("fleet", "problem", cause, hint)
    return Finding("fleet", "ok", detail)


def _versions(current: list[Member], level: int) -> Finding:
    detail = f"level {level}: {compatibility.versions(current)}"
    if level == 1:
        how = "Once all run 0.2, `crdt-memory upgrade` on an admin turns on the newer features."
        return Finding("members", "note", detail, how)
    fine = all(member.version != "0.1" for member in current)
    return _judge("members", fine, detail, "warning", "0.1 is refused. Upgrade crdt-memory there.")


def _namesakes(members: list[Member]) -> Iterator[Finding]:
    """Keys that have gone count too, since their words still do."""
    for name, keys in Counter(one.name for one in members if one.voice is None).items():
        if keys >= _NAMESAKES_MIN:
            detail = f"{keys:,} keys are called {name} and have no voice, so each is a witness"
            advice = "If they are one program, grant its next keys with one --voice."
            yield Finding("voice", "warning", detail, advice)


def _tenants(memory: Memory) -> Iterator[Finding]:
    if users := split_users(memory):
        detail = (
            f"records both in a tenant and in none, which 0.1 read together, for "
            f"{count(len(users), 'user')}: {', '.join(users[:_USERS_NAMED_MAX])}"
        )
        advice = "`export --user`, `import --tenant --user`, then erase the originals by their ids."
        yield Finding("tenants", "warning", detail, advice)


def _peers(memory: Memory) -> Iterator[Finding]:
    peers = memory.drift()
    if not peers:
        how = "This is the only copy that it knows of. `crdt-memory serve` or `sync` finds others."
        yield Finding("peers", "note", "it has met none", how)
        return
    connected = sum(peer.connected for peer in peers)
    yield Finding("peers", "ok", f"{len(peers):,} known, {connected:,} connected")
    for peer in peers:
        if peer.clock_skew:
            detail = f"{peer.name}'s clock is {compatibility.skew(peer.clock_skew)}"
            advice = (
                "Set its clock, or this machine's if all are off alike: expiry depends on both."
            )
            yield Finding("clock", "warning", detail, advice)
        if peer.error:
            where = "`crdt-memory drift` shows how far apart you are."
            yield Finding("peer", "warning", f"{peer.name}: {peer.error.detail}", where)
