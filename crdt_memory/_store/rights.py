"""What one key may write and hold, with errors that say why not."""

from collections.abc import Iterable
from math import inf

from crdt_memory._errors import Denied
from crdt_memory_integrity.authority import Authority, Grant
from crdt_memory_integrity.control_state import Voice
from crdt_memory_integrity.names import CONTROL, PRIVATE

from .arguments import to_datetime


def voice_of_key(authority: Authority, key: bytes) -> Voice | None:
    grants = authority.state().members.get(key) or authority.grants_of(key)
    return grants[0].voice if grants else None


def holds(authority: Authority, key: bytes, space: str) -> bool:
    return space == CONTROL or any(grant.reads(space) for grant in authority.grants_of(key))


def expiry_of(grant: Grant) -> float:
    return inf if grant.expires is None else grant.expires


def require_level(authority: Authority, level: int, feature: str) -> None:
    if authority.level < level:
        raise Denied(
            f"{feature} needs a fleet of level {level}, and this one is at level "
            f"{authority.level}, so that members on crdt-memory 0.1 can take part.\n"
            "hint: once all have been upgraded, an admin calls `fleet.upgrade()` or runs "
            "`crdt-memory upgrade`."
        )


class OwnRights:
    """One key's rights under one authority, each worked out once."""

    def __init__(self, authority: Authority, key: bytes) -> None:
        self.authority = authority
        self.key = key
        self.voice = voice_of_key(authority, key)
        self.is_admin = authority.state().is_admin(key)
        self._by_space: dict[str, list[Grant]] = {}

    def grant_for(self, space: str, needs: Iterable[tuple[str | None, str | None]]) -> Grant:
        grants = self._by_space.get(space) or self._by_space.setdefault(space, self._writing(space))
        for origin, user in needs:
            if origin is None:
                continue
            grants = [grant for grant in grants if grant.relays(self.authority.fleet, origin, user)]
            if not grants:
                raise Denied(
                    f"{self._name()!r} may not write under the origin {origin!r}.\n"
                    "hint: leave the origin out, or have an admin grant it."
                )
        return grants[0]

    def require_unexpired(self, now: int, grant: Grant | None = None) -> None:
        """That grant, or else any. By its own clock, since peers cut it off before they would send
        it the revocation."""
        grants = [grant] if grant else self.authority.state().members.get(self.key, ())
        if now >= (expires := max(map(expiry_of, grants), default=inf)):
            ended = to_datetime(int(expires)).isoformat(timespec="seconds")
            raise Denied(
                f"The membership of {self._name()!r} ended at {ended}, by its invite's "
                "`member_ttl` and this machine's clock.\n"
                "hint: join in a new directory, and delete this one, which no erasure reaches. "
                "Or have an admin `admit` its key, then `sync`."
            )

    def _writing(self, space: str) -> list[Grant]:
        grants = self.authority.state().members.get(self.key, [])
        if space == PRIVATE and not grants:
            grants = list(self.authority.grants_of(self.key))
        if not grants:
            raise not_a_member(self.authority, self.key)
        voice = grants[0].voice
        grants = [grant for grant in grants if grant.voice == voice and grant.writes(space)]
        if not grants and space == CONTROL:
            raise Denied(f"{self._name()!r} is not an admin.\nhint: do this on an admin's replica.")
        if not grants:
            raise Denied(
                f"{self._name()!r} may not write to the space {space!r}.\n"
                "hint: an admin can admit it again as a writer of that space."
            )
        return sorted(grants, key=expiry_of, reverse=True)

    def _name(self) -> str:
        return self.authority.state().names[self.key]


def not_a_member(authority: Authority, key: bytes) -> Denied:
    if any(grant.id in authority.state().departures for grant in authority.grants_of(key)):
        return Denied(
            "This key has left its fleet, or has been rotated.\n"
            "hint: after a rotation, reopen the replica. After leaving, join in a new directory."
        )
    return Denied(
        "This agent is not a member of its fleet: it was revoked, or lacks its grant.\n"
        "hint: sync if it was admitted. Else an admin can `admit` its key, or invite it."
    )
