"""What recall finds, and in which order."""

from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crdt_memory import Invalid, Memory, Profile
from crdt_memory._recall import resolver
from tests.forge import files_holding, set_clock

LABELS = "SELECT term FROM words_idx WHERE length(term) > 1"


def texts(hits):
    return [hit.text for hit in hits]


@pytest.mark.parametrize(
    ("note", "query"),
    [
        ("客户希望周五退款", "退款"),
        ("金曜日に返金を希望しています", "返金"),
        ("고객이 환불을 원합니다", "환불"),
        ("ลูกค้าต้องการคืนเงิน", "คืนเงิน"),
        ("ग्राहक को धनवापसी चाहिए", "धनवापसी"),
        ("Клиент просит ВОЗВРАТ", "возврат"),
        ("يُرِيدُ استرداد", "يريد"),
        ("Lives in Hauptstraße, by the café", "HAUPTSTRASSE"),
        ("Met at the café", "cafe"),
        ("Ｗｉｄｅ letters", "wide"),
        ("Shipped it🎉", "🎉"),
        ("She was running late", "runs"),
        ("She bought a kayak", "what did she buy?"),
        ("To be or not to be", "to be"),
    ],
)
def test_keywords_in_any_script(founder, note, query):
    founder.remember("Something else entirely")
    founder.remember(note)
    assert texts(founder.recall(query)) == [note]


def test_characters_side_by_side_beat_the_same_ones_apart(founder):
    founder.remember("退休存款")
    founder.remember("客户希望周五退款")
    assert founder.recall("退款")[0].text == "客户希望周五退款"


@pytest.mark.parametrize(
    "query", ["INV-2041", "don't", "a:b", '"', "NOT", "*", "(", "\0", "\ud800"]
)
def test_no_character_is_an_operator(founder, query):
    wanted = "Paid INV-2041, but don't use a:b; NOT yet"
    for text in ("INV-2042 is due in 2041", "2041 inv", wanted):
        founder.remember(text)
    expected = [wanted] if any(map(str.isalpha, query)) else []
    assert texts(founder.recall(query, k=1)) == expected


def test_any_query_is_safe(founder):
    founder.remember("a note", speaker="(a")

    @given(st.text() | st.from_regex(r"(in |on )?\d{1,4}[-/ ](may|\d\d?)[-/ ,]*\d{0,4}"))
    def ask(query):
        assert set(texts(founder.recall(query, budget=50))) <= {"a note"}

    ask()


def test_a_dispute_is_one_hit_that_names_the_other_side(founder):
    founder.believe("acme", "plan", "pro", confidence=0.6)
    winner = founder.believe("acme", "plan", "free", confidence=0.95, origin="tool:stripe")
    founder.believe("acme", "plan", "gold", origin="web:example.org")
    for query in ("acme plan", "pro"):
        (hit,) = founder.recall(query)
        assert hit.text == "acme plan = free, but agent:founder says pro"
        assert (hit.id, hit.origin, hit.markers) == (winner.id, "tool:stripe", ("disputed",))
        assert hit.confidence == founder.get("acme", "plan").confidence
    assert not founder.recall("gold")


def test_a_lone_claim_reads_as_its_belief_does(founder):
    founder.believe("acme", "Seats ", 40, confidence=0.3, origin="web:x", markers=["assumed"])
    (hit,), belief = founder.recall("seats"), founder.get("acme", "seats")
    assert (hit.predicate, hit.confidence) == (belief.predicate, belief.confidence)
    assert hit.markers == belief.markers == ("assumed", "unverified")


def test_each_of_many_values_and_each_denial_is_a_hit(founder):
    founder.relate("acme", "uses", "postgres")
    founder.relate("acme", "uses", "redis")
    founder.deny("acme", "region", "mars")
    assert set(texts(founder.recall("acme"))) == {
        "acme uses = postgres",
        "acme uses = redis",
        "acme region is not mars",
    }


def test_what_no_longer_stands_is_left_out_however_much_of_it_there_is(founder):
    with founder.batch() as batch:
        for step in range(150):
            batch.remember(f"deploy step {step}", key="deploy", layer="procedural")
            batch.believe("deploy", "step", step)
        batch.retract(batch.remember("deploy step deploy step"))
        batch.remember("The last step before we deploy is a long and careful review")
    assert sorted(texts(founder.recall("deploy step"))) == [
        "The last step before we deploy is a long and careful review",
        "deploy step 149",
        "deploy step = 149",
    ]


def test_paging_through_a_long_note_cuts_it_once_a_page(founder, monkeypatch):
    founder.remember("".join(f"word {number} " for number in range(2000)))
    seen, cuts, split = founder.recall("word", k=8), [], resolver.split
    monkeypatch.setattr(resolver, "split", lambda text: cuts.append(text) or split(text))
    further = founder.recall("word", k=5, exclude=seen)
    assert len({hit.part for hit in (*seen, *further)}) == 13 and len(cuts) == 1


def test_identical_notes_collapse_and_similar_ones_do_not(founder):
    with founder.batch() as batch:
        for text in ["Order 48213 refunded"] * 200 + ["Order 48231 refunded"]:
            batch.remember(text)
    hits = founder.recall("order 48213 refunded")
    assert texts(hits) == ["Order 48213 refunded", "Order 48231 refunded"]
    assert texts(founder.recall("order", exclude=hits[:1])) == ["Order 48231 refunded"]


def test_working_memory_expires_and_episodes_fade(founder):
    set_clock(founder, "2030-01-01")
    founder.remember("ticket open", layer="working")
    founder.remember("ticket late", occurred_at="2029-01-01")
    founder.remember("ticket lost", occurred_at="2029-12-20")
    assert texts(founder.recall("ticket")) == ["ticket open", "ticket lost", "ticket late"]
    assert founder.recall("lost")[0].score > founder.recall("late")[0].score
    set_clock(founder, "2030-01-01T01:01")
    assert texts(founder.recall("ticket")) == ["ticket lost", "ticket late"]


def test_confidence_ranks_and_the_reasons_add_up(founder):
    founder.believe("acme", "owner", "ines", confidence=0.95)
    founder.believe("zeta", "owner", "omar", confidence=0.3)
    hits = founder.recall("owner")
    assert [hit.subject for hit in hits] == ["acme", "zeta"]
    for hit in hits:
        assert sum(hit.why.values()) == pytest.approx(hit.score, abs=1e-3)


def test_one_graph_hop_and_only_along_a_live_trusted_edge(founder):
    edge = founder.relate("acme", "manager", "ines")
    founder.relate("acme", "manager", "mallory", origin="web:example.org")
    founder.relate("ines", "reports to", "omar")
    for name in ("ines", "omar", "mallory"):
        founder.believe(name, "phone", f"{name}'s number")
    hits = {hit.text: hit for hit in founder.recall("acme manager")}
    assert "graph" in hits["ines phone = ines's number"].why
    assert not {"omar", "mallory"} & {hit.subject for hit in hits.values()}
    founder.retract(edge)
    assert "ines" not in {hit.subject for hit in founder.recall("acme manager")}


def test_an_answer_is_found_by_its_question_unless_that_was_retracted(founder):
    founder.remember("Lisbon, in the end.", thread="t", occurred_at="2030-01-01T10:01")
    asked = founder.remember("Where is the offsite?", thread="t", occurred_at="2030-01-01T10:00")
    founder.remember("Unrelated", thread="other")
    assert texts(founder.recall("offsite")) == ["Where is the offsite?", "Lisbon, in the end."]
    founder.retract(asked)
    assert not founder.recall("offsite")


@pytest.mark.parametrize(
    "when", ["on 3 March 2024", "on March 3rd, 2024", "on 2024-03-03", "in March 2024", "by Ines"]
)
def test_a_date_or_speaker_in_the_query(founder, when):
    founder.remember("The server crashed badly", speaker="Ines Vidal", occurred_at="2024-03-04")
    founder.remember("The server crashed", speaker="Omar", occurred_at="2024-09-01")
    assert founder.recall(f"server crash {when}")[0].speaker == "Ines Vidal"


def test_a_date_alone_is_a_query(founder):
    founder.remember("Signed the lease", occurred_at=datetime.now(UTC) - timedelta(days=1))
    founder.remember("Viewed the flat", occurred_at=datetime.now(UTC) - timedelta(days=9))
    assert texts(founder.recall("what happened yesterday?")) == ["Signed the lease"]


def test_filters_apply_before_the_cut(founder):
    with founder.batch() as batch:
        for number in range(200):
            batch.remember(f"refund {number}", metadata={"case": {"open": 1}})
    options = {"about": "Acme Inc", "thread": "t", "metadata": {"case": {"open": True, "n": 7}}}
    wanted = founder.remember("A long note on a refund of sorts", layer="semantic", **options)
    founder.fleet.alias("Acme Inc", "acme")
    for only in (
        {"layer": "semantic"},
        {"about": "Acme Inc"},
        {"about": ["acme"]},
        {"thread": "t"},
        {"where": {"case": {"open": True}}},
    ):
        assert [hit.id for hit in founder.recall("refund", **only)] == [wanted.id]


def test_a_query_may_name_a_subject_by_its_alias(founder):
    founder.believe("cus_91", "plan", "pro")
    founder.believe("cus_17", "plan", "free")
    founder.fleet.alias("Acme Inc", "cus_91")
    assert founder.recall("What is Acme Inc's plan?")[0].text == "cus_91 plan = pro"
    assert founder.recall("Acme Inc")[0].subject == "cus_91"


def test_at_asks_what_held_and_had_happened(founder):
    founder.believe("acme", "plan", "free", valid_from="2020-01-01")
    founder.believe("acme", "plan", "pro", valid_from="2022-01-01")
    founder.remember("acme called", occurred_at="2020-06-01")
    founder.remember("acme upgraded", occurred_at="2022-01-01")
    assert set(texts(founder.recall("acme", at="2021-01-01"))) == {
        "acme plan = free",
        "acme called",
    }


def test_a_profile_sets_defaults(founder):
    founder.believe("acme", "plan", "pro")
    founder.believe("acme", "mood", "cross")
    founder.remember("acme called")
    view = founder.view(profile=Profile(layers=["semantic"], predicates=["Plan"], budget=100))
    assert texts(view.recall("acme")) == texts(view.brief("acme")) == ["acme plan = pro"]
    assert texts(view.recall("acme", layer="episodic")) == ["acme called"]
    assert not founder.view(profile={"budget": 5}).recall("acme")


def test_a_profile_keeps_a_predicates_spellings_and_aliases(founder):
    founder.fleet.alias_predicate("lives_in", "city")
    for name, predicate in (("ana", "Lives In"), ("ben", "city"), ("cy", "visited")):
        founder.believe(name, predicate, "Graz")
    view = founder.view(profile=Profile(predicates=["lives_in"]))
    assert {hit.subject for hit in view.recall("Graz")} == {"ana", "ben"}
    assert [len(view.brief(name)) for name in ("ana", "ben", "cy")] == [1, 1, 0]


def test_exclude_pages_through_everything_once(founder):
    with founder.batch() as batch:
        for number in range(35):
            batch.remember(f"invoice {number}")
            batch.believe(f"invoice {number}", "paid", True)
            batch.believe(f"invoice {number}", "paid", True, origin="tool:bank")
    seen = []
    while page := founder.recall("invoice", k=16, exclude=[hit.id for hit in seen]):
        seen += page
    assert len(seen) == len(set(texts(seen))) == 70


def test_a_blank_query_gives_the_latest(founder):
    for day in (2, 3, 1):
        founder.remember(f"day {day}", occurred_at=f"2024-01-0{day}")
    assert texts(founder.recall("", k=2)) == ["day 3", "day 2"]


def test_it_follows_another_handles_writes_erasures_and_rebuilds(founder):
    assert not founder.recall("quokka")
    with Memory.open(founder.path) as other:
        note = other.remember("A quokka " + "and more. " * 200, thread="t")
        other.remember("Another quokka", thread="t")
        assert note.id in {hit.id for hit in founder.recall("quokka")}
        other.erase(claim=note)
        assert texts(founder.recall("quokka")) == ["Another quokka"]
        other.rebuild()
    assert texts(founder.recall("quokka")) == ["Another quokka"]


def test_an_erased_word_does_not_survive_as_an_index_pages_label(founder):
    with founder.batch() as batch:
        notes = {f"zq{n:05}": batch.remember(f"zq{n:05}") for n in range(2000)}
    with founder._replica.db.read():
        labels = [term[1:].decode() for (term,) in founder._replica.db.rows(LABELS)]
    word = next(label for label in labels if label in notes)
    founder.erase(claim=notes[word])
    assert files_holding(founder.path, word) == []
    assert texts(founder.recall("zq00001")) == ["zq00001"]


@pytest.mark.parametrize(
    "call",
    [
        lambda m: m.remember("  "),
        lambda m: m.remember(b"bytes"),
        lambda m: m.remember("x", occurred_at="soon"),
        lambda m: m.remember("x", layer="deep"),
        lambda m: m.recall(None),
        lambda m: m.recall("x", k=-1),
        lambda m: m.recall("x", budget="300"),
        lambda m: m.recall("x", layer="deep"),
        lambda m: m.recall("x", where=["a"]),
        lambda m: m.recall("x", exclude=[3]),
        lambda m: m.view(profile="billing"),
        lambda m: m.view(profile={"layers": ["deep"]}),
        lambda m: m.prune(keep=1.5),
        lambda m: m.prune(keep="half"),
        lambda m: m.changed(None),
        lambda m: m.ingest("x", extractor="gpt"),
        lambda m: m.handoff("founder", about=[]),
        lambda m: m.embed(),
        lambda m: Memory.open(m.path, embedder="remote"),
    ],
)
def test_bad_arguments_name_the_fix_and_write_nothing(founder, call):
    before = founder.digest()
    with pytest.raises(Invalid, match="hint:"):
        call(founder)
    assert founder.digest() == before


@pytest.mark.parametrize(
    ("query", "at"), [("yesterday", "0001-01-01"), ("today", "9999-12-31T23:00")]
)
def test_relative_dates_at_the_ends_of_the_calendar(founder, query, at):
    assert list(founder.recall(query, at=at)) == []


def test_turns_written_at_one_instant_rank_alike_on_every_replica(founder, spawn, merge):
    other = spawn("other")
    for agent, text in ((founder, "acme wants pro"), (other, "acme pays by invoice")):
        set_clock(agent, "2026-01-01")
        agent.remember(text, thread="call")
    merge(founder, other)
    ranked = [
        [(h.id, h.score) for h in a.recall("acme pro", at="2026-02-01")] for a in (founder, other)
    ]
    assert ranked[0] == ranked[1]


def test_a_hit_has_its_notes_time_even_today(founder):
    note = founder.remember("The parcel is late")
    assert founder.recall("parcel")[0].written_at == note.written_at
