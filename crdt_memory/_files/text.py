"""A file as text, with every kind of line end read as a newline."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

from crdt_memory._errors import Invalid, LimitExceeded, NotFound
from crdt_memory._store.directory import DATABASE_FILE, KEY_FILE, holds_replica

LINE_CHARS_MAX = 16 * 1024 * 1024
_SAMPLE_CHARS_MAX = 64 * 1024
# What Windows and its spreadsheets save in: Western; then Central European, Cyrillic, Japanese,
# Chinese and Korean.
_WESTERN = "cp1252"
_ENCODINGS = [_WESTERN, "cp1250", "cp1251", "cp932", "gb18030", "cp950", "cp949"]
# In a short file chardet takes £5 for Ł5, m³ for mł and °C for a Chinese character. So its answer
# stands only if the text has something that Western text does not. Else the warning offers it.
_NOT_WESTERN = re.compile(
    rb"[\x80-\xff]{4}|[\x81\x8d\x8f\x90\x9d]|(?:\x83.){3}"  # Another script.
    rb"|[\xa3\xb3][aeouy\xb9\xea\xf3]|[aeiouy]\xb3"  # Ł or ł beside a vowel.
    rb"|[a-z][\x9f\xb9\xbf\xec][a-z]|\xf8[\xe1\xed]"  # ź, ą, ż or ě within a word; řá, ří.
)
_WORD = re.compile(rb"[A-Za-z]{0,40}[\x80-\xff][\x40-\xff]*")
_BINARY_KINDS = {
    b"PK\x03\x04": "a zip archive, or an Excel or Word file",
    b"\xd0\xcf\x11\xe0": "an old Excel or Word file",
    b"%PDF-": "a PDF",
    b"\x1f\x8b": "compressed with gzip",
    b"SQLite format 3": "an SQLite database",
    b"PAR1\x15": "a Parquet file",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"{\\rtf": "rich text (RTF)",
}

# Bytes that do not decode are kept as lone surrogates, so that only their own line is refused.
UNDECODED = re.compile("[\ud800-\udfff]")
UNDECODED_REASON = "it holds bytes that are not text; if the encoding is another, give --encoding"


@dataclass(frozen=True, slots=True)
class TextFile:
    """A file that can be read as text, as often as needed."""

    path: Path
    encoding: str
    warning: str | None = None
    """For the user, when the bytes alone did not settle the encoding."""

    @contextmanager
    def open(self, *, keep_ends: bool = False) -> Iterator[TextIO]:
        newline = "" if keep_ends else None
        try:
            with open(
                self.path, encoding=self.encoding, errors="surrogateescape", newline=newline
            ) as stream:
                yield stream
        except UnicodeError as error:
            raise Invalid(
                f"{self.path} is cut short or is not {self.encoding} text ({error}).\n"
                "hint: save it again as UTF-8, or give --encoding."
            ) from None
        except OSError as error:
            raise Invalid(f"Cannot read {self.path}: {error.strerror}.") from None

    def lines(self, *, keep_ends: bool = False) -> Iterator[tuple[int, str]]:
        """Each line with its number. Joined files have a byte-order mark on several."""
        with self.open(keep_ends=keep_ends) as stream:
            for number, line in enumerate(iter(lambda: stream.readline(LINE_CHARS_MAX), ""), 1):
                if len(line) == LINE_CHARS_MAX:
                    raise LimitExceeded(
                        f"{self.path}, line {number}: a line may have {LINE_CHARS_MAX:,} "
                        "characters at most.\nhint: break it into several lines."
                    )
                yield number, line.removeprefix("\ufeff")

    def head(self) -> list[str]:
        """The first lines, enough to tell the format by. The last may be cut."""
        with self.open() as stream:
            return stream.read(_SAMPLE_CHARS_MAX).removeprefix("\ufeff").split("\n")


def open_text(path: Path, encoding: str | None = None) -> TextFile:
    """Check that `path` is a text file, and settle its encoding."""
    start, words = _sample(path)
    for magic, kind in _BINARY_KINDS.items():
        if start.startswith(magic):
            raise Invalid(
                f"{path} is {kind}, not text.\n"
                "hint: unpack it, or save it as CSV, JSON, Markdown or plain text."
            )
    if encoding is not None:
        try:
            "".encode(encoding)
        except (LookupError, TypeError, ValueError):
            raise Invalid(
                f"There is no text encoding {encoding!r}.\nhint: try utf-8, cp1252 or shift_jis."
            ) from None
        return TextFile(path, encoding)
    if (encoding := json.detect_encoding(start)) != "utf-8" or not words:
        return TextFile(path, encoding)
    import chardet

    sample = b" %b " % b"  ".join(words)
    found = chardet.detect(sample, include_encodings=_ENCODINGS, compat_names=False)["encoding"]
    encoding = found if found and _NOT_WESTERN.search(sample) else _WESTERN
    return TextFile(path, encoding, _warning(words, encoding, found or encoding))


def _warning(words: list[bytes], chosen: str, other: str) -> str:
    """Shows the words that the two encodings read differently, if there are any."""
    unsure = [w for w in words if w.decode(chosen, "replace") != w.decode(other, "replace")]
    shown = b" ".join(list(dict.fromkeys(unsure or words))[:5])[:200]
    rival = f" As {other} it gives {shown.decode(other, 'replace')!r}." if unsure else ""
    return (
        f"The file is not UTF-8 and was read as {chosen}, which gives "
        f"{shown.decode(chosen, 'replace')!r}.{rival} If it was read wrongly, give --encoding."
    )


def _sample(path: Path) -> tuple[bytes, list[bytes]]:
    """The file's start, and the words that tell its encoding: none if it is mostly UTF-8."""
    # Closing any handle on a live database would drop this process's SQLite locks.
    real = Path(os.path.realpath(path))
    if real.name.startswith((DATABASE_FILE, KEY_FILE)) and holds_replica(real.parent):
        raise Invalid(f"{path} is one of a replica's own files.\nhint: `export` from it instead.")
    try:
        if not path.exists():
            raise NotFound(f"There is no file {path}.\nhint: check the path.")
        if not path.is_file():
            kind = "a folder" if path.is_dir() else "a pipe or a device"
            raise Invalid(f"{path} is {kind}.\nhint: give the path of one file.")
        with path.open("rb") as stream:
            start = stream.read(_SAMPLE_CHARS_MAX)
            stream.seek(0)
            lines = list(islice((line for line in stream if not line.isascii()), 1000))
    except OSError as error:
        raise Invalid(f"Cannot read {path}: {error.strerror}.") from None
    foreign = [line for line in lines if UNDECODED.search(line.decode(errors="surrogateescape"))]
    if 2 * len(foreign) <= len(lines):  # Damage, which costs only its own lines.
        return start, []
    # Only these words, since the English around a Russian name would outweigh it.
    return start, [word for line in foreign for word in _WORD.findall(line)]
