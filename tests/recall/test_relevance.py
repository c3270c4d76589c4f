import pytest

from crdt_memory import Invalid, Memory
from crdt_memory._recall.relevance import THRESHOLD

NOTES = ["The boiler service is due in March", "The van service cost 300", "Lunch is at noon"]


def remembering(path, **options):
    memory = Memory.open(path, **options)
    for note in NOTES:
        memory.remember(note)
    return memory


@pytest.fixture
def memory(tmp_path):
    with remembering(tmp_path / "m") as memory:
        yield memory


def test_relevance_compares_between_queries_where_scores_do_not(memory):
    true, stray = memory.recall("boiler service"), memory.recall("Paris postal service strike")
    assert true[0].score == pytest.approx(stray[0].score, abs=0.01)
    assert 1 >= true[0].relevance > true[1].relevance > THRESHOLD > stray[0].relevance > 0
    assert not memory.recall("Paris postal service strike", min_relevance=THRESHOLD)
    assert memory.recall("boiler service", min_relevance=0.9).hits == true.hits[:1]


def test_a_later_page_is_no_more_relevant(memory):
    first, second = memory.recall("boiler service")
    assert memory.recall("boiler service", exclude=[first])[0].relevance == second.relevance


def test_another_users_words_move_no_relevance(memory):
    queries = ["boiler service invoice", "wo sind die Häuser mit boiler"]
    before = [memory.recall(query) for query in queries]
    memory.view(user="eve").remember("boiler invoice Haus")
    assert [memory.recall(query) for query in queries] == before


@pytest.mark.parametrize("least", [-0.1, 30, "0.3", True, float("nan")])
def test_a_bad_threshold_is_refused(memory, least):
    with pytest.raises(Invalid, match="from 0 to 1"):
        memory.recall("boiler", min_relevance=least)


def test_stems_do_not_depend_on_an_installed_pystemmer(memory, monkeypatch):
    monkeypatch.setattr("snowballstemmer.stemmer", {}.__getitem__)  # As one that lacks Polish.
    memory.remember("Kupiłem dwa rowery")
    assert memory.recall("gdzie się jeździ rowerami?")


def test_english_words_that_another_language_lists_still_match(memory):
    memory.remember("The dog is asleep")
    assert [hit.text for hit in memory.recall("dog under car")] == ["The dog is asleep"]


def test_a_reranker_orders_the_hits_and_sees_only_the_views(tmp_path):
    shown = []

    def reranker(query, texts):
        shown.extend(texts)
        return ["van" in text for text in texts]

    with remembering(tmp_path / "m", reranker=reranker) as memory:
        memory.view(user="eve").remember("My van service is secret")
        (hit,) = memory.recall("boiler service", k=1)
    assert (hit.text, sorted(shown)) == (NOTES[1], NOTES[:2])
    assert hit.score == pytest.approx(sum(hit.why.values()), abs=0.001)


@pytest.mark.parametrize(
    "reranker", [lambda q, t: [1], lambda q, t: 1 / 0, lambda q, t: [float("nan")] * 2, "best"]
)
def test_a_bad_reranker_is_named(tmp_path, reranker):
    with (
        pytest.raises(Invalid, match=r"(?s)reranker.*hint"),
        remembering(tmp_path / "m", reranker=reranker) as memory,
    ):
        memory.recall("service")


def test_a_date_alone_is_relevant_only_if_nothing_else_is_asked(memory):
    assert len(memory.recall("What happened today?", min_relevance=0.9)) == len(NOTES)
    assert not memory.recall("What is the weather today?", min_relevance=THRESHOLD)
