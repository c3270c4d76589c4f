"""Features that read dead ops give the same answers after a compaction."""

import time

import pytest

from crdt_memory import Memory, NotFound

TURN = {"role": "user", "content": "I am allergic to nuts."}


def says(action, evidence):
    change = {"subject": "dana", "predicate": "allergy", "value": "nuts"}
    return lambda _: [change | {"action": action, "evidence": evidence}]


def compact_later(admin, clock):
    clock.pass_days(31)
    return admin.compact().ops


def test_a_turn_whose_claim_was_retracted_is_not_extracted_again(admin, agent, clock):
    dana, extractor = admin.view(user="dana"), says("add", "allergic to nuts")
    dana.retract(dana.observe([TURN], extractor=extractor).claims[0])
    compact_later(admin, clock)
    elsewhere = agent("other").view(user="dana")
    assert elsewhere.observe([TURN], extractor=extractor).claims == ()


def test_a_sentence_whose_claim_was_retracted_stays_out_of_the_context(admin, clock):
    dana = admin.view(user="dana")
    (claim,) = dana.observe([TURN], extractor=says("add", "allergic to nuts")).claims
    assert "nuts" in str(dana.context("Suggest a dinner recipe."))
    dana.retract(claim)
    before = str(dana.context("Suggest a dinner recipe."))
    compact_later(admin, clock)
    assert str(dana.context("Suggest a dinner recipe.")) == before and "nuts" not in before


def test_an_extracted_claim_goes_with_its_note(admin, clock):
    report = admin.ingest(TURN["content"], extractor=says("add", "allergic to nuts"))
    admin.retract(report.claims[0])
    assert compact_later(admin, clock) == 0
    admin.retract(report.note)
    assert compact_later(admin, clock) == 4


@pytest.mark.parametrize("kind", ["claim", "note", "keyed note", "one of many"])
def test_erasing_a_record_finds_the_earlier_version_that_is_a_premise(admin, clock, kind):
    admin.fleet.define("phones", many=True)
    dana = admin.view(user="dana")
    if field := {"claim": "phone", "one of many": "phones"}.get(kind):
        first = dana.believe("dana", field, "555 0100")
    else:
        first = dana.remember("555 0100", key="phone" if kind == "keyed note" else None)
    dana.believe("dana", "reachable", True, because=[first])
    latest = first
    for number in ("555 0101", "555 0102", "555 0103"):
        latest = dana.update(latest.id, **{"value" if field else "text": number})
    compact_later(admin, clock)
    assert first.id in dana.erase(claim=latest).erased
    with pytest.raises(NotFound):
        dana.claim(first)


@pytest.mark.parametrize(("many", "verb"), [(False, "relate"), (True, "revise")])
def test_erasing_a_relation_finds_the_other_value_that_it_replaced(admin, clock, many, verb):
    admin.fleet.define("doctor", many=many)
    dana = admin.view(user="dana")
    first = dana.relate("dana", "doctor", "Adler")
    dana.believe("dana", "insured", True, because=[first])
    latest = [getattr(dana, verb)("dana", "doctor", name) for name in ("Berg", "Cole", "Diaz")][-1]
    assert compact_later(admin, clock)
    assert first.id in dana.erase(claim=latest).erased


def test_a_file_that_was_overridden_comes_back_when_the_other_goes(admin, clock, tmp_path):
    (folder := tmp_path / "crm").mkdir()
    for name, plan in (("a", "free"), ("b", "pro")):
        (folder / f"{name}.csv").write_text(f"subject,predicate,value\nacme,plan,{plan}\n")
    time.sleep(0.03)  # A file that was written this instant is read again in the next round.
    admin.import_file(folder, reconcile=True)
    assert compact_later(admin, clock) == 1
    (folder / "b.csv").unlink()
    admin.import_file(folder, reconcile=True)
    assert admin.get("acme", "plan").value == "free"


def test_open_readers_follow_a_compaction_by_another_process(admin, agent, clock):
    writer = agent("writer", voice="desk")
    dana = writer.view(tenant="acme", user="dana")
    for city in ("Porto", "Graz", "Oslo"):
        dana.remember(f"Dana lives in {city}.", key="home")
    dana.learn("refund the order", "press refund")
    board, lease = writer.board("plan"), writer.lease("leader", ttl="90d")
    board.append("first. ")
    writer.view(user="eve").board("plan").append("secret. ")
    board.append("second.")
    lease.renew()
    admin.sync(writer)
    admin.erase(user="eve")
    admin.sync(writer)

    def answers(memory):
        view = memory.view(tenant="acme", user="dana")
        return (
            [hit.text for hit in view.recall("Where does Dana live?")],
            ["press refund" in hit.text for hit in view.lessons("refund the order")],
            memory.board("plan").text,
            memory.view(tenant="other", user="dana").recall("Dana").hits,
        )

    before = answers(writer)
    assert before == (["Dana lives in Oslo."], [True], "first. second.", ())
    with dana.watch() as watcher, clock.drive(Memory.open(writer.path)) as other_process:
        assert compact_later(admin, clock) >= 4
        other_process.sync(admin)
        other_process.compact()
        assert [change.kind for change in watcher.poll()] == ["reset"]
        assert answers(writer) == answers(admin) == answers(agent("newcomer")) == before
        dana.remember("Dana lives in Lima.", key="home")
        assert [change.claim.text for change in watcher.poll()][-1:] == ["Dana lives in Lima."]
    assert answers(writer)[0] == ["Dana lives in Lima."] and lease.renew() and writer.verify()
