"""Unknown senders: members whose grants have not arrived yet, and holders of invites."""

from crdt_memory_integrity.authority import ControlState
from crdt_memory_integrity.names import CONTROL

from ..frames import sendable
from ..invite import Invite, credential
from ..log import Log, Problem
from ..messages import Proof
from .delivery import DeliveryTracker
from .keyring import Keyring
from .messages import JoinRefused, JoinRequest

_PROOF_BYTES_MAX = 32 * 1024 * 1024
_PROVERS_MAX = 16
_REFUSALS_MAX = 64


class JoinHandler:
    """A member's side."""

    def __init__(self, log: Log, keyring: Keyring) -> None:
        self._log = log
        self._keyring = keyring
        self._proofs: dict[bytes, dict[int, tuple[bytes, ...]]] = {}
        self._refusals: list[tuple[bytes, JoinRefused]] = []
        self._admitted = False

    def on_proof(self, sender: bytes, proof: Proof, control: ControlState) -> None:
        if sender in control.members:
            return
        pages = self._proofs.setdefault(sender, {})
        pages[proof.page] = proof.entries
        if len(pages) >= proof.pages:
            del self._proofs[sender]
            self._log.accept_proof(sender, [raw for n in sorted(pages) for raw in pages[n]])
        while len(self._proofs) > _PROVERS_MAX or self._proof_bytes() > _PROOF_BYTES_MAX:
            del self._proofs[next(iter(self._proofs))]

    def on_request(self, sender: bytes, request: JoinRequest) -> bool:
        """Whether the sender is a member now."""
        problem = self._log.redeem(request.secret, sender, request.name)
        if problem is None:
            self._admitted = True
        else:
            refusal = JoinRefused(request.nonce, *sendable(problem))
            self._refusals = [*self._refusals[1 - _REFUSALS_MAX :], (sender, refusal)]
        return problem is None

    def take_admitted(self) -> bool:
        """Whether, since the last call, an agent was admitted that waits for earlier entries."""
        admitted, self._admitted = self._admitted, False
        return admitted

    def frames(self) -> list[bytes]:
        refusals, self._refusals = self._refusals, []
        return [f for key, one in refusals for f in self._keyring.seal_for(key, CONTROL, one)]

    def _proof_bytes(self) -> int:
        pages = (page for proof in self._proofs.values() for page in proof.values())
        return sum(len(raw) for page in pages for raw in page)


class JoinAttempt:
    """The side of an agent with an invite. Its request waits on the stream for the issuer."""

    def __init__(self, invite: Invite, name: str, nonce: bytes, key: bytes) -> None:
        self.requested = False
        self.done = False  # It holds all that the issuer had when it let this agent in.
        self.total = 0  # How many entries that is, once it is known.
        self.problem: Problem | None = None
        self._invite = invite
        self._credential = credential(invite, key)
        self._name = name
        self._nonce = nonce
        self._goal: set[bytes] | None = None

    def frames(self, keyring: Keyring, stream: bytes, read_to: int) -> list[bytes]:
        if self.requested or self.done:
            return []
        self.requested = True
        request = JoinRequest(stream, read_to, self._nonce, self._credential, self._name)
        return keyring.seal_for(self._invite.issuer, CONTROL, request)

    def on_refused(self, sender: bytes, refusal: JoinRefused) -> None:
        if (sender, refusal.nonce) == (self._invite.issuer, self._nonce):
            self.problem = Problem(refusal.reason, refusal.detail)

    def check(self, log: Log, delivery: DeliveryTracker) -> None:
        issuer = self._invite.issuer
        if self._goal is None and issuer in delivery.holdings.get(CONTROL, ()):
            reports = [one[issuer] for one in delivery.holdings.values() if issuer in one]
            chains = [heads for report in reports for heads in report.heads.values()]
            self.total = sum(max(heads)[0] + 1 for heads in chains)
            self._goal = {entry_hash for heads in chains for _, entry_hash in heads}
        if self._goal:
            self._goal -= log.held(sorted(self._goal))
        self.done = self._goal == set()
