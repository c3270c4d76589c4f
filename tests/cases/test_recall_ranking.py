"""Queries that 0.1.0 answered wrongly, through the public API alone."""

import json
import time
from datetime import UTC, datetime, timedelta

import pytest

from crdt_memory import Memory


@pytest.fixture
def memory(tmp_path):
    with Memory.open(tmp_path / "m") as memory:
        yield memory


def found(memory, notes, query):
    for note in notes:
        memory.remember(note)
    return [hit.text for hit in memory.recall(query)]


def test_render_says_whom_a_note_is_about_and_when(memory, monkeypatch):
    earlier = time.time_ns() - 3 * 86_400 * 10**9
    with monkeypatch.context() as patch:
        patch.setattr(time, "time_ns", lambda: earlier)
        memory.remember("Allergic to peanuts", about="Ravi")
    rendered = memory.recall("peanuts").render()
    assert "Ravi" in rendered
    assert datetime.fromtimestamp(earlier / 1e9, UTC).date().isoformat() in rendered


@pytest.mark.parametrize("date", ["2025-03-05", "5 March 2025", "March 5th, 2025", "5.3.2025"])
def test_the_very_day_comes_before_the_week_after_it(memory, date):
    for day in range(1, 15):
        memory.remember(f"Backup report: {day + 40} GB", occurred_at=datetime(2025, 3, day, 9))
    assert memory.recall(f"backup report on {date}")[0].occurred_at.day == 5


@pytest.mark.parametrize(
    ("words", "days"), [("3 days ago", 3), ("two weeks ago", 14), ("the day before yesterday", 2)]
)
def test_a_relative_date_comes_first(memory, words, days):
    now = datetime.now(UTC)
    for ago, what in {
        0: "3 days of leave",
        1: "a logo",
        2: "a price",
        3: "a name",
        14: "a site",
    }.items():
        memory.remember(f"We agreed on {what}", occurred_at=now - timedelta(ago))
    assert memory.recall(f"what did we agree {words}?")[0].occurred_at == now - timedelta(days)


def test_a_stray_query_finds_nothing_by_its_vector(tmp_path):
    def embedder(texts):  # Like a real model, it finds any two texts a little alike.
        topics = [("boiler", "heating"), ("van",), ("aubergines",)]
        return [[0.35, *(any(w in text for w in words) for words in topics)] for text in texts]

    with Memory.open(tmp_path / "m", embedder=embedder) as memory:
        notes = ["The boiler was serviced", "The van needs tyres"]
        assert found(memory, notes, "do I like aubergines?") == []
        assert found(memory, [], "heating") == notes[:1]


@pytest.mark.parametrize(("query", "place"), [("C++", 0), ("c#", 1)])
def test_symbols_are_part_of_a_name(memory, query, place):
    notes = ["The engine is written in C++ these days", "The tools are in C#", "Vitamin C"]
    assert found(memory, notes, query) == [notes[place]]


@pytest.mark.parametrize("name", ["fetchUserProfile", "fetch_user_profile", "HTTPUserProfile"])
@pytest.mark.parametrize("query", ["user profile", "userProfile", "user_profile"])
def test_an_identifier_is_found_by_its_words(memory, name, query):
    assert found(memory, [f"{name} is slow", "Lunch is at noon"], query) == [f"{name} is slow"]


def test_german_stop_words_match_nothing(memory):
    notes = ["Der Hund ist beim Tierarzt", "Zugangscode für das Lager: 4711"]
    assert found(memory, notes, "Was ist der Zugangscode?") == notes[1:]


@pytest.mark.parametrize(
    ("note", "query"),
    [
        ("Işık geldi", "ışık"),
        ("ışık yandı", "IŞIK"),
        ("Мы живём в Москве", "Москва"),
        ("Das Haus steht leer", "Häuser"),
        ("Trabajamos en Lima", "¿dónde quieren trabajar?"),
        ("Les chevaux sont vendus", "où est le cheval ?"),
    ],
)
def test_another_form_of_a_word_is_found(memory, note, query):
    assert found(memory, [note, "Lunch is at noon"], query) == [note]


@pytest.mark.parametrize("filler", ["ab " * 390, "中" * 1170])
def test_the_end_of_a_long_passage_is_embedded(tmp_path, monkeypatch, filler):
    """A real tokeniser that takes a token for each character, and a model that counts them."""
    onnxruntime, np = pytest.importorskip("onnxruntime"), pytest.importorskip("numpy")
    vocabulary = {token: at for at, token in enumerate(["?", "a", "b", "中", "z", "##b", "##z"])}
    model = {"type": "WordPiece", "vocab": vocabulary, "unk_token": "?"}
    model |= {"continuing_subword_prefix": "##", "max_input_chars_per_word": 100}
    normalizer = {"type": "BertNormalizer", "clean_text": True, "handle_chinese_chars": True}
    normalizer |= {"strip_accents": None, "lowercase": True}
    settings = {"version": "1.0", "added_tokens": [], "model": model, "normalizer": normalizer}
    settings |= {"pre_tokenizer": {"type": "BertPreTokenizer"}}
    (tmp_path / "tokenizer.json").write_text(json.dumps(settings))
    (tmp_path / "model.onnx").touch()
    read = []

    class Session:
        name = "input_ids"

        def get_inputs(self):
            return [self]

        def run(self, _, inputs):
            read.append(inputs["input_ids"][0].tolist())
            return [np.eye(len(vocabulary), dtype=np.float32)[inputs["input_ids"]]]

    monkeypatch.setattr(onnxruntime, "InferenceSession", lambda *_: Session())
    with Memory.open(tmp_path / "m", embedder=f"local:{tmp_path}") as memory:
        memory.remember(f"{filler} z")
        memory.embed()
    assert max(map(len, read)) <= 256
    assert sum(map(len, read)) == len(filler.replace(" ", "")) + 1


def test_near_duplicates_leave_room_for_the_rest(memory):
    with memory.batch() as batch:
        for number in range(300):
            batch.remember(f"Deploy failed on the staging cluster, run {number}")
    cause = "The deploy failed because a certificate on the registry had expired last night"
    assert cause in found(memory, [cause], "deploy failed")


@pytest.mark.parametrize(
    ("first", "later", "query"),
    [
        ("We hold the offsite in Lisbon", "Scrap Lisbon, Porto instead", "where is the offsite?"),
        ("For lunch, Mia eats fish", "Mia does not eat fish", "lunch"),
    ],
)
def test_a_later_reversal_comes_with_the_note(memory, first, later, query):
    notes = [first, "Lisbon has trams", later, "The order is cancelled"]
    assert found(memory, notes, query) == [first, later]


def test_what_did_you_recommend_finds_the_assistants_turn(memory):
    advice = "Go for the Osprey Farpoint. " + "It is light, strong and fits in a cabin. " * 20
    turns = [("user", "Can you recommend a backpack?"), ("assistant", advice)]
    for number in range(15):
        turns += [("user", f"My friend recommended trail {number}"), ("assistant", "Enjoy it.")]
    for speaker, text in turns:
        memory.remember(text, speaker=speaker, thread="trip")
    assert advice in [hit.text for hit in memory.recall("What backpack did you recommend?", k=2)]
