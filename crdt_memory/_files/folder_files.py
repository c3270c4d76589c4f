"""A folder's files as rows. Nothing here touches a replica."""

import hashlib
import os
import time
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from posixpath import splitext

from crdt_memory._errors import Invalid, LimitExceeded, NotFound
from crdt_memory._model.policy import DEFINE, Rules
from crdt_memory_integrity.names import normalize

from .dates import DateOrder
from .documents import read_passages
from .fields import TENANT_UNREAD
from .listing import list_folder
from .reading import FORMATS, FileReader
from .records import Problem, reason_of
from .rows import ClaimRow, Row
from .tables import find_header
from .text import open_text
from .wiki import Wiki

DIGEST = "sha256"
"""The predicate of the claim that stands for a file. Its subject is the file's name."""

_HASH_BYTES, _KEY_BYTES = 16, 4
_DEFINITIONS = bytes(_KEY_BYTES)  # The key of the predicates' definitions among the inputs.


class Folder:
    """A file's name is its path from the folder's parent, so that two folders share none."""

    def __init__(
        self,
        path: Path,
        *,
        encoding: str | None,
        dates: DateOrder | None,
        rules: Rules,
        secrets: str,
    ) -> None:
        self.path, self._listed_at = path, time.time_ns()
        self.root = Path(os.path.realpath(path))
        self.name = normalize("NFC", Path(os.path.abspath(path)).name)
        self._encoding, self._dates, self._definition = encoding, dates, rules.definition
        self._secrets, self._reads_tenants = secrets, rules.control.level >= 2
        self._listing = listing = list_folder(self.root)
        self.files = {normalize("NFC", f"{self.name}/{at}"): at for at in sorted(listing.files)}
        self.unreadable = [replace(p, file=f"{self.name}/{p.file}") for p in listing.unreadable]
        pages = [at for at in listing.files if _format(at) == "markdown"]
        self._wiki = Wiki(pages, rules.definition)
        self._inputs = _inputs(rules, self._wiki)
        self._used: dict[str, set[bytes]] = {}  # By each file that was read, keys of `_inputs`.
        self._warnings: dict[str, list[str]] = {}
        for link in sorted(listing.links_out):
            self.warn("A link that leaves the folder was not followed.", f"{self.name}/{link}")

    def stamp(self, file: str) -> bytes | None:
        """For a file that has been read. None if a further edit might not change its times.

        It is a hash of all that the file's rows depend on, then the keys of the inputs among that.
        So a new page or definition outdates only the files that it can affect.
        """
        return self._stamp(file, b"".join(sorted(self._used.get(file, ()))))

    def is_unchanged(self, file: str, stamp: bytes) -> bool:
        """Whether reading it would give the rows that it gave when it was stamped."""
        return stamp == self._stamp(file, stamp[_HASH_BYTES:])

    def _stamp(self, file: str, keys: bytes) -> bytes | None:
        at = self.files[file]
        status = self._listing.files[at]
        tick_ns = 20_000_000 if status.st_ctime_ns % 10**9 else 2 * 10**9
        if abs(self._listed_at - status.st_ctime_ns) < tick_ns:
            return None
        parts = (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
        reading = (self._wiki.subjects.get(at), self._encoding, self._dates, self._secrets)
        text = ascii((parts, reading))
        for start in range(0, len(keys), _KEY_BYTES):
            text += self._inputs.get(keys[start : start + _KEY_BYTES], "-")
        return hashlib.sha256(text.encode(errors="surrogatepass")).digest()[:_HASH_BYTES] + keys

    def digest(self, file: str) -> str:
        with open(self.root / self.files[file], "rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    def rows(self, file: str, *, had_records: bool) -> Iterator[Row | Problem]:
        """The file's digest and its records. A fault that spoils it is a problem with no line."""
        try:
            yield ClaimRow(line=0, subject=file, predicate=DIGEST, value=self.digest(file))
            records = self._records(file, had_records)
            if any(isinstance(row, ClaimRow) for row in records):
                self._used.setdefault(file, set()).add(_DEFINITIONS)
            yield from records
        except OSError as error:
            yield Problem(0, f"cannot read it: {error.strerror}")
        except (Invalid, LimitExceeded, NotFound) as error:
            path = str(self.root / self.files[file])
            yield Problem(0, reason_of(str(error).replace(f"{path}, ", "").replace(path, "it")))

    def warn(self, message: str, file: str | None = None) -> None:
        self._warnings.setdefault(message, []).extend([file] if file else [])

    def warnings(self) -> Iterator[str]:
        """Each once, after the first files that it is about."""
        for message, files in self._warnings.items():
            files = list(dict.fromkeys(files))
            more = f" and {len(files) - 3:,} more" if len(files) > 3 else ""
            yield f"{', '.join(files[:3])}{more}: {message}" if files else message

    def _records(self, file: str, had_records: bool) -> list[Row | Problem]:
        at = self.files[file]
        if (format := _format(at)) is None:
            return []
        text = open_text(self.root / at, self._encoding)
        if format in ("markdown", "text") and text.warning:
            self.warn(text.warning, file)
        if format == "markdown":
            rows = list(self._wiki.read(at, text))
            self._used[file] = set(map(_key, self._wiki.looked_up))
            return rows
        if format == "text" and not "".join(text.head()).strip():
            return list(read_passages(text, markdown=False))
        if format != "csv" or had_records or find_header(text):
            reader = FileReader(
                text.path,
                encoding=self._encoding,
                dates=self._dates,
                type_of=lambda predicate: self._definition(predicate).type,
                reads_tenants=self._reads_tenants,
            )
            rows = list(reader)
            if TENANT_UNREAD in reader.warnings:  # That input has the fleet's level in it.
                self._used.setdefault(file, set()).add(_DEFINITIONS)
            if reader.has_changed():
                raise Invalid("It changed while it was read.\nhint: import the folder again.")
            if partial := reader.missing_pages():
                reader.warn(f"It {partial}.")
            if had_records and not rows and format != "text":
                raise Invalid("It has no rows.\nhint: to retract what it said, delete it.")
            if had_records or not reader.is_foreign:
                for warning in reader.warnings:
                    self.warn(warning, file)
                return rows
        self.warn("No claims, notes or messages were recognised in it.", file)
        return []


def _inputs(rules: Rules, wiki: Wiki) -> dict[bytes, str]:
    """What rows can depend on outside their file: the definitions, and each link's page."""
    defined = sorted(rules.topic(DEFINE).items()), sorted(rules.predicate_groups.items())
    digest = hashlib.sha256(ascii((defined, rules.control.level)).encode()).hexdigest()
    inputs = {_DEFINITIONS: digest}
    for name, subject in wiki.targets.items():
        key = _key(name)
        inputs[key] = f"{inputs.get(key, '')}\0{name}\0{subject}\0"
    return inputs


def _key(link: str) -> bytes:
    """Links that share a key only cause a needless read."""
    return zlib.crc32(link.encode(errors="surrogatepass")).to_bytes(_KEY_BYTES)


def _format(path: str) -> str | None:
    """None for a file that is only given a digest, such as code, a log or an image."""
    suffix = splitext(path)[1].casefold().lstrip(".")
    return None if suffix == "log" else FORMATS.get(suffix)
