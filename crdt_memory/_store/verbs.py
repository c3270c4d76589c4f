"""The verbs that concern a replica's log as a whole."""

from collections.abc import Sequence
from hashlib import sha256

from crdt_memory._errors import Invalid
from crdt_memory_integrity.names import PRIVATE, SHARED

from . import audit
from .arguments import PathLike, directory, space_name, space_names
from .backup import backup
from .delta import Version, apply_delta, decode_version, encode_delta, encode_version
from .records import ApplyReport, Progress, VerifyReport
from .replica import Replica


def digests(replica: Replica, space: str) -> tuple[str, str]:
    """A space's digest without the policy and with it, from one pass over its ops."""
    with replica.db.read():
        plain, dated = replica.log.digests(space)
        return plain, sha256(bytes.fromhex(dated) + replica.rules().fingerprint).hexdigest()


class LogVerbs:
    _replica: Replica

    def version(self) -> bytes:
        """What this replica holds, for another's `delta(since=...)` or for `revoke(after=...)`."""
        return encode_version(self._replica)

    def delta(self, since: bytes | None = None, *, spaces: Sequence[str] = (SHARED,)) -> bytes:
        """The entries of these spaces that `since` lacks, and the grants needed to check them.

        A delta is signed but not encrypted: whoever gets it can read these spaces.
        """
        names = space_names(spaces)
        if PRIVATE in names:
            raise Invalid("The private space never leaves its replica.\nhint: use `export`.")
        replica = self._replica
        held = Version({}, []) if since is None else decode_version(replica, since)
        return encode_delta(replica, held, names)

    def apply(self, delta: bytes, *, progress: Progress | None = None) -> ApplyReport:
        """Merge a delta. Whatever fails a check is listed in `.refused`; the rest is taken."""
        if not isinstance(delta, bytes | bytearray | memoryview):
            raise Invalid("A delta is bytes.\nhint: read its file in binary mode.")
        return apply_delta(self._replica, bytes(delta), progress)

    def digest(self, space: str = SHARED, *, policy: bool = False) -> str:
        """A hash of a space's ops and their statuses. Replicas that agree have equal digests.

        With `policy`, it covers the fleet's policy too, such as quarantine orders and trust.
        Only then do equal digests mean equal answers.
        """
        plain, with_policy = digests(self._replica, space_name(space))
        return with_policy if policy else plain

    def verify(self, *, progress: Progress | None = None) -> VerifyReport:
        """Check every signature, chain and derived table. Changes nothing."""
        return audit.verify(self._replica, progress)

    def rebuild(self, *, progress: Progress | None = None) -> VerifyReport:
        """Derive all tables and indexes again from the log, and report what was damaged."""
        return audit.rebuild(self._replica, progress)

    def backup(self, path: PathLike) -> None:
        """Copy this replica and its key to a new directory, while others go on writing.

        The copy appears whole or not at all. To restore it, put it in the replica's place, and
        sync before writing.
        """
        backup(self._replica, directory(path))
