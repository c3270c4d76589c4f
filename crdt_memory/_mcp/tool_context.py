"""What the host decided for a model, and the two arguments with which a model could get past it."""

import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from crdt_memory import Claim, Denied, Invalid, View
from crdt_memory._internal.arguments import origin_name
from crdt_memory._internal.policy import is_owner, is_trusted

# A list of what may be cited, so that no spelling of `user:`, `tool:` or `source:` gets through.
_CITATION = re.compile(r"(web|doc|email):\S(.*\S)?")


@dataclass(frozen=True, slots=True)
class ToolContext:
    """The view that a model's calls go to, and whether it may write."""

    view: View
    writable: bool

    def origin(self, cited: str | None, predicate: str | None = None) -> str | None:
        """The origin to write under. A citation can lower a statement's standing, not raise it."""
        if cited is None:
            return None
        origin = origin_name(_origin_of(cited.strip()))
        owns = bool(predicate and is_owner(self.view, origin, predicate))
        if is_trusted(self.view, origin):
            standing = f"The fleet trusts {origin!r:.80}"
        elif owns:
            standing = f"{origin!r:.80} owns this predicate"
        else:
            return origin
        raise Denied(
            f"{standing}, so only the host program may speak for it.\n"
            "hint: leave `origin` out, and put the link in `evidence`."
        )

    def premises(self, ids: list[str]) -> list[Claim]:
        """Only what this view sees: a claim takes the user of its premises."""
        return [self.view.claim(premise) for premise in ids]


def _origin_of(cited: str) -> str:
    """A site is one origin whichever page is cited, so it has one voice and one quarantine."""
    if cited.lower().startswith(("web:", "http://", "https://")):
        address = cited[4:].strip() if cited.lower().startswith("web:") else cited
        try:
            host = urlsplit(address if "://" in address else f"//{address}").hostname
        except ValueError:
            host = None
        cited = f"web:{host.rstrip('.')}" if host else cited
    if not _CITATION.fullmatch(cited):
        raise Invalid(
            f"{cited!r:.80} cannot be cited as an origin.\n"
            "hint: use a URL, web:HOST, doc:NAME or email:SENDER. For what you or the user "
            "said, or a tool returned, leave `origin` out."
        )
    return cited
