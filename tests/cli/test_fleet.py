"""Members, policy, deltas and upkeep, as transcripts."""

import apsw
import pytest

from tests.cli.terminal import run, transcript

pytestmark = pytest.mark.usefixtures("desk")


def carry(source, target):
    run(f"delta carried --dir {source}")
    run(f"apply carried --dir {target}")


def test_init_twice_keeps_the_first_replica():
    transcript("""
        $ crdt-memory init --dir other --name desk
        Made a replica and its fleet.
        replica …/other (…)
        agent desk (admin)
        key <key>
        fleet … (1 member)
        digest <digest>
        with policy <policy>
        $ crdt-memory init --dir other --name renamed
        This replica was here already.
        replica …
        agent desk (admin)
        key <key>
        fleet …
        digest <digest>
        with policy <policy>
    """)


def test_roles_are_granted_enforced_and_revoked():
    transcript("""
        $ crdt-memory spawn auditor --role reader --space shared --space finance
        auditor is a reader in finance, shared. Its replica is …/auditor
        $ crdt-memory believe acme plan pro --dir auditor
        error: 'auditor' may not write to the space 'shared'.
        hint: …
        [1]
        $ crdt-memory revoke auditor --dry-run
        Would remove auditor, and void 0 writes.
        $ crdt-memory members
        name key role spaces version
        intake … admin all 0.2 this agent
        auditor … reader finance, shared 0.2
        $ crdt-memory revoke auditor
        Removed auditor, and voided 0 writes.
    """)
    assert [member["revoked"] for member in run("members --json").json] == [False, True]


def test_joining_and_syncing_with_no_network(desk):
    transcript("""
        $ crdt-memory key --dir kit
        <key>
        $ crdt-memory admit <key> --name field-kit
        Admitted field-kit as a writer in shared.
        $ crdt-memory believe acme plan pro
        …
        $ crdt-memory delta welcome
        Wrote … to welcome
        $ crdt-memory join --delta welcome --dir kit
        field-kit is a writer in shared. Its replica is …/kit
        $ crdt-memory believe acme seats 40 --dir kit
        …
    """)
    (desk / "held").write_text(run("version").out)
    transcript("""
        $ crdt-memory delta news --since held --dir kit
        Wrote … to news
        $ crdt-memory apply news
        Took 1 entry.
        $ crdt-memory apply news
        Took 0 entries; already held 1.
        $ crdt-memory digest
        <digest>
        $ crdt-memory digest --dir kit
        <digest>
    """)
    assert (desk / "news").stat().st_mode & 0o077 == 0


def test_a_changed_delta_is_refused(desk):
    run("spawn billing")
    run("believe acme plan free --dir billing")
    run("delta news --dir billing")
    (desk / "news").write_bytes((desk / "news").read_bytes().replace(b"free", b"gold"))
    assert "refused: " in run("apply news", status=1).out
    assert run("apply news --json", status=1).json["ok"] is False
    assert run("beliefs --json").json == []


def test_a_delta_never_overwrites_a_replica():
    assert "is part of a replica" in run("delta intake/key.pem", status=1).err
    run("verify")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_stolen_key_is_rolled_back_to_a_saved_version(desk, encoding):
    run("spawn billing")
    run("believe acme plan free --dir billing")
    carry("billing", "intake")
    (desk / "monday").write_text(run("version").out, encoding=encoding)
    run("believe acme plan stolen --dir billing")
    carry("billing", "intake")
    transcript("""
        $ crdt-memory revoke billing --after monday
        Removed billing, and voided 1 write.
        $ crdt-memory get acme plan
        acme plan = free (0.80)
    """)


def test_definitions_aliases_trust_and_settings():
    transcript("""
        $ crdt-memory define seats --choice 10 --choice 40 --type integer --owner intake
        seats holds one value; of type integer; from 10, 40; written by intake.
        $ crdt-memory believe acme seats 11
        error: …
        hint: …
        [1]
        $ crdt-memory believe acme seats 40
        …
        $ crdt-memory alias acme "Acme Ltd"
        acme and Acme Ltd now read as one.
        $ crdt-memory get "Acme Ltd" seats
        … seats = 40 (0.80)
        $ crdt-memory unalias acme "Acme Ltd"
        acme is no longer an alias of Acme Ltd.
        $ crdt-memory beliefs "Acme Ltd"
        No beliefs match.
        $ crdt-memory believe acme up true --origin web:status.example.org
        … unverified)
        $ crdt-memory trust "web:*" trusted
        web:* is trusted.
        $ crdt-memory get acme up
        acme up = true (0.80)
    """)
    run("policy lesson-quorum=3")
    assert run("policy --json").json["lesson_quorum"] == 3
    assert "KEY=VALUE" in run("policy lesson_quorum", status=1).err


def test_calibration_finds_the_source_that_is_wrong(desk):
    assert "Nothing to learn" in run("calibrate").out
    rows = [
        f"q{number},answer,{'wrong' if source == 'd' else 'right'}{number},{source}"
        for number in range(12)
        for source in "abcd"
    ]
    (desk / "claims.csv").write_text("\n".join(["subject,predicate,value,source", *rows]))
    run("import claims.csv")
    *_, worst, summary = run("calibrate").out.splitlines()
    assert worst.startswith("source:d")
    assert summary == "Rated 4 origins on 12 questions, and published the ratings."


def test_erasing_says_what_remains_and_who_has_not_confirmed():
    run("spawn billing")
    run("believe dana phone 555-0100")
    run("believe acme note 'ask dana first'")
    transcript("""
        $ crdt-memory erase --subject dana --dry-run
        Would erase 1 record.
        These mention it, and stay:
        … acme note = ask dana first …
        Copies may be held by billing. Each would erase when it syncs.
        What they wrote about it and have not yet sent stays: erase again after they sync.
        $ crdt-memory get dana phone
        dana phone = 555-0100 (0.80)
        $ crdt-memory erase --subject dana
        Erased 1 record.
        These mention it, and stay:
        …
        Not yet confirmed by billing. Each erases when it syncs.
        What they wrote about it and have not yet sent stays: erase again after they sync.
        $ crdt-memory history dana phone
        Nothing was claimed.
    """)


def test_a_later_dry_run_names_who_still_holds_a_users_data():
    run("spawn billing")
    run("remember Zanzibar --user dana")
    run("sync billing")
    run("erase --user dana")
    assert "not yet confirmed by billing." in run("erase --user dana --dry-run").out
    run("sync billing")
    assert run("erase --user dana --dry-run").out == "Would erase 0 records.\n"


@pytest.mark.parametrize(
    "command", ["erase", "erase --dry-run", "export a.csv", "export a.csv --everything"]
)
def test_a_mistyped_user_is_pointed_out(command):
    run("remember Zanzibar --user dana")
    assert "nothing of a user 'Dana'. Did you mean 'dana'?" in run(f"{command} --user Dana").err
    assert run(f"{command} --user bob").err == "This replica holds nothing of a user 'bob'.\n"
    assert run(f"{command} --user dana").err == ""


@pytest.mark.parametrize(
    ("command", "cause", "hint"),
    [
        ("remember hello big world", "'big world'", "several words in quotes"),
        ("guard quarantine mallory", "'mallory'", "only options, such as --claim, --user"),
    ],
)
def test_stray_words_get_a_hint(command, cause, hint):
    said = run(command, status=2).err
    assert f"did not expect {cause}" in said and hint in said


def test_a_person_at_the_terminal_is_asked_first(answer):
    run("spawn billing")
    run("believe dana phone 555-0100")
    for command in ("erase --subject dana", "revoke billing"):
        answer("")
        assert "[y/N] Nothing was changed." in run(command, status=1).err
    run("get dana phone")
    answer("y")
    run("erase --subject dana")
    run("get dana phone", status=1)
    answer("n")
    assert run("revoke billing --yes --json").json["removed"] == ["billing"]


def test_damage_is_found_and_mended(desk):
    run("believe acme plan pro")
    database = apsw.Connection(str(desk / "intake" / "replica.db"))
    database.execute("UPDATE ops SET time = time + 1 WHERE space = 'shared'")
    database.close()
    assert "1 problem" in run("verify", status=1).out
    assert "crdt-memory repair" in run("doctor", status=1).out
    run("rebuild")
    transcript("""
        $ crdt-memory verify
        Verified 2 entries (2 ops): all sound.
        Versions: 0.2 (…).
    """)
    assert run("doctor --json").json["ok"]


def verdicts(command, status=0):
    findings = run(command + " --json", status=status).json["findings"]
    return {finding["check"]: finding["verdict"] for finding in findings}


def test_doctor_makes_no_replica(desk):
    assert verdicts("doctor --dir nowhere")["replica"] == "note"
    assert not (desk / "nowhere").exists()


def test_doctor_sees_a_loose_key_a_revocation_and_a_ruined_store(desk):
    (desk / "intake" / "key.pem").chmod(0o644)
    assert verdicts("doctor")["key"] == "warning"
    assert "key" not in verdicts("doctor")
    run("spawn billing")
    run("revoke billing")
    carry("intake", "billing")
    assert verdicts("doctor --dir billing", status=1)["fleet"] == "problem"
    (desk / "billing" / "replica.db").write_bytes(b"not a database" * 100)
    assert verdicts("doctor --dir billing", status=1)["store"] == "problem"


def test_only_the_digest_with_policy_shows_a_quarantine_on_one_side():
    run("believe acme plan free --origin web:blog")
    run("spawn kit")
    run("delta all")
    run("apply all --dir kit")
    assert run("digest --policy").out == run("digest --policy --dir kit").out
    run("guard quarantine --origin web:blog")
    assert run("digest").out == run("digest --dir kit").out
    assert run("digest --policy").out != run("digest --policy --dir kit").out
    for command in ("digest --policy --json", "status --json"):
        ours, theirs = run(command).json, run(f"{command} --dir kit").json
        assert ours["digest"] == theirs["digest"] == run("digest").out.strip()
        assert ours["policy_digest"] != theirs["policy_digest"]
