"""The themes from which each seed draws a few."""

from . import _departures as departures
from . import _dishonest as dishonest
from . import _faults as faults
from . import _histories as histories
from . import _honest as honest
from . import _intent as intent
from . import _invites as invites
from . import _leases as leases
from . import _lessons as lessons
from . import _levels as levels
from . import _membership_intent as membership_intent
from . import _models as models
from . import _races as races
from . import _tenants as tenants
from . import _thieves as thieves
from ._oracles import check_alerts
from ._theme import Theme

ALWAYS = Theme([honest.believe, honest.believe, honest.revise, faults.partition, faults.heal])

THEMES = {
    "beliefs": Theme(
        [
            *(honest.deny, honest.relate, honest.batch, honest.retract, honest.ask),
            *(races.race_claims, races.reconsider, races.audit),
        ]
    ),
    "policy": Theme(
        [races.reconsider], [honest.define, honest.define, honest.alias, honest.trust, honest.tune]
    ),
    "histories": Theme([histories.timeline, histories.premise_chain, honest.retract]),
    "conversations": Theme([histories.conversation] * 3, [honest.define], level=2),
    "intent": Theme(
        [
            *(intent.override_policy, intent.check_last_word),
            *(intent.check_erasure, intent.check_digests, intent.check_hidden_text),
        ]
    ),
    "quorum": Theme(
        [honest.vote, honest.vote, honest.retract, races.vote_apart, races.vote_apart],
        first=honest.require_quorum,
    ),
    "notes": Theme([honest.remember, honest.remember, honest.archive, honest.restore, races.read]),
    "boards": Theme(
        [*[honest.edit] * 5, honest.erase, dishonest.edit_anywhere, races.race_edits, races.read]
    ),
    "erasure": Theme(
        [
            *(honest.erase, honest.erase, honest.erase, honest.batch),
            *(dishonest.erase_without_right, races.race_erasure, races.read),
        ]
    ),
    "authority": Theme(
        [
            *(dishonest.govern_without_right, dishonest.backdate),
            *(races.race_orders, races.race_claims, races.audit),
        ],
        [honest.grant, honest.grant, honest.revoke],
    ),
    "guard": Theme(
        [races.check_isolation],
        [honest.quarantine, honest.quarantine, honest.release, honest.publish],
        check=check_alerts,
    ),
    "lessons": lessons.THEME,
    "lies": Theme(
        [dishonest.equivocate, dishonest.withhold_body, dishonest.forge, dishonest.withhold_entries]
    ),
    "abuse": Theme(
        [
            *(dishonest.name_without_right, dishonest.name_without_right),
            *(dishonest.erase_without_right, dishonest.sign_malformed),
        ]
    ),
    "disks": Theme(
        [
            *(faults.crash, faults.cut_power, faults.back_up, faults.roll_back, faults.roll_back),
            *(faults.skew, faults.deliver_by_hand),
        ]
    ),
    "departures": departures.THEME,
    "invites": invites.THEME,
    "thieves": thieves.THEME,
    "membership": membership_intent.THEME,
    "leases": leases.THEME,
    "tenants": tenants.THEME,
    "models": models.THEME,
    "levels": levels.THEME,
}
