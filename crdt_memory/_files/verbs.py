"""The verbs for files and snapshots."""

import os
from collections.abc import Iterable
from os import PathLike
from typing import Any, Literal

from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._conversation.steps import Extractor
from crdt_memory._errors import Denied, Invalid
from crdt_memory._store import arguments
from crdt_memory._store.records import Progress
from crdt_memory._store.replica import Replica

from .records import ExportReport, ImportReport, ReconcileReport


class FileVerbs:
    _viewpoint: Viewpoint

    def import_file(
        self,
        path: str | PathLike[str],
        *,
        format: str | None = None,
        encoding: str | None = None,
        dates: Literal["day-first", "month-first"] | None = None,
        reconcile: bool = False,
        extractor: Extractor | None = None,
        progress: Progress | None = None,
    ) -> ImportReport:
        """Read claims or notes from a file or a folder. Importing it again adds nothing.

        It may be CSV, TSV, JSON or JSON Lines, of claims, notes or chat messages; the MCP memory
        server's file; mem0's, ChatGPT's or Claude's export; a Claude Code transcript; a table of
        triples; or Markdown or text. A `source` becomes the origin
        `source:NAME`, and a `user_id` the user's scope. A user's view, or one with a pinned origin,
        writes under its own origin whatever the file says, and never for another user.

        Bad lines are left out and named in the report, which is then false. A fault that spoils
        the whole file raises `Invalid` before anything is written. With `reconcile`, the file is a
        snapshot of its sources: what it no longer says is retracted, and any bad line raises.

        Of a folder, only the files that changed are read, and `reconcile` also retracts those that
        are gone. A bad file is named, and keeps what it held. Front matter and `[[links]]` become
        claims and relations, as does what an `extractor`, like `ingest`'s, finds in each passage.
        """
        from .importing import import_file
        from .reading import FileReader, checked_path

        with self._viewpoint.read() as lens:
            rules = lens.rules
        if os.path.isdir(path := checked_path(path)):
            from .folder import FolderImport
            from .folder_files import Folder

            if format not in (None, "folder"):
                raise Invalid(
                    f"{path} is a folder, whose files are read by their extensions.\n"
                    "hint: leave the format out."
                )
            secrets = self._viewpoint.secrets
            folder = Folder(path, encoding=encoding, dates=dates, rules=rules, secrets=secrets)
            return FolderImport(
                self._viewpoint, folder, reconcile=reconcile, extractor=extractor
            ).run(progress)
        if extractor is not None and path.exists():
            raise Invalid("An extractor is for a folder.\nhint: for one text, call `ingest`.")
        reader = FileReader(
            path,
            format=format,
            encoding=encoding,
            dates=dates,
            type_of=lambda predicate: rules.definition(predicate).type,
            reads_tenants=rules.control.level >= 2,
        )
        return import_file(self._viewpoint, reader, reconcile=reconcile, progress=progress)

    def reconcile(self, origin: str, facts: Iterable[Any]) -> ReconcileReport:
        """Add, revise and retract until the origin's claims are these. Other origins' stay.

        A fact is `(subject, predicate, value)`, or a dict with the fields of an imported row.
        It is all or nothing: one bad fact raises `Invalid`.
        """
        from .importing import reconcile

        return reconcile(self._viewpoint, origin, facts)

    def export(
        self,
        path: str | PathLike[str],
        *,
        format: str | None = None,
        subject: str | None = None,
        user: str | None = None,
        progress: Progress | None = None,
    ) -> ExportReport:
        """Write this view's standing claims and notes to a file, or its graph.

        The formats are `jsonl`, `json`, `csv` and `tsv`, which import back, and `graphml` and
        `mermaid`; the file's extension is the default. `subject` selects what is about one subject.
        `user` selects one user's own records or, for a graph, what that user sees.
        """
        from .exporting import export
        from .reading import checked_path

        viewpoint = self._viewpoint
        if user is not None:
            user = arguments.name("user", user)
            if viewpoint.scope and viewpoint.user != user:
                raise Denied(
                    "A user's or a tenant's view cannot export another user's records.\n"
                    "hint: export from the agent's own view."
                )
        return export(
            viewpoint,
            checked_path(path),
            format=format,
            subject=None if subject is None else arguments.name("subject", subject),
            user=user,
            progress=progress,
        )


class UserFileVerbs:
    _replica: Replica

    def export_user(
        self,
        path: str | PathLike[str],
        *,
        user: str | None = None,
        tenant: str | None = None,
        format: str | None = None,
    ) -> ExportReport:
        """Write all that `erase` of this user or tenant would destroy, in every space and status.

        The file answers a request for their data, holds board text too, and is not to import.
        """
        from .exporting import export_user
        from .personal import party_named
        from .reading import checked_path

        party = party_named(self._replica, user, tenant)
        return export_user(self._replica, checked_path(path), party, format)
