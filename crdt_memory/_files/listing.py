"""The files of a folder: not hidden, not ignored by git, and not reached through a link."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from pathspec import GitIgnoreSpec

from crdt_memory._store.directory import holds_replica

from .records import Problem

_Ignores = list[tuple[str, GitIgnoreSpec]]  # Outermost first, each after the folder it is of.


@dataclass(slots=True)
class Listing:
    """Paths are from the root, with `/` between their parts."""

    files: dict[str, os.stat_result] = field(default_factory=dict)
    links_out: list[str] = field(default_factory=list)
    unreadable: list[Problem] = field(default_factory=list)


def list_folder(root: Path) -> Listing:
    """`root` must be a real path. What cannot be listed is named, and spares the rest."""
    listing = Listing()
    waiting: list[tuple[Path, _Ignores | None]] = [(root, None)]
    while waiting:
        folder, ignores = waiting.pop()
        prefix = "" if folder == root else f"{folder.relative_to(root).as_posix()}/"
        try:
            if holds_replica(folder):
                continue
            # Without its .gitignore, we cannot tell which of a folder's files are private.
            above = _ignores_above(root) if ignores is None else ignores
            ignores = [*above, *_ignores(folder, ".gitignore")]
            with os.scandir(folder) as found:
                entries = [entry for entry in found if not entry.name.startswith(".")]
            for entry in entries:
                is_folder = entry.is_dir(follow_symlinks=False)
                if _is_ignored(entry.path + "/" * is_folder, ignores):
                    continue
                if is_folder:
                    waiting.append((Path(entry.path), ignores))
                elif entry.is_file(follow_symlinks=False):
                    listing.files[prefix + entry.name] = entry.stat()
                elif not Path(os.path.realpath(entry.path)).is_relative_to(root):
                    listing.links_out.append(prefix + entry.name)
        except OSError as error:
            reason = f"cannot read {Path(error.filename or folder).name}: {error.strerror}"
            listing.unreadable.append(Problem(0, reason, prefix))
    return listing


def _ignores_above(root: Path) -> _Ignores:
    """Those of the repository that holds the folder, unless they ignore the folder itself."""
    ignores: _Ignores = []
    for folder in (root, *root.parents):
        if folder != root:
            ignores[:0] = _ignores(folder, ".gitignore")
        if (folder / ".git").exists():
            ignores[:0] = _ignores(folder, ".git/info/exclude")
            return [each for each in ignores if not _is_ignored(f"{root}/", [each])]
    return []


def _ignores(folder: Path, name: str) -> _Ignores:
    if not (folder / name).is_file():
        return []
    lines = (folder / name).read_text("utf-8-sig", "surrogateescape").splitlines()
    return [(os.path.join(folder, ""), GitIgnoreSpec.from_lines(lines))]


def _is_ignored(path: str, ignores: _Ignores) -> bool:
    for folder, spec in reversed(ignores):
        within = path.removeprefix(folder)
        if within and (verdict := spec.check_file(within).include) is not None:
            return verdict
    return False
