"""Plants bugs in compaction, one at a time, and shows that `fuzz --retention` finds each.

python -m tests.fuzzing.planted_retention [NAME ...]
"""

import sys
from unittest.mock import patch

from crdt_memory._model.retention import selection, slots
from crdt_memory._store import bridged, intake, log, past_horizon
from crdt_memory.testing._retention.scenario import Compacting
from crdt_memory.testing._schedule import run
from crdt_memory_integrity import bridges, checkpoints

SEEDS_MAX = 3000
BUGS = {}


def bug(owner, attribute, *themes):
    """The function gets the real one first, then its arguments. The themes' seeds are tried."""

    def register(function):
        BUGS[function.__name__] = (owner, attribute, function, set(themes))
        return function

    return register


@bug(selection._Selector, "_keep_needed", "premises")
def a_premise_is_dropped(real, self, going):
    pass


@bug(slots.SlotHistory, "tombstones", "premises")
def what_a_dropped_op_replaced_comes_back(real, self, going):
    return {}


@bug(slots.SlotHistory, "_last_dated", "conversations")
def an_ending_is_dropped_before_a_late_addition(real, self, now, then):
    return []


@bug(selection._Selector, "_spent_marks", "notes")
def a_retraction_goes_without_its_target(real, self, kind, going):
    return [op.id for op in self._of_kind(kind) if self._times.is_old(op)]


@bug(selection._Selector, "_readers_of", "quarantine")
def quarantine_orders_are_overlooked(real, self, scope):
    return real(self, scope)[-1:]


@bug(selection._Selector, "_closed_leases", "leases")
def a_release_goes_without_its_hold(real, self):
    self._is_open = lambda lease: False
    return [op.id for op in self._of_kind("lease") if op.expires is None]


@bug(bridges.Bridges, "drops", "backups")
def an_entry_is_dropped_by_its_position_alone(real, self, position, entry_hash, parent):
    return any(run.first <= position <= run.last for run in self._dropped._runs)


@bug(bridges.Bridges, "drops", "lies")
def a_false_parent_is_believed(real, self, position, entry_hash, parent):
    return self.has_dropped(position, entry_hash)


@bug(intake.Intake, "_admit_near_bridges", "clocks")
def a_late_copy_is_stored_again(real, self, entry, chain):
    with patch.object(chain.bridges, "drops", return_value=False):
        return real(self, entry, chain)


@bug(checkpoints.Checkpoints, "__init__", "rollbacks")
def a_void_checkpoint_counts(real, self, held, valid):
    real(self, held, frozenset(held))


@bug(log.Ancestry, "parents", "revocations")
def a_revocation_stops_at_a_bridge(real, self, entry_hash):
    return [parent for parent in [self.entries[entry_hash][1].parent] if parent in self.entries]


@bug(bridged, "entry_for_hole", "rollbacks", "away")
def holes_are_never_filled(real, *arguments):
    return None


@bug(past_horizon, "_dead_here_since", "away")
def as_of_goes_by_the_admins_cutoff_alone(real, *arguments):
    return []


def hunt(name):
    """The first seed that fails with the bug and passes without it, and how it failed."""
    owner, attribute, function, themes = BUGS[name]
    real = getattr(owner, attribute)
    for seed in range(SEEDS_MAX):
        if not themes.issubset((scenario := Compacting(seed)).themes):
            continue
        with patch.object(owner, attribute, lambda *a, **k: function(real, *a, **k)):
            error = run(scenario, scenario.steps).error
        if isinstance(error, AssertionError) and not run(scenario, scenario.steps).error:
            return seed, error
        if error:
            raise RuntimeError(f"seed {seed} fails for another reason") from error
    return None


def main():
    missed = False
    for name in sys.argv[1:] or BUGS:
        found = hunt(name)
        missed |= found is None
        said = f"seed {found[0]:4}  {str(found[1]).splitlines()[0]:.60}" if found else "MISSED"
        print(f"{name:46} {said}", flush=True)
    return missed


if __name__ == "__main__":
    sys.exit(main())
