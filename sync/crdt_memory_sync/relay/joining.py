"""Unknown senders: members whose grants have not arrived yet, and holders of invites."""

from collections.abc import Iterable
from itertools import accumulate
from math import inf

from crdt_memory_integrity.authority import ControlState
from crdt_memory_integrity.names import CONTROL

from ..backoff import Backoff
from ..frames import sendable
from ..invite import Invite, credential
from ..log import Head, Log, Problem
from ..messages import Proof
from .delivery import DeliveryTracker
from .keyring import Keyring
from .messages import REPORTED_HEADS_MAX, JoinRefused, JoinRequest, Welcome
from .topics import Frame

_PROOF_BYTES_MAX = 32 * 1024 * 1024
_NAMES_BYTES_MAX = 64 * 1024  # What a frame has room for, beside the most heads.
_PROVERS_MAX = 16
_REFUSALS_MAX = 64


class JoinHandler:
    """A member's side."""

    def __init__(self, log: Log, keyring: Keyring) -> None:
        self._log = log
        self._keyring = keyring
        self._proofs: dict[bytes, dict[int, tuple[bytes, ...]]] = {}
        self._refusals: list[tuple[bytes, JoinRefused]] = []
        self._admitted: list[bytes] = []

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
            self._admitted.append(sender)
        else:
            refusal = JoinRefused(request.nonce, *sendable(problem))
            self._refusals = [*self._refusals[1 - _REFUSALS_MAX :], (sender, refusal)]
        return problem is None

    @property
    def has_admitted(self) -> bool:
        """Whether, since the last `frames`, an agent was admitted that waits for its past."""
        return bool(self._admitted)

    def frames(self, delivery: DeliveryTracker) -> list[Frame]:
        answers: list[tuple[bytes, JoinRefused | Welcome]] = [*self._refusals]
        for key in dict.fromkeys(self._admitted) if self._keyring.level > 1 else ():
            spaces = frozenset(
                space for space, readers in delivery.readers.items() if key in readers
            )
            heads = delivery.heads.within(spaces).heads("")[:REPORTED_HEADS_MAX]
            sizes = accumulate(len(head.space.encode()) for head in heads)
            fitting = (
                head for head, size in zip(heads, sizes, strict=True) if size < _NAMES_BYTES_MAX
            )
            answers.append((key, Welcome(tuple(fitting))))
        self._refusals, self._admitted = [], []
        return [f for key, one in answers for f in self._keyring.seal_for(key, CONTROL, one)]

    def _proof_bytes(self) -> int:
        pages = (page for proof in self._proofs.values() for page in proof.values())
        return sum(len(raw) for page in pages for raw in page)


class JoinAttempt:
    """The side of an agent with an invite. Its request waits on the stream for the issuer."""

    def __init__(self, invite: Invite, name: str, nonce: bytes, key: bytes) -> None:
        self.requested = False
        self._answered = False
        self.done = False  # It holds all that the issuer had when it let this agent in.
        self.total = 0  # How many entries that is, once it is known.
        self.problem: Problem | None = None
        self.level = 1 if invite.others is None else 2
        self.goal: list[Head] | None = None  # Those of the issuer's heads that have not come yet.
        self._invite = invite
        self._retry = Backoff(10, 300)
        self._credential = credential(invite, key)
        self._name = name
        self._nonce = nonce

    @property
    def wake_at(self) -> float:
        """At level 2 a request is not read back, so it is repeated until it is answered."""
        return self._retry.until if self.level > 1 and not (self._answered or self.done) else inf

    def frames(self, keyring: Keyring, stream: bytes, read_to: int, now: float) -> list[Frame]:
        if self.done or (self.requested and now < self.wake_at):
            return []
        self.requested = True
        self._retry.fail(now)
        request = JoinRequest(stream, read_to, self._nonce, self._credential, self._name)
        return keyring.seal_for(self._invite.issuer, CONTROL, request)

    def on_answer(self, sender: bytes, answer: JoinRefused | Welcome) -> None:
        if sender != self._invite.issuer:
            return
        if isinstance(answer, Welcome):
            self._answered = True
            self.wait_for(answer.heads)
        elif answer.nonce == self._nonce:
            self._answered, self.problem = True, Problem(answer.reason, answer.detail)

    def wait_for(self, heads: Iterable[Head]) -> None:
        if self.goal is None:
            self.goal = list(heads)
            self.total = sum(head.position + 1 for head in self.goal)

    def on_level_1_reports(self, delivery: DeliveryTracker) -> None:
        """There the issuer's reports serve as a welcome, and that on the control space is last."""
        issuer = self._invite.issuer
        if issuer in delivery.holdings.get(CONTROL, ()):
            self.wait_for(
                Head(space, author, *head)
                for space, reports in delivery.holdings.items()
                if issuer in reports
                for author, heads in reports[issuer].heads.items()
                for head in heads
            )

    def check(self, delivery: DeliveryTracker) -> None:
        if self.goal is not None:
            self.goal = delivery.lacking(self.goal)
            self.done = not self.goal
