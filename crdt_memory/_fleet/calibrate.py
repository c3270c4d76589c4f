"""`fleet.calibrate()`: learn from the claims held, and publish the result as policy."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from hashlib import sha256

from crdt_memory._beliefs.lens import Lens
from crdt_memory._errors import Invalid
from crdt_memory._model import policy as rules
from crdt_memory._model.calibration import Question, learn
from crdt_memory._model.fusion import Calibration, Opinion
from crdt_memory._model.op import Op
from crdt_memory._store import arguments
from crdt_memory._store.replica import Replica
from crdt_memory_integrity.names import CONTROL, PRIVATE, SHARED, loose

from .policy_writer import set_policy
from .records import CalibrationReport, OriginRating


class CalibrateVerbs:
    _replica: Replica

    def calibrate(
        self, *, spaces: Iterable[str] = (SHARED,), dry_run: bool = False
    ) -> CalibrationReport:
        """Learn each origin's reliability, and have every replica weigh by it.

        It reads the live claims in `spaces` that belong to no user, and replaces the last
        calibration: `spaces=()` withdraws it. A dry run publishes nothing, and needs no admin.
        It needs no labels, but learns from any claim that a trusted origin marked `confirmed`.
        """
        return calibrate(self._replica, arguments.space_names(spaces), dry_run=bool(dry_run))


def calibrate(replica: Replica, spaces: list[str], *, dry_run: bool) -> CalibrationReport:
    if PRIVATE in spaces:
        raise Invalid(
            "A calibration is published to the whole fleet, so it cannot read `private`.\n"
            "hint: name only spaces that are replicated."
        )
    survey = _Survey()
    with replica.db.read():
        if not dry_run:
            replica.grant_for(CONTROL)  # Refuse before the slow part.
        for space in spaces:
            survey.read(Lens(replica, space))

    # Unverified origins are rated only against each other. Nothing they say can move the weight
    # of a trusted claim.
    trusted, unverified = learn(survey.trusted), learn(survey.unverified)
    model = Calibration(
        {**unverified.calibration.factors, **trusted.calibration.factors},
        trusted.calibration.coincidences,
        {**unverified.calibration.blocs, **trusted.calibration.blocs},
        trusted.calibration.scales,
        trusted.calibration.powers,
    )
    if not dry_run:
        _publish(replica, model)
    return CalibrationReport(
        questions=trusted.questions + unverified.questions,
        origins=survey.ratings(unverified.reliability | trusted.reliability, model.blocs),
        dry_run=dry_run,
    )


@dataclass(slots=True)
class _Survey:
    """The questions that several origins answered, and those origins' names."""

    trusted: list[Question] = field(default_factory=list)
    unverified: list[Question] = field(default_factory=list)
    names: dict[bytes, str] = field(default_factory=dict)
    answered: dict[bytes, int] = field(default_factory=dict)

    def read(self, lens: Lens) -> None:
        for name in lens.slot_names():
            tally = lens.tally(name)
            if tally.many or len(tally.heard) < 2:  # No values compete.
                continue
            spoken = [
                (op, opinion)
                for op, opinion in tally.opinions(tally.heard)
                if lens.rules.trusts(op.origin) == tally.trusted
            ]
            truth = _confirmed_value(spoken) if tally.trusted else None
            if truth is not None:
                spoken = [(op, opinion) for op, opinion in spoken if "confirmed" not in op.markers]
            origins = {opinion.origin: op for op, opinion in spoken if not opinion.denies}
            if len(origins) < (2 if truth is None else 1):
                continue
            tier = self.trusted if tally.trusted else self.unverified
            tier.append(
                Question(loose(name.predicate or ""), [opinion for _, opinion in spoken], truth)
            )
            for origin, op in origins.items():
                self.names[origin] = lens.rules.origin(op)
                self.answered[origin] = self.answered.get(origin, 0) + 1

    def ratings(
        self, reliability: Mapping[bytes, float], blocs: Mapping[bytes, bytes]
    ) -> tuple[OriginRating, ...]:
        ratings = (
            OriginRating(
                origin=self.names[origin],
                reliability=round(rate, 4),
                questions=self.answered[origin],
                copies=self.names[blocs[origin]] if origin in blocs else None,
            )
            for origin, rate in reliability.items()
        )
        return tuple(sorted(ratings, key=lambda rating: (-rating.reliability, rating.origin)))


def _confirmed_value(spoken: Iterable[tuple[Op, Opinion]]) -> bytes | None:
    """Confirmations that disagree confirm nothing."""
    values = {
        opinion.value for op, opinion in spoken if "confirmed" in op.markers and not opinion.denies
    }
    return values.pop() if len(values) == 1 else None


def _publish(replica: Replica, model: Calibration) -> None:
    with replica.db.write():
        if replica.authority().level < 2:  # 0.1 would pass over these, and answer otherwise.
            model = replace(model, scales={}, powers={})
        shards = {sha256(name).digest(): shard for name, shard in model.to_policy().items()}
        # Withdrawn names too: whoever withdrew them may yet be rolled back.
        outdated = dict.fromkeys(replica.authority().policy_names(rules.CALIBRATION))
        set_policy(replica, rules.CALIBRATION, outdated | shards)
