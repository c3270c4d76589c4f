"""Plants bugs, one at a time, and shows that the fuzzer finds each.

    python -m tests.fuzzing.planted [--show] [NAME ...]

Each bug swaps one function of the product for a plausible mistake, in this process only.
"""

import argparse
import sys
import time
from contextlib import contextmanager
from dataclasses import replace
from unittest.mock import patch

from crdt_memory import Memory, StorageError
from crdt_memory._beliefs import lens
from crdt_memory._fleet import departure, policy_writer, revocation
from crdt_memory._guard import pairs
from crdt_memory._model import leases, policy, visibility
from crdt_memory._model.op import Party, Status
from crdt_memory._model.replacement import naming, quorum, slots, statuses, tombstones
from crdt_memory._model.scopes import user_in
from crdt_memory._net.log import ReplicaLog
from crdt_memory._recall import indexer
from crdt_memory._store import fold, past
from crdt_memory._store.replica import Replica
from crdt_memory.testing._builtin import BuiltIn
from crdt_memory.testing._replicas import decode_once
from crdt_memory.testing._schedule import explain, run, shrink
from crdt_memory_integrity import authority, control_state, derivation, keys
from crdt_memory_sync import announce, compare, gaps, link, state

SEEDS_MAX = 1000
BUGS, LIKELY_THEMES = {}, {}


def bug(owner, attribute, theme=None):
    """The function gets the real one first, then its arguments. The theme's seeds go first."""

    def register(function):
        BUGS[function.__name__] = (owner, attribute, function)
        LIKELY_THEMES[function.__name__] = theme
        return function

    return register


# The fold


@bug(fold.Fold, "_presume", "authority")
def entries_after_a_revocation_count(real, self, header):
    return True


@bug(fold.Fold, "finish", "authority")
def a_revocation_voids_nothing_already_held(real, self):
    pass


@bug(fold.Fold, "_put", "beliefs")
def a_replacement_that_arrives_first_is_missed(real, self, chain, new, *, incoming):
    real(self, chain, new, incoming=set())


@bug(fold.Fold, "_carriers", "authority")
def a_repeated_op_is_judged_by_its_first_entry(real, self, n):
    return real(self, n)[:1]


@bug(fold.Fold, "_is_erased", "erasure")
def an_erasure_outlives_its_revocation(real, self, op):
    return op.status == Status.ERASED or real(self, op)


@bug(fold, "erases", "abuse")
def any_writer_can_erase(real, db, op_id, space, author):
    authors = db.rows("SELECT DISTINCT author FROM heads")
    return any(real(db, op_id, space, anyone) for (anyone,) in authors)


@bug(fold, "may_replace", "abuse")
def any_claim_can_bury_any_other(real, *arguments):
    return True


@bug(derivation, "_winning_policy", "authority")
def a_deeper_admins_policy_can_win(real, ops):
    return real([(setting._replace(depth=0), body) for setting, body in ops])


@bug(keys, "verify", "lies")
def signatures_are_not_checked(real, *arguments):
    return True


# Reading


@bug(slots, "conforms", "guard")
def the_fast_read_believes_a_void_tip(real, *arguments):
    return True


@bug(slots.Slots, "_keeps_buried", "policy")
def the_fast_read_believes_a_doubted_tip(real, self, op, definition):
    return real(self, op, definition) or slots.conforms(self._viewer, definition, op)


@bug(statuses.ClaimStatuses, "_behind_unverified", "policy")
def an_erased_premise_revives_old_history(real, self, reached):
    return ()


@bug(quorum.Rounds, "whole", "quorum")
def a_round_is_superseded_only_in_part(real, self, op):
    return [op]


@bug(visibility.Viewer, "authority", "models")
def a_model_overrides_a_tool(real, self, op):
    return 2 * self.trusted(op)


@bug(visibility.Viewer, "_own", "beliefs")
def one_users_retraction_reaches_all(real, self, op):
    found = real(self, op)
    return found._replace(scope=b"") if op.kind == "retract" else found


@bug(policy.Rules, "setting", "lessons")
def one_user_is_a_quorum(real, self, name):
    return 1 if name == "lesson_quorum" else real(self, name)


@bug(pairs.Pairs, "settle", "lessons")
def pairing_spares_lessons_already_counted(real, self):
    real(self)
    return set()


@bug(visibility.Viewer, "counts", "boards")
def a_void_edit_stays_on_its_board(real, self, op):
    return real(self, op) or (op.kind in ("edit", "text") and op.status == Status.VOID)


@bug(slots.Slots, "_anchored", "histories")
def a_window_stops_at_a_withdrawn_claim(real, self, window, statuses):
    return slots.start_of(window[0]) > slots.start_of(window[-1])


@bug(slots, "walk_ops", "histories")
def a_status_is_not_sought_behind_a_hidden_replacer(real, ops, replacers):
    return ops


@bug(lens._Visibilities, "current", "histories")
def a_visibility_outlives_a_policy_or_erasure(real, self):
    return self._held[2]


@bug(visibility.Viewer, "_combine", "histories")
def a_visibility_is_kept_while_a_premise_is_missing(real, self, op):
    return real(self, op)._replace(final=True)


@bug(visibility, "scopes_read", "tenants")
def a_tenants_user_reads_a_namesake_with_no_tenant(real, scope):
    return (*real(scope)[:-1], user_in(scope), scope) if len(real(scope)) == 3 else real(scope)


@bug(Party, "is_behind", "tenants")
def an_order_on_a_user_leaves_out_the_tenant(real, self, fleet, op):
    return real(self._replace(tenant=None) if self.user else self, fleet, op)


# What a call was for


@bug(policy_writer, "_dependable_test", "intent")
def a_setting_names_only_the_last_ones(real, replica):
    return lambda op: True


@bug(tombstones.Eraser, "with_dependents", "intent")
def what_rests_on_an_erased_user_is_everyones(real, self, targets):
    return list(targets)


@bug(tombstones.Eraser, "_replaced_by", "intent")
def an_erasure_revives_what_was_replaced(real, self, erased, chosen):
    return ()


@bug(tombstones.Eraser, "late", "intent")
def an_unsynced_erasure_is_never_finished(real, self, erased, seen_private):
    return self.plan([])


@bug(naming, "_own_hidden", "intent")
def a_quarantined_word_is_not_replaced(real, *arguments):
    return []


@bug(naming, "walk_ops", "intent")
def a_word_renews_a_quarantined_revision(real, ops, targets):
    return ops


@bug(indexer.Indexer, "_stands", "intent")
def quarantined_notes_are_indexed(real, self, lens, op):
    return real(self, lens, op) or lens.visibility(op).quarantined


@bug(Memory, "digest", "intent")
def the_digest_leaves_out_policy(real, self, space="shared", *, policy=False):
    return real(self, space)


# Levels, voices, departures and invites


@bug(control_state, "level_of", "levels")
def level_2_fields_count_in_format_1(real, body):
    return 1


@bug(Replica, "require_level", "levels")
def a_level_1_fleet_writes_level_2_ops(real, self, level, feature):
    pass


@bug(control_state.Grant, "allows", "thieves")
def any_voice_can_be_borrowed(real, self, fleet, body, level):
    return real(replace(self, voice=body.get("voice")), fleet, body, level)


@bug(control_state.Grant, "rotated", "membership")
def a_rotated_key_is_a_new_witness(real, self, op_id, key):
    return replace(real(self, op_id, key), voice=self.voice)


@bug(authority.Authority, "_is_proven", "thieves")
def a_rotation_needs_no_proof(real, self, body):
    return True


@bug(derivation, "_depart", "thieves")
def only_one_of_two_departures_counts(real, state, grant, entries):
    return real(state, grant, [min(entries, key=lambda entry: entry.hash)])


@bug(departure, "current_heads", "membership")
def a_departure_disowns_earlier_writes(real, replica, key):
    return {}


@bug(fold, "_in_time", "membership")
def an_expiry_voids_unseen_writes(real, header, cutoff):
    return False


@bug(revocation, "_lineage", "membership")
def a_revocation_misses_rotated_keys(real, replica, key):
    return list(replica.authority().grants_of(key))


@bug(revocation, "_confirmed_heads", "membership")
def confirming_a_theft_loses_writes_for_good(real, replica, grant, departure):
    return dict(departure.heads)


@bug(policy.Rules, "hides", "membership")
def a_rotation_ends_a_quarantine(real, self, order, op):
    return order.hides(self.fleet, op, [op.author])


@bug(derivation, "_note_invite", "invites")
def a_withdrawal_is_forgotten(real, state, op_id, body, entry):
    if body["kind"] != "withdraw":
        real(state, op_id, body, entry)


# Leases


@bug(leases, "next_move", "leases")
def outranking_a_bid_takes_the_lease(real, ranked, bid, now):
    move = real(ranked, bid, now)
    return leases.Move.TAKE if bid and move is leases.Move.WAIT else move


@bug(leases, "open_ops", "leases")
def the_hold_that_arrived_first_stands(real, *arguments):
    return sorted(real(*arguments), key=lambda op: (not op.held, op.n))


# The protocol


@bug(compare, "_reconcile")
def a_lost_announcement_is_never_repaired(real, *arguments):
    pass


@bug(ReplicaLog, "_heads", "lies")
def only_one_branch_of_a_fork_is_offered(real, self, chain):
    return tuple(sorted(real(self, chain))[-1:])


@bug(gaps, "consider", "lies")
def missing_bodies_are_never_fetched(real, *arguments):
    pass


@bug(link.PeerLink, "shares")
def a_space_goes_to_any_member(real, self, space):
    return space != "private"


@bug(state.State, "readable", "authority")
def a_narrowed_member_keeps_its_spaces(real, self, key):
    return self.__dict__.setdefault(f"first grants of {key.hex()}", real(self, key))


@bug(announce, "on_heads")
def announcements_are_echoed(real, state, link, heads):
    real(state, link, heads)
    announce.send_heads(
        state, link, [head for head in heads if head in state.heads.of(head.chain)][:1]
    )


@bug(past, "at_time")
def as_of_goes_by_the_authors_clocks(real, replica, time):
    (last,) = replica.db.row("SELECT max(n) FROM entries WHERE time <= ?", time)
    return real(replica, time)._replace(last=last)


@contextmanager
def planted(name):
    owner, attribute, function = BUGS[name]
    real = getattr(owner, attribute)
    try:
        with patch.object(owner, attribute, lambda *a, **k: function(real, *a, **k)):
            yield
    finally:
        decode_once.cache_clear()  # It may remember a forgery as good.


def hunt(name, seeds=range(SEEDS_MAX)):
    """The first seed that fails with the bug and passes without it, and how it failed."""
    for seed in sorted(seeds, key=lambda seed: LIKELY_THEMES[name] not in BuiltIn(seed).themes):
        scenario = BuiltIn(seed)
        with planted(name):
            outcome = run(scenario, scenario.steps)
        # The product may notice the damage first. Any other exception is the planting's own fault.
        is_noticed = isinstance(outcome.error, AssertionError | StorageError)
        if is_noticed and not run(scenario, scenario.steps).error:
            return seed, scenario, outcome
        if outcome.error:
            raise RuntimeError(f"seed {seed} fails for another reason") from outcome.error
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help="the default is every bug")
    parser.add_argument("--show", action="store_true", help="shrink and print each failure")
    options = parser.parse_args()
    if unknown := set(options.names) - BUGS.keys():
        parser.error(f"there is no bug {min(unknown)}; the bugs are: {', '.join(BUGS)}")
    missed, started = [], time.process_time()
    for name in options.names or BUGS:
        if (found := hunt(name)) is None:
            missed.append(name)
            print(f"{name:48} MISSED in {SEEDS_MAX} schedules", flush=True)
            continue
        seed, scenario, outcome = found
        print(f"{name:48} seed {seed:3}  {str(outcome.error).splitlines()[0]:.60}", flush=True)
        if options.show:
            with planted(name):
                print(explain(seed, scenario, shrink(scenario, outcome), "this command"), "\n")
    total, seconds = len(options.names or BUGS), time.process_time() - started
    print(f"Found {total - len(missed)} of {total}, in {seconds:.0f} CPU seconds.")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
