"""Copies of members' keys, old or current, in other hands."""

from typing import Any

from crdt_memory._errors import NotFound
from crdt_memory._fleet.revocation import current_heads
from crdt_memory_integrity.control_state import ROTATION_LABEL
from crdt_memory_integrity.entry import Entry, sign_entry
from crdt_memory_integrity.keys import SigningKey
from crdt_memory_integrity.names import CONTROL, SHARED
from crdt_memory_integrity.ops import Body

from . import _departures, _races, _signing
from ._step_context import StepContext
from ._theme import Theme


class Thief:
    """It holds a key of the step's agent, and knows what that agent does."""

    def __init__(self, step: StepContext, key: SigningKey | None = None) -> None:
        self._step, self._replica = step, step.agent._replica
        self.key = key or step.one(list(step.simulation._find(step.agent).all_keys().values()))
        with self._replica.db.read():
            authority = self._replica.authority()
        grants = authority.state().members.get(self.key.public) or authority.grants_of(
            self.key.public
        )
        if step.agent is step.simulation[0] or not grants or authority.level < 2:
            raise NotFound("There is nothing to steal.")  # Every check needs the founder.
        self._grant = step.one(grants)

    def leave(self) -> Entry:
        return self.sign(CONTROL, self.departure("leave"))

    def rotate(self, new: SigningKey | None = None) -> Entry:
        """From then on it signs with the new key."""
        new = new or self._step.new_key()
        entry = self.sign(CONTROL, self.rotation(new))
        self.key, self._grant = new, self._grant.rotated(entry.op_ids()[0], new.public)
        return entry

    def write(self) -> Entry:
        voice = {"voice": self._grant.voice} if self._grant.voice else {}
        return self.sign(SHARED, _signing.claim(self._step) | voice)

    def departure(self, kind: str) -> Body:
        """It may disown all that the key has written."""
        with self._replica.db.read():
            heads = self._step.one([{}, current_heads(self._replica, self.key.public)])
        return {"kind": kind, "grant": self._grant.id, "heads": heads}

    def rotation(self, new: SigningKey) -> Body:
        proof = new.sign(ROTATION_LABEL, self._replica.fleet + self._grant.id)
        return self.departure("rotate") | {"key": new.public, "proof": proof}

    def sign(self, space: str, *bodies: Body) -> Entry:
        """At the end of the key's chain, or on a branch from its start."""
        step, replica = self._step, self._replica
        with replica.db.read():
            head = step.one([None, *replica.log.heads(space, self.key.public)])
        entry = sign_entry(
            self.key,
            [_signing.raw_payload(step, body) for body in bodies],
            fleet=replica.fleet,
            space=space,
            grant=self._grant.id,
            position=head.position + 1 if head else 0,
            parent=head.hash if head else None,
            time=step.one([1, replica.world.now()]),
        )
        step.dishonest.update(entry.op_ids())
        return entry


def steal(step: StepContext) -> None:
    """Rotate, perhaps twice, and write as the victim."""
    thief, peer = Thief(step), step.anyone()
    for _ in range(step.one([1, 1, 2])):
        _signing.hand(peer, thief.rotate())
        _signing.hand(peer, thief.write())


def depart_twice(step: StepContext) -> None:
    """Each departure goes to a different peer."""
    key = Thief(step).key
    for thief in (Thief(step, key), Thief(step, key)):
        _signing.hand(step.anyone(), thief.rotate() if step.chance(0.6) else thief.leave())


def depart_wrongly(step: StepContext) -> None:
    """With a bad proof, from another's grant, with a second op, or to the same key."""
    thief, victim = Thief(step), step.another()._replica.key.public
    good = thief.rotation(step.one([thief.key, step.new_key()]))
    grant = step.one(list(step.agent._replica.control().depths))
    choices: list[list[Body]] = [
        [good | {"key": victim}],
        [thief.departure("leave") | {"grant": grant}],
        [good, {"kind": "grant", "key": thief.key.public, "name": "thief", "role": "writer"}],
        [good],
    ]
    _signing.hand(step.anyone(), thief.sign(CONTROL, *step.one(choices)))


def misuse_voice(step: StepContext) -> None:
    """A claim or an erasure that leaves out its author's voice, or borrows another's."""
    target = [bytes.fromhex(step.target())]
    claim = _signing.claim(step) | {"replaces": target}
    body = step.one([claim, claim, {"kind": "erase", "targets": target}])
    voices: list[dict[str, Any]] = [{}, {"voice": step.another()._replica.signer()}]
    payload = _signing.raw_payload(step, body | step.one(voices))
    _signing.hand(step.anyone(), _signing.sign(step, SHARED, [payload]))


def race_theft(step: StepContext) -> None:
    _races.race_revocation(step, [step.one([_departures.rotate, steal]), steal])


THEME = Theme(
    [steal, depart_twice, depart_wrongly, misuse_voice, race_theft, _departures.rotate],
    [_departures.end_grants],
    level=2,
)
