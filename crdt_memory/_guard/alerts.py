"""Alerts: the detectors' findings, plug-ins' signed findings and forks, less what was dismissed."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from hashlib import sha256
from typing import Any

from crdt_memory._beliefs.lens import Lens, id_digits
from crdt_memory._beliefs.records import Claim
from crdt_memory._errors import Invalid
from crdt_memory._fleet.policy_writer import set_policy
from crdt_memory._model.op import Op
from crdt_memory._model.policy import Rules
from crdt_memory._store import arguments
from crdt_memory._store.arguments import to_datetime
from crdt_memory._store.feed import LogCache, LogChanges
from crdt_memory._store.log import Fork
from crdt_memory._store.queries.guard import unjudged_valid, unjudged_watched
from crdt_memory._store.replica import Replica
from crdt_memory_integrity import origins
from crdt_memory_integrity.detectors import DETECTORS
from crdt_memory_integrity.entry import decode_header
from crdt_memory_integrity.names import CONTROL, PRIVATE

from .analysis import Analyses, accused, reading, writer_of
from .findings import DISMISSAL, FINDING, IDS_AN_OP, FindingIndex, dismissed_ids, signed
from .naming import pick
from .records import Alert
from .volume import VOLUME, volume_alerts

FORK = "fork"
_FORK_REASON = (
    "One key signed two entries at one position: a restored backup, a clone or a stolen key."
)


class _AllSpaces:
    """Every writer's signals, and the lesson that each experience would support."""

    def __init__(self, replica: Replica) -> None:
        self._analyses = replica.service(Analyses)
        self.findings = FindingIndex()
        self.experiences: dict[int, tuple[bytes, bytes]] = {}  # Its lesson's id, and its own.

    def advance(self, changes: LogChanges) -> bool:
        for n in changes.changed:
            self.findings.remove(n)
            self.experiences.pop(n, None)
        for numbers in (changes.changed, changes.arrived):
            for row, analysis in self._analyses.of(numbers):
                self.findings.add(row, analysis)
                if analysis.lesson:
                    self.experiences[row.n] = (analysis.lesson, row.id)
        return True


def _cache(replica: Replica) -> LogCache[None, _AllSpaces]:
    return replica.log_cache(lambda _: _AllSpaces(replica), 1)


def experiences_behind(replica: Replica, low: bytes, high: bytes) -> list[bytes]:
    """The ids of the experiences, hidden or not, whose lesson's id lies in a range."""
    with reading(replica, replica.service(_cache), None) as held:
        return [id for lesson, id in held.experiences.values() if low <= lesson <= high]


def listed(replica: Replica) -> list[Alert]:
    """Every alert, oldest first. What is dismissed and what is new of one kind are listed apart."""
    with reading(replica, replica.service(_cache), None) as held:
        alerts = _alerts(replica, held.findings)
    alerts += volume_alerts(replica)
    return sorted(alerts, key=lambda alert: (alert.since, alert.id, alert.dismissed))


def _alerts(replica: Replica, index: FindingIndex) -> list[Alert]:
    rules = replica.rules()
    evidence: defaultdict[tuple[bytes, str, bool], dict[bytes, Op]] = defaultdict(dict)
    reasons: dict[str, str] = {}
    for finding in index.findings(replica):
        ops = unjudged_valid(replica.db, finding.ids)
        writer, _ = accused(rules, ops[0])
        evidence[writer, finding.kind, finding.dismissed].update((op.id, op) for op in ops)
        reasons[finding.kind] = min(finding.reason, reasons.get(finding.kind, finding.reason))
    alerts = [
        _alert(rules, writer, kind, reasons[kind], ops.values(), dismissed)
        for (writer, kind, dismissed), ops in evidence.items()
    ]
    dismissals = dismissed_ids(rules)
    forks = (fork for fork in replica.log.forks() if fork.space != PRIVATE)
    alerts += (_fork_alert(rules, fork, dismissals) for fork in forks)
    return alerts


def find(replica: Replica, alert: Alert | str) -> Alert:
    """The alert with this id, or start of one: its open part, if it has one."""
    alerts = sorted(listed(replica), key=lambda each: not each.dismissed)
    return pick("alert", alert, {each.id: each for each in alerts}, "guard alerts")


def dismiss(replica: Replica, alert: Alert | str) -> Alert:
    held = find(replica, alert)
    # What the admin looked at is what is dismissed, though more may have arrived since.
    seen = alert if isinstance(alert, Alert) else held
    ids = [bytes.fromhex(id) for id in seen.claims or [seen.id]]
    _sign(replica, DISMISSAL, {"kind": seen.kind}, ids)
    return replace(seen, dismissed=True)


def run_plug_in(replica: Replica, detector: Callable[[Sequence[Claim]], Iterable[Any]]) -> None:
    """Give it each writer's history, outside any transaction, and sign what is new in its reply."""
    kind = getattr(detector, "__name__", type(detector).__name__).strip("<>_").replace("_", "-")
    if not callable(detector) or kind in (*DETECTORS, FORK, VOLUME, ""):
        raise Invalid(
            f"{detector!r:.60} cannot be a detector.\n"
            "hint: pass a function from a list of claims to the suspicious ones, with its own name."
        )
    with replica.db.read():
        replica.grant_for(CONTROL)
        found_before = signed(replica.rules(), FINDING)
        known = {id for value in found_before if value["kind"] == kind for id in value["claims"]}
        histories = _histories(replica)
    found: set[bytes] = set()
    for history in histories:
        reply = arguments.several("detector's reply", detector(history) or ())
        named = {id_digits(claim) for claim in reply}
        if not named <= {claim.id for claim in history}:
            raise Invalid(
                f"The detector {kind!r} named a claim that it was not given.\n"
                "hint: return some of the claims in its argument, or their whole ids."
            )
        found.update(map(bytes.fromhex, named))
    reason = (detector.__doc__ or "").strip().partition("\n")[0] or f"Found by {kind}."
    _sign(replica, FINDING, {"kind": kind[:64], "reason": reason[:500]}, sorted(found - known))


def _histories(replica: Replica) -> list[tuple[Claim, ...]]:
    histories: defaultdict[bytes, list[Claim]] = defaultdict(list)
    for op in sorted(unjudged_watched(replica.db), key=lambda op: (op.time, op.id)):
        if op.space != PRIVATE:
            claim = Lens(replica, op.space, op.scope).claim(op)
            histories[writer_of(replica.fleet, op)].append(claim)
    return list(map(tuple, histories.values()))


def _sign(replica: Replica, topic: str, fields: dict[str, str], ids: list[bytes]) -> None:
    """Each op has a name of its own, so what two admins sign at once adds up."""
    chunks = [ids[at : at + IDS_AN_OP] for at in range(0, len(ids), IDS_AN_OP)]
    label = fields["kind"].encode()
    values = {sha256(label + b"".join(c)).digest(): {**fields, "claims": c} for c in chunks}
    set_policy(replica, topic, values)


def _alert(
    rules: Rules, writer: bytes, kind: str, reason: str, evidence: Iterable[Op], dismissed: bool
) -> Alert:
    ops = sorted(evidence, key=lambda op: (op.time, op.id))
    agent = rules.name(ops[0].author)
    _, of_origin = accused(rules, ops[0])
    return Alert(
        id=sha256(writer + kind.encode()).hexdigest(),
        kind=kind,
        reason=reason,
        space=ops[0].space,
        user=None if of_origin else ops[0].user,
        tenant=None if of_origin else ops[0].tenant,
        origin=rules.origin(ops[0]),
        agent=agent,
        agents=tuple(sorted({rules.name(op.author) for op in ops})),
        claims=tuple(op.id.hex() for op in ops),
        since=to_datetime(ops[0].time),
        dismissed=dismissed,
    )


def _fork_alert(rules: Rules, fork: Fork, dismissed: defaultdict[str, set[bytes]]) -> Alert:
    id = sha256(b"".join(header for header, _ in fork.proof)).digest()
    agent = rules.name(fork.author)
    return Alert(
        id=id.hex(),
        kind=FORK,
        reason=_FORK_REASON,
        space=fork.space,
        user=None,
        origin=origins.of_agent(agent),
        agent=agent,
        agents=(agent,),
        claims=(),
        since=to_datetime(max(decode_header(header).time for header, _ in fork.proof)),
        dismissed=id in dismissed[FORK],
        proof=fork.proof,
    )
