"""Fitting a budget: constraints, passages, excerpts, summaries and briefs."""

from hypothesis import given
from hypothesis import strategies as st

from crdt_memory._store.text import PASSAGES_MAX, estimate_tokens, split

FILLER = "This sentence only takes up room. "


def test_no_budget_is_ever_exceeded(founder):
    parts = [founder.remember(f"acme call {n}: " + FILLER * n, about="acme") for n in range(9)]
    founder.remember("acme calls, in short", because=parts, about="acme")
    founder.remember("acme 客户希望周五退款 " * 40, about="acme", speaker="李")
    founder.remember('acme "\n' * 300, about="acme", origin="web:x")
    for number in range(5):
        founder.believe("acme", f"fact {number}", "x" * number * 9)
    token = founder.handoff("founder", about="acme")

    @given(st.integers(40, 1500))
    def fits(budget):
        for result in (
            founder.recall("acme", k=30, budget=budget),
            founder.brief("acme", budget=budget),
            founder.resume(token, budget=budget + 10),
        ):
            extra = 10 * hasattr(result, "sender")
            assert 0 < estimate_tokens(result.render()) <= budget + extra

    fits()
    assert founder.recall("acme", budget=0).render() == ""


def test_a_matching_constraint_comes_first_however_it_ranks(founder):
    for number in range(60):
        founder.remember(f"refund request {number}")
    rule = founder.remember("Over 500 EUR, a refund needs a manager", markers=["constraint"])
    founder.remember("Never deploy on Friday", markers=["constraint"])
    assert rule.id not in [hit.id for hit in founder.recall("refund request")]
    hits = founder.recall("refund request", budget=60)
    assert [hit.id for hit in hits if "constraint" in hit.markers] == [hits[0].id] == [rule.id]


def test_a_long_note_is_recalled_by_the_passage(founder):
    sections = [
        f"{FILLER * 30}The {topic} is here." for topic in ("kettle", "ladder", "kettle lid")
    ]
    note = founder.remember("\n\n".join(sections))
    hit = founder.recall("ladder")[0]
    assert (hit.id, hit.part, hit.text) == (note.id, 1, sections[1])
    first = founder.recall("kettle", k=1)
    second = founder.recall("kettle", k=1, exclude=[first[0].ref])
    assert {first[0].part, second[0].part} == {0, 2}
    assert not founder.recall("kettle", exclude=[note])


def test_a_best_hit_that_is_too_long_gives_an_excerpt(founder):
    founder.remember(f"{FILLER * 10}The ladder is in the shed. {FILLER * 10}")
    (hit,) = founder.recall("ladder", budget=50)
    assert hit.text.startswith("…") and "The ladder is in the shed." in hit.text


def test_a_summary_stands_in_for_parts_that_do_not_fit(founder):
    parts = [founder.remember(f"outage, hour {n}. {FILLER * 4}") for n in range(5)]
    summary = founder.remember("The disk filled up and was replaced", because=parts)
    founder.remember("Nothing happened", because=parts, origin="web:x")
    assert {hit.id for hit in founder.recall("outage", budget=1000)} == {p.id for p in parts}
    first, *rest = founder.recall("outage", budget=100)
    assert (first.kind, first.id, len(first.covers), len(rest)) == ("summary", summary.id, 5, 1)
    founder.retract(parts[0])
    assert {hit.kind for hit in founder.recall("outage", budget=100)} == {"note"}


def test_a_subjects_beliefs_merge_into_its_brief(founder):
    for predicate, value in (("plan", "pro"), ("seats", 40), ("region", "eu")):
        founder.believe("acme", predicate, value)
    (hit,) = founder.recall("acme", budget=40)
    assert hit.kind == "brief"
    assert set(hit.text.removeprefix("acme: ").split("; ")) == {
        "plan = pro",
        "seats = 40",
        "region = eu",
    }
    assert not founder.recall("acme", exclude=[hit])


@given(
    st.lists(st.sampled_from(["word", " ", ". ", "\n", "\n\n", "。", "x" * 50])), st.integers(9, 60)
)
def test_splitting_loses_nothing(pieces, limit):
    text = "".join(pieces)
    parts = split(text, limit)
    assert "".join(parts) == text and max(map(len, parts)) <= limit


def test_the_largest_note_has_room_in_the_index():
    assert len(split(("x" * 400 + "\n\n" + "y" * 400 + " ") * 327)) < PASSAGES_MAX
