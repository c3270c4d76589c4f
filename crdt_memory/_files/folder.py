"""Importing a folder, and following it.

Each record has in its metadata the `file` that it came from, and the origin of its `folder`.
Each file also has a claim of its digest. So the log alone says what a folder held, and any replica
can take over following it; a claim that rests on a digest goes stale when the file changes.

To spare reading, a replica keeps a stamp of each file that it has imported whole: its size and
times, and all else that its rows depend on. A file with no such stamp is read, and gives no write
if it is the same.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from hashlib import sha256

from crdt_memory._beliefs.lens import Lens
from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._conversation.ingest import extract
from crdt_memory._conversation.steps import Extractor, check_extractor, run
from crdt_memory._errors import Invalid
from crdt_memory._model.in_force import in_force
from crdt_memory._model.op import Op, voice_of
from crdt_memory._model.replacement.slots import SlotName
from crdt_memory._model.source import tag
from crdt_memory._store import arguments
from crdt_memory._store.queries import files as queries
from crdt_memory._store.records import Progress
from crdt_memory._store.schema import Link

from .folder_files import DIGEST, Folder
from .identity import file_of
from .loading import Load
from .records import ImportReport, Problem, reason_of
from .rows import ClaimRow, NoteRow, Row
from .staging import open_stage
from .stored import is_held, unjudged_pages

_WARNINGS_MAX = 30
_HOLDS_SECRET = (
    "A key or token in it was stored as it is. `guard alerts` lists what to erase, and importing"
    " with secrets set to mask keeps it out."
)


class FolderImport:
    """One round."""

    def __init__(
        self, viewpoint: Viewpoint, folder: Folder, *, reconcile: bool, extractor: Extractor | None
    ) -> None:
        if viewpoint.batch is not None:
            raise Invalid("A folder is a batch of its own.\nhint: import it outside `batch()`.")
        if extractor is not None:
            check_extractor(extractor)
        if not folder.files:
            cause = f": {folder.unreadable[0].reason}" if folder.unreadable else ""
            raise Invalid(
                f"{folder.path} has no files to import{cause}. Nothing was changed.\n"
                "hint: check that it is mounted, and that its files are not all hidden or ignored."
            )
        self._viewpoint, self._folder = replace(viewpoint, exposed=False), folder
        self._reconcile, self._extractor = reconcile, extractor
        self._origin = arguments.origin_name(viewpoint.default_origin or f"source:{folder.name}")
        # Users or tenants who import one folder under one origin each have their own copy.
        self._label = f"{self._origin} {viewpoint.scope.hex()}".rstrip()
        self._root = sha256(bytes(folder.root)).digest()[:16]

    def run(self, progress: Progress | None) -> ImportReport:
        folder, db = self._folder, self._viewpoint.replica.db
        held = self._digests()
        with db.read():
            stamps = queries.file_stamps(db, self._root)
        if held and not any(op.id in stamps for ops in held.values() for op in ops):
            self._check_it_is_the_same_folder(held)
        changed = {file for file in folder.files if not self._is_current(file, held, stamps)}
        gone = held.keys() - folder.files.keys() if self._reconcile else set()
        if gone and folder.unreadable:
            folder.warn("Missing files were not retracted, as part of the folder cannot be read.")
            gone = set()
        with open_stage() as stage:
            load = Load(self._viewpoint, stage, folder.warn, progress)
            load.stage(folder.unreadable, reconciling=False)
            if changed or gone:
                changed = self._follow(load, changed, gone)
        return replace(
            load.report(str(folder.path), "folder", list(folder.warnings())[:_WARNINGS_MAX]),
            unchanged=load.unchanged + len(folder.files) - len(changed),
        )

    def _follow(self, load: Load, changed: set[str], gone: set[str]) -> set[str]:
        """Returns the files that it read."""
        before = [op for page in self._pages(changed | gone) for op in page]
        if overridden := (self._overridden_by(before) & self._folder.files.keys()) - changed:
            before += [op for page in self._pages(overridden) for op in page]
            changed = changed | overridden
        filled = {file_of(op.metadata) for op in before if op.predicate != DIGEST}
        load.stage(self._rows(changed, filled), reconciling=False)
        with self._viewpoint.replica.db.write():
            load.write(reconciling=self._reconcile, notes_among=before)
            # A record that could not be read must not pass for one that is gone.
            whole = (changed - load.failed_files | gone) & {file_of(op.metadata) for op in before}
            while load.retract_unless_kept(self._pages(whole)):
                pass
        if self._extractor:
            self._extract_from(changed, load, self._extractor)
        self._save_stamps(load)
        return changed

    def _rows(self, files: set[str], filled: set[str | None]) -> Iterator[Row | Problem]:
        keeps, masking = self._viewpoint.secrets == "keep", replace(self._viewpoint, secrets="mask")
        for file in sorted(files):
            for row in self._folder.rows(file, had_records=file in filled):
                if isinstance(row, Problem):
                    yield replace(row, file=file)
                    continue
                if keeps and isinstance(row, NoteRow) and masking.screened({"text": row.text}):
                    self._folder.warn(_HOLDS_SECRET, file)
                metadata = {**(row.metadata or {}), "file": file, "folder": self._label}
                origin = row.origin or (None if row.user or row.tenant else self._origin)
                yield replace(row, metadata=metadata, origin=origin)

    # What the replica holds

    def _digests(self) -> dict[str, list[Op]]:
        """By file. A file has several if two replicas imported it at once."""
        viewpoint, held = self._viewpoint, defaultdict(list)
        # To reconcile an origin that the caller has named is to speak for all its files.
        prefix = "" if viewpoint.origin and self._reconcile else f"{self._folder.name}/"
        query = partial(queries.unjudged_of_predicate, scope=viewpoint.scope, predicate=DIGEST)
        for page in unjudged_pages(viewpoint, query):
            with viewpoint.read() as lens:
                for op in page:
                    is_ours = op.origin == self._origin and self._file(op) == op.subject
                    if is_ours and op.subject.startswith(prefix) and is_held(lens, op):
                        held[op.subject].append(op)
        return dict(held)

    def _pages(self, files: Collection[str | None]) -> Iterator[list[Op]]:
        """The records of some files, with some that are no longer in force."""
        viewpoint = self._viewpoint
        texts = [file for file in files if file] if len(files) <= 20 else [self._origin]
        query = partial(queries.unjudged_holding, texts=texts)
        for page in unjudged_pages(viewpoint, query) if files else ():
            yield [
                op for op in page if self._file(op) in files and viewpoint.scope in (b"", op.scope)
            ]

    def _file(self, op: Op) -> str | None:
        return file_of(op.metadata) if (op.metadata or {}).get("folder") == self._label else None

    def _overridden_by(self, ops: list[Op]) -> set[str]:
        """Other files that made a claim which one of these replaced. It may have to come back."""
        replica, files = self._viewpoint.replica, set()
        compacted: set[SlotName] = set()
        with replica.db.read():
            for op in ops:
                if op.replaced and op.predicate != DIGEST:
                    lens = Lens(replica, op.space, op.scope)
                    if name := lens.slots.name_of(op):
                        voice = tag(voice_of(replica.fleet, op))
                        history = lens.slots.read_history(name, voice, None)
                        files |= {file for old in history.ops if (file := self._file(old))}
                        if op.subject and not history.status.keys() >= set(op.replaced):
                            compacted.add(name)
        return files | self._files_with(compacted) if compacted else files

    def _files_with(self, names: set[SlotName]) -> set[str]:
        """Once a checkpoint has dropped what was replaced, only the files say who else made it."""
        with self._viewpoint.read() as lens:
            name_of = lens.slots.name
        return {
            file
            for file in self._folder.files
            for row in self._folder.rows(file, had_records=False)
            if isinstance(row, ClaimRow) and name_of(row.subject, row.predicate) in names
        }

    def _check_it_is_the_same_folder(self, held: dict[str, list[Op]]) -> None:
        """Two folders named `docs` have one origin by default, and each would undo the other."""
        folder, same = self._folder, 0
        if self._viewpoint.origin:
            return
        for file in held.keys() & folder.files.keys():
            with suppress(OSError):
                same += folder.digest(file) == held[file][0].value
        if same * 2 < len(held):
            raise Invalid(
                f"{self._origin} holds a folder {folder.name!r} whose files are mostly not those "
                f"of {folder.path}. Nothing was changed.\nhint: if it is the same folder, give "
                f"--origin {self._origin}; if it is another, give it another name or origin."
            )

    # Stamps

    def _is_current(self, file: str, held: dict[str, list[Op]], stamps: queries.Stamps) -> bool:
        if len(digests := held.get(file, [])) != 1 or digests[0].id not in stamps:
            return False
        stamp, extracted = stamps[digests[0].id]
        return (
            stamp is not None
            and self._folder.is_unchanged(file, stamp)
            and (extracted or not self._extractor)
        )

    def _save_stamps(self, load: Load) -> None:
        """A file with a problem gets none, so each round names it until it is mended."""
        stamps = {
            op_id: (
                None if file in load.failed_files else self._folder.stamp(file),
                bool(self._extractor),
            )
            for file, op_id in load.digests.items()
        }
        db = self._viewpoint.replica.db
        with db.write():
            queries.save_file_stamps(db, self._root, stamps)

    def _extract_from(self, files: set[str], load: Load, extractor: Extractor) -> None:
        """Ask about each note on which no inferred claim rests yet."""
        viewpoint = self._viewpoint
        for page in self._pages(files):
            for note in (op for op in page if op.kind == "note"):
                owner = replace(viewpoint, user=note.user, tenant=note.tenant, origin=None)
                with owner.read() as lens:
                    resting = lens.unjudged.linked(note.id, Link.RESTS_ON, note.space)
                    if not in_force(lens, note) or any("inferred" in op.markers for op in resting):
                        continue
                    claim = lens.claim(note)
                report = run(extract(owner, claim, extractor), extractor)
                load.added += len(report.claims)
                for problem in report.problems:
                    if report.claims:
                        self._folder.warn(problem, self._file(note))
                    else:
                        load.refuse(Problem(0, reason_of(problem), self._file(note)))
