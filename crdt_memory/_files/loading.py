"""One import or reconciliation: stage every row, then write those that are news."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from crdt_memory._beliefs.batch import Batch
from crdt_memory._beliefs.bulk import ChunkWriter, append_by_grant
from crdt_memory._beliefs.bulk_rows import BadClaim, chunks
from crdt_memory._beliefs.viewpoint import Viewpoint, Writer
from crdt_memory._beliefs.writing import add_statement, claim_body, write_mark
from crdt_memory._errors import Denied, Invalid, LimitExceeded
from crdt_memory._model.op import Op, name_hash
from crdt_memory._model.policy import Rules
from crdt_memory._model.replacement.changes import ADD
from crdt_memory._model.source import tag
from crdt_memory._recall.notes import note_body
from crdt_memory._store import arguments
from crdt_memory._store.feed import end_of_feed
from crdt_memory._store.queries.files import ids_after, unjudged_of_voices
from crdt_memory._store.records import Progress

from .admission import admit
from .cells import shown
from .identity import file_of
from .records import ImportReport, Problem, reason_of
from .rows import FLAGS, ClaimRow, NoteRow, Row
from .staging import Stage, Staged
from .stored import Repeats, is_held, unjudged_pages

PROBLEMS_MAX = 10_000
_REFUSALS = (Invalid, Denied, LimitExceeded)
_OPTIONS = ("origin", "confidence", "markers", "evidence", "layer", "metadata")
_WriterFor = Callable[[Row | Op, str | None], Writer]


class Load:
    """Counts as it goes. A row that cannot be written is a problem, and spares the rest."""

    def __init__(
        self,
        viewpoint: Viewpoint,
        stage: Stage,
        warn: Callable[[str], None],
        progress: Progress | None = None,
    ) -> None:
        # What a file says was not swayed by what this view had been shown.
        self._viewpoint = replace(viewpoint, exposed=False)
        self._stage, self._warn = stage, warn
        self._progress = progress or (lambda done, total: None)
        self._kinds: set[str] = set()
        self._tenants: set[str] = set()
        self._has_users = self._has_shared = self._has_no_tenant = False
        self.origins: set[str] = set()
        self.added = self.revised = self.retracted = self.unchanged = self.refused = 0
        self.problems: list[Problem] = []
        self.failed_files: set[str] = set()
        self.digests: dict[str, bytes] = {}  # The id of the claim that stands for each file.

    def stage(self, rows: Iterable[Row | Problem], *, reconciling: bool) -> None:
        viewpoint = self._viewpoint
        with viewpoint.read() as lens:
            viewpoint.replica.grant_for(viewpoint.space)
            rules = lens.rules
        for number, row in enumerate(rows, 1):
            if number % 1000 == 0:
                self._progress(0, number)
            if isinstance(row, Problem):
                self.refuse(row)
            elif reconciling and not (row.origin or viewpoint.origin):
                self.refuse(Problem(row.line, "it has no source; add one, or give --origin"))
            else:
                with self._refusing(row):
                    for admitted in admit(row, viewpoint, rules, self._warn):
                        self._add(admitted, reconciling)
        self._warn_of_spellings(rules)

    def write(self, *, reconciling: bool, notes_among: list[Op] | None = None) -> None:
        """`notes_among` narrows the search for notes that are held already."""
        repeats = Repeats(self._viewpoint, self._stage, outlast_revisions=reconciling)
        if "note" in self._kinds:
            repeats.survey_notes(notes_among)
        for chunk in self._stage.chunks():
            with self._viewpoint.replica.db.write():
                self._write_chunk(chunk, repeats)
            self._progress(chunk[-1].n, self._stage.count)

    def retract_the_rest(self) -> bool:
        """Retract what the origins have said that no row repeats. True if it must be done again.

        A snapshot speaks only of what it could hold: one with no notes leaves notes alone, and one
        that names no user leaves users' records alone, as it does those of a tenant that it omits.
        """
        viewpoint = self._viewpoint
        every_user = self._has_users and not viewpoint.scope
        kinds = self._kinds or {"claim"}
        voices = [tag(name_hash(viewpoint.replica.fleet, origin)) for origin in self.origins]

        def is_covered(op: Op) -> bool:
            in_tenant = op.tenant == viewpoint.tenant or op.tenant in self._tenants
            in_scope = in_tenant and (every_user or op.user == viewpoint.user)
            return in_scope and op.kind in kinds and op.origin in self.origins

        pages = unjudged_pages(viewpoint, partial(unjudged_of_voices, voices=voices))
        return self.retract_unless_kept(filter(is_covered, page) for page in pages)

    def retract_unless_kept(self, pages: Iterable[Iterable[Op]]) -> bool:
        """Retract those that no row repeats. True if it must be done again, as retracting a dated
        claim can bring back the one before it."""
        dated = False
        for page in pages:
            with self._writers() as writer_for:
                for op in page:
                    writer = writer_for(op, op.origin)
                    if not self._stage.keeps(op.id) and is_held(writer.lens, op):
                        write_mark(writer, "retract", [op])
                        self.retracted += 1
                        dated |= op.valid_from is not None
        return dated

    def report(self, path: str, format: str, warnings: Iterable[str]) -> ImportReport:
        return ImportReport(
            path=path,
            format=format,
            added=self.added,
            revised=self.revised,
            retracted=self.retracted,
            unchanged=self.unchanged,
            refused=self.refused,
            problems=tuple(sorted(self.problems, key=lambda p: (p.file or "", p.line))),
            warnings=tuple(warnings),
        )

    def _add(self, row: Row, reconciling: bool) -> None:
        self._stage.add(row)
        self._kinds.add("claim" if isinstance(row, ClaimRow) else "note")
        if row.tenant:
            self._tenants.add(row.tenant)
        self._has_users |= row.user is not None
        self._has_shared |= row.user is None and row.author_key is None
        if self._has_users and self._has_shared:
            self._warn("Some records name a user and some do not. Every user will see the latter.")
        self._has_no_tenant |= row.tenant is None and row.author_key is None
        if self._tenants and self._has_no_tenant:
            self._warn("Some records name a tenant and some do not. No tenant owns the latter.")
        if reconciling and row.origin:
            self.origins.add(row.origin)

    def _warn_of_spellings(self, rules: Rules) -> None:
        found = defaultdict(list)
        for kind, names in self._stage.names_spelled_alike():
            if kind != "subjects" or len(set(map(rules.aliases, names))) > 1:
                found[kind].append(" and ".join(map(shown, names[:3])))
        for kind, groups in found.items():
            more = f"; and {len(groups) - 3:,} more" if len(groups) > 3 else ""
            loose = ', or set the policy names="loose"' if kind == "subjects" else ""
            self._warn(
                f"These {kind} are spelled almost alike, and are kept apart: "
                f"{'; '.join(groups[:3])}{more}. If they are one, spell them alike{loose}."
            )

    def _write_chunk(self, chunk: list[Staged], repeats: Repeats) -> None:
        """Long runs of new claims go as `believe_many` writes them, and the rest one by one."""
        db, done = self._viewpoint.replica.db, 0
        bulk = self._bulk_writer([staged.row for staged in chunk])
        for key, rows in bulk.runs() if bulk else ():
            if bulk and key is not None:
                self._write_each(chunk[done : rows.start], repeats)
                last = end_of_feed(db).op
                with suppress(*_REFUSALS):  # The rows that are left will each say why.
                    bulk.add(key, rows)
                bulk.flush()
                added = ids_after(db, last)
                self._stage.keep(*added)
                self.added, done = self.added + len(added), rows.start + len(added)
        self._write_each(chunk[done:], repeats)

    def _bulk_writer(self, rows: list[Row]) -> ChunkWriter | None:
        """None unless all are ordinary claims, of one user, that `believe` could take."""
        viewpoint, owner = self._viewpoint, (rows[0].user, rows[0].tenant)
        claims = [
            {"subject": row.subject, "predicate": row.predicate, "value": row.value} | _options(row)
            for row in rows
            if isinstance(row, ClaimRow)
            and (row.kind, row.id, row.expires_at) == ("believe", None, None)
            and (row.user, row.tenant) == owner
        ]
        if viewpoint.batch is not None or len(claims) < len(rows):
            return None
        its = replace(viewpoint, user=owner[0], tenant=owner[1], origin=None)
        try:
            return ChunkWriter(its, next(chunks(claims)))
        except BadClaim:
            return None

    def _write_each(self, some: list[Staged], repeats: Repeats) -> None:
        with self._writers() as writer_for:
            for staged in some:
                with self._refusing(staged.row):
                    self._write(writer_for(staged.row, None), staged, repeats)

    def _write(self, writer: Writer, staged: Staged, repeats: Repeats) -> None:
        row, lens = staged.row, writer.lens
        if isinstance(row, NoteRow) and row.is_replaced:
            self._withdraw(writer, row)
            return
        if held := repeats.find(lens, staged):
            self._keep(row, held)
            self.unchanged += 1
            return
        if row.expires_at and row.expires_at <= arguments.to_datetime(lens.when.now):
            self._warn("Records that have already expired were passed over, or retracted if held.")
            if outliving := repeats.outliving(lens, row):
                write_mark(writer, "retract", outliving)
                self.retracted += len(outliving)
            return
        new = _add_row(writer, row)
        self._keep(row, new.id)
        replaced = filter(None, map(lens.unjudged.by_id, new.replaced))
        olds = [op for op in replaced if not lens.marks(op, "retract")]
        if isinstance(row, ClaimRow) and any(self._is_overridden(op, row) for op in olds):
            self._warn(
                f"One origin gives several values for {row.predicate[:60]!r} of one subject, and "
                "the last replaces the others. To keep all, define it as `many` and import again."
            )
        if any(not self._stage.keeps(op.id) for op in olds):
            self.revised += 1
        else:
            self.added += 1
        lens.clear_caches()

    def _is_overridden(self, old: Op, row: ClaimRow) -> bool:
        """Whether a claim that the row replaced is from this import, or from another file."""
        if file_of(old.metadata) != file_of(row.metadata):
            return bool(old.value != row.value)
        return self._stage.keeps(old.id)

    def _keep(self, row: Row, op_id: bytes) -> None:
        self._stage.keep(op_id)
        if not row.line and (file := file_of(row.metadata)):
            self.digests[file] = op_id

    def _withdraw(self, writer: Writer, row: NoteRow) -> None:
        self._warn(
            "Records that the file marks as replaced were passed over, or retracted if held."
        )
        lens = writer.lens
        ops = lens.slot(lens.slots.key_name(row.key)).ops if row.key else []
        own = [op for op in ops if (op.origin, op.scope) == (row.origin, lens.scope)]
        if held := [op for op in own if is_held(lens, op)]:
            write_mark(writer, "retract", held)
            self.retracted += len(held)

    @contextmanager
    def _writers(self) -> Iterator[_WriterFor]:
        """One transaction, in which several users' ops share entries."""
        viewpoint, writers = self._viewpoint, dict[object, Writer]()
        if viewpoint.batch and viewpoint.batch.closed:
            raise Invalid("This batch has ended.\nhint: write inside its `with` block.")
        batch = viewpoint.batch or Batch()

        def writer_for(owner: Row | Op, origin: str | None) -> Writer:
            if (key := (owner.user, owner.tenant, origin)) not in writers:
                its = replace(viewpoint, user=owner.user, tenant=owner.tenant, origin=origin)
                writers[key] = Writer(its, batch)
            return writers[key]

        with viewpoint.replica.db.write():
            yield writer_for
            if viewpoint.batch is None:
                append_by_grant(viewpoint, batch.drafts)

    @contextmanager
    def _refusing(self, row: Row) -> Iterator[None]:
        try:
            yield
        except _REFUSALS as error:
            self.refuse(Problem(row.line, reason_of(str(error)), file_of(row.metadata)))

    def refuse(self, problem: Problem) -> None:
        self.refused += 1
        if problem.file:
            self.failed_files.add(problem.file)
        if len(self.problems) < PROBLEMS_MAX:
            self.problems.append(problem)


def _options(row: Row) -> dict[str, Any]:
    names = _OPTIONS + (("valid_from", "valid_to") if isinstance(row, ClaimRow) else ())
    given = {name: getattr(row, name) for name in names}
    return {name: value for name, value in given.items() if value is not None and value != ()}


def _add_row(writer: Writer, row: Row) -> Op:
    options: Any = _options(row)
    if row.expires_at:
        options["ttl"] = row.expires_at - arguments.to_datetime(writer.lens.when.now)
    if isinstance(row, ClaimRow):
        body = claim_body(
            writer, row.subject, row.predicate, row.value, FLAGS.get(row.kind), options
        )
        if row.kind == "add":
            writer.replica.require_level(2, "An added value")
            body["action"] = ADD
    else:
        options.update(about=row.about, thread=row.thread, speaker=row.speaker, key=row.key)
        options.update(occurred_at=row.occurred_at)
        body = note_body(writer, row.text, options)
    if row.expires_at:  # A long `ttl` is rounded, and the row would not repeat its own op.
        body["expires"] = arguments.instant("expires_at", row.expires_at)
    return add_statement(writer, body)
