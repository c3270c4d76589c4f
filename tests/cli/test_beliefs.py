"""Writing and reading beliefs, as transcripts."""

from datetime import datetime

import pytest

from tests.cli.terminal import run, transcript

pytestmark = pytest.mark.usefixtures("desk")


def test_two_origins_dispute_until_a_revision_settles_it():
    transcript("""
        $ crdt-memory believe acme plan pro --confidence 0.6 --evidence "said on the phone"
        <told> acme plan = pro (0.60, agent:intake)
        $ crdt-memory believe acme plan free --confidence 0.95 --origin tool:stripe
        <booked> acme plan = free (0.95, tool:stripe)
        $ crdt-memory get acme plan
        acme plan = free (…), disputed: tool:stripe says free, intake says pro
        $ crdt-memory get acme plan --settled
        error: Not settled: acme plan = free …
        hint: `crdt-memory explain` shows the evidence.
        [1]
        $ crdt-memory explain acme plan
        acme plan = free (…), disputed: …
        ├─ tool:stripe via intake: acme plan = free (stated 0.95, weight …) <booked>
        └─ intake: acme plan = pro (stated 0.60, weight …) <told>
        evidence: said on the phone
        $ crdt-memory believe acme fee 79 --because <booked>
        <fee> acme fee = 79 (0.80, agent:intake)
        $ crdt-memory revise acme plan gold
        <gold> acme plan = gold (0.80, agent:intake)
        replaces …, …
        $ crdt-memory beliefs acme
        subject predicate value confidence markers
        acme fee 79 0.80 stale
        acme plan gold 0.80
        $ crdt-memory history acme plan
        id written status confidence origin statement
        <told> … ended 0.60 agent:intake acme plan = pro
        <booked> … ended 0.95 tool:stripe acme plan = free
        <gold> … live 0.80 agent:intake acme plan = gold
    """)


def test_denying_retracting_and_asking():
    transcript("""
        $ crdt-memory believe acme plan pro
        <pro> acme plan = pro (0.80, agent:intake)
        $ crdt-memory deny acme plan pro --origin tool:crm --confidence 0.3
        <no> acme plan is not pro (0.30, tool:crm)
        $ crdt-memory retract <no>
        <no> acme plan is not pro (0.30, tool:crm, retracted)
        $ crdt-memory mark-open acme renewal
        acme renewal = ?, open
        $ crdt-memory beliefs --marker open
        subject predicate value confidence markers
        acme renewal ? 0.00 open
        $ crdt-memory get acme owner
        error: Nothing is believed about 'owner' of 'acme'.
        hint: …
        [1]
    """)


def test_what_a_user_says_stays_with_that_user():
    transcript("""
        $ crdt-memory believe acme contact e-mail --user dana
        … acme contact = e-mail (0.80, user:dana, unverified)
        $ crdt-memory get acme contact --user dana
        acme contact = e-mail (0.80), unverified
        $ crdt-memory beliefs --user eve
        No beliefs match.
        $ crdt-memory beliefs
        No beliefs match.
        $ crdt-memory beliefs --user ""
        error: The user must be text that is not blank, not ''.
        hint: …
        [1]
    """)


def test_time_and_space():
    transcript("""
        $ crdt-memory believe acme plan free --valid-from 2020-01-01 --space private
        …
        $ crdt-memory believe acme plan pro --valid-from 2024-01-01 --space private
        …
        $ crdt-memory get acme plan --at 2022-06-01 --space private
        acme plan = free (0.80)
        $ crdt-memory beliefs
        No beliefs match.
    """)


def test_every_option_reaches_the_claim():
    claim = run(
        "believe acme seats 40 --confidence 0.5 --origin tool:crm --marker assumed"
        " --marker inferred --evidence invoice --valid-from 2020-01-01 --valid-to 2999-01-01"
        " --ttl 2h --layer working --metadata ticket=4211 --metadata url=a=b --json"
    ).json
    assert (
        claim.items()
        >= {
            "value": 40,
            "confidence": 0.5,
            "origin": "tool:crm",
            "markers": ["assumed", "inferred"],
            "evidence": "invoice",
            "valid_from": "2020-01-01T00:00:00+00:00",
            "valid_to": "2999-01-01T00:00:00+00:00",
            "layer": "working",
            "metadata": {"ticket": 4211, "url": "a=b"},
        }.items()
    )
    moment = datetime.fromisoformat
    lasts = moment(claim["expires_at"]) - moment(claim["written_at"])
    assert lasts.total_seconds() == pytest.approx(7200, abs=60)
    assert run("claim --json", claim["id"][:8]).json == claim
    assert "evidence invoice" in " ".join(run("claim", claim["id"]).out.split())


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("40", 40),
        ("-4.5", -4.5),
        ("true", True),
        ('["a", 1]', ["a", 1]),
        *((text, text) for text in ["007", "1.10", "1e5", "NaN", "[NaN]", '"a"', "9" * 20, "{a"]),
    ],
)
def test_a_value_is_json_only_if_that_loses_nothing(typed, value):
    stored = run("believe a b --json", typed).json["value"]
    assert (type(stored), stored) == (type(value), value)


def test_text_can_be_forced_and_can_start_with_a_dash():
    assert run("believe a b 40 --text --json").json["value"] == "40"
    assert run("believe --json -- a b --json").json["value"] == "--json"


def test_neighbourhoods_and_paths():
    for link in ("dana works_at acme", "acme hosted_in eu-west", "globex hosted_in eu-west"):
        run(f"relate {link}")
    run("believe acme plan pro")
    run("believe initech plan free")
    run("alias globex 'the Globex company'")
    transcript("""
        $ crdt-memory graph dana --depth 1
        dana
        └─ works_at → acme (0.80)
        acme
        └─ plan = pro (0.80)
        $ crdt-memory path dana "the Globex company"
        dana
        works_at → acme (0.80)
        hosted_in → eu-west (0.80)
        hosted_in ← globex (0.80)
        $ crdt-memory path dana initech
        error: No chain of up to 6 links joins 'dana' and 'initech'.
        hint: …
        [1]
        $ crdt-memory graph nobody
        error: Nothing is believed about 'nobody'.
        hint: …
        [1]
    """)
    whole = run("graph --json").json
    assert (len(whole["nodes"]), len(whole["edges"])) == (5, 3)
