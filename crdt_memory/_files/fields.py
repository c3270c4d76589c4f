"""Taking a record's fields one by one, and what that needs to know of the record's file."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from . import cells
from .dates import Dates
from .rows import Record, Unreadable

_EXPORT_ONLY = ("author", "written_at", "status", "because")
TENANT_UNREAD = (
    "The field 'tenant' or 'tenant_id' was not read, so the records are not kept to the tenant "
    "that it names. A fleet at level 2 reads it; see `fleet.upgrade()`."
)
_TENANT_READ = (
    "Records are kept to the tenant that their 'tenant' or 'tenant_id' names, and only its views "
    "read them. If that field means something else, rename it."
)


@dataclass(slots=True, kw_only=True)
class Context:
    """What reading a record needs to know of its file."""

    name: str = ""
    dates: Dates = field(default_factory=Dates)
    delimiter: str | None = None
    """Set for a table, where every value arrives as text."""
    reads_tenants: bool = True
    """False at level 1, where only our own exports name a tenant: 0.1 read no such field."""
    type_of: Callable[[str], str | None] = lambda predicate: None
    warn: Callable[[str], None] = lambda message: None


class Fields:
    """A record's fields. Each is taken once, so that we can say which were never read."""

    def __init__(self, record: Record, context: Context) -> None:
        self.line, self.context = record.line, context
        self.left = dict(record.fields)
        self.is_triple = record.is_triple
        self.is_export = "author_key" in record.fields

    def take(self, name: str, read: Callable[[str, Any], Any] = cells.label) -> Any:
        value = self.left.pop(name, None)
        if self.is_export and read is cells.label and isinstance(value, str) and value.strip():
            return value  # Nobody typed it, so its outer spaces are meant.
        return None if value is None or cells.is_blank(value) else read(name, value)

    def need(self, name: str, read: Callable[[str, Any], Any] = cells.label) -> Any:
        value = self.take(name, read)
        if value is None:
            raise Unreadable(f"it has no {name}")
        return value

    def date(self, name: str) -> Any:
        return self.take(name, self.context.dates.read)

    def tenant(self, name: str, value: Any) -> str | None:
        """The tenant that another program's record names, if this fleet reads that."""
        if not self.context.reads_tenants:
            self.context.warn(TENANT_UNREAD)
            return None
        tenant = cells.label(name, value)
        self.context.warn(_TENANT_READ)
        return tenant

    def common(self, **defaults: Any) -> dict[str, Any]:
        """What any row may say, whatever its shape."""
        origin = self.take("origin")
        if source := self.take("source"):
            source = f"source:{source.removeprefix('source:')}"
            if origin not in (None, source):
                raise Unreadable("it has both a source and an origin; keep one")
        given = {
            "origin": source or origin,
            "user": self.take("user"),
            "tenant": self.take("tenant", cells.label if self.is_export else self.tenant),
            "confidence": self.take("confidence", lambda _, value: cells.confidence(value)),
            "markers": self.take("markers", _markers),
            "evidence": self.take("evidence"),
            "expires_at": self.date("expires_at"),
            "layer": self.take("layer", keyword),
            "metadata": self.take("metadata", cells.mapping) or None,
        }
        if author_key := self.take("author_key"):
            given |= {"author_key": author_key, "id": self.take("id")}
            for name in _EXPORT_ONLY:
                self.left.pop(name, None)
        said = {name: value for name, value in given.items() if value is not None}
        return {"line": self.line} | defaults | said


def as_is(name: str, value: Any) -> Any:
    return value


def keyword(name: str, value: Any) -> str:
    return cells.label(name, value).casefold()


def _markers(name: str, value: Any) -> tuple[str, ...]:
    return tuple(marker.casefold() for marker in cells.labels(name, value, ";, "))


def prose(name: str, value: Any) -> str:
    return value if isinstance(value, str) else cells.label(name, value)
