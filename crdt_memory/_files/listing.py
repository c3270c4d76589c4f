"""The files of a folder: not hidden, not ignored by git, and not reached through a link."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from pathspec import GitIgnoreSpec

from crdt_memory._store.directory import holds_replica

from .records import Problem

_EXCLUDE = ".git/info/exclude"


class _IgnoreFile(NamedTuple):
    """pathspec takes a path that ends in `/` for one inside that folder, so we give it none."""

    folder: str
    for_files: GitIgnoreSpec
    for_folders: GitIgnoreSpec


_Ignores = list[_IgnoreFile]  # Outermost first.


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
            ignores = [*above, *_ignores(folder, _EXCLUDE), *_ignores(folder, ".gitignore")]
            with os.scandir(folder) as found:
                entries = [entry for entry in found if not entry.name.startswith(".")]
            for entry in entries:
                is_folder = entry.is_dir(follow_symlinks=False)
                if _is_ignored(entry.path, is_folder, ignores):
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
            ignores[:0] = [*_ignores(folder, _EXCLUDE), *_ignores(folder, ".gitignore")]
        if (folder / ".git").exists():
            return [each for each in ignores if not _is_ignored(str(root), True, [each])]
    return []


def _ignores(folder: Path, name: str) -> _Ignores:
    if not (folder / name).is_file():
        return []
    lines = (folder / name).read_text("utf-8-sig", "surrogateescape").splitlines()
    for_files = [line for line in lines if not line.rstrip().endswith("/")]
    for_folders = [re.sub(r"/\s*$", "", line) for line in lines]
    return [_IgnoreFile(os.path.join(folder, ""), _spec(for_files), _spec(for_folders))]


def _spec(lines: list[str]) -> GitIgnoreSpec:
    patterns: list[Any] = []
    for line in lines:
        with suppress(ValueError, re.error):  # In git, a malformed pattern matches nothing.
            patterns += GitIgnoreSpec.from_lines([line]).patterns
    return GitIgnoreSpec(patterns)


def _is_ignored(path: str, is_folder: bool, ignores: _Ignores) -> bool:
    for folder, for_files, for_folders in reversed(ignores):
        spec = for_folders if is_folder else for_files
        if (verdict := spec.check_file(path.removeprefix(folder)).include) is not None:
            return verdict
    return False
