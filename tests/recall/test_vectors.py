"""Embedders, and the local cache of their vectors."""

import subprocess
import sys

import pytest

from crdt_memory import Invalid, Memory, NotFound
from crdt_memory._recall.local_embedder import DEFAULT_MODEL, DEFAULT_REVISION


def stored_vectors(memory):
    with memory._replica.db.read():
        return memory._replica.db.row("SELECT count(*) FROM local_vectors")[0]


@pytest.fixture
def folder(tmp_path, embedder):
    with Memory.open(tmp_path / "agent", embedder=embedder()) as memory:
        memory.remember("Bought a car")
        memory.believe("ines", "job", "doctor")
        assert memory.embed() == 2
    return tmp_path / "agent"


def test_vectors_find_what_keywords_miss_and_are_made_once(folder, embedder):
    with Memory.open(folder) as memory:
        assert not memory.recall("automobile")
    with Memory.open(folder, embedder=embedder()) as memory:
        assert memory.embed() == 0
        assert [hit.text for hit in memory.recall("automobile")] == ["Bought a car"]
        assert "vectors" in memory.recall("physician")[0].why


@pytest.mark.parametrize("other", [{"seed": 7}, {"width": 100}])
def test_another_embedder_reindexes(folder, embedder, other):
    with Memory.open(folder, embedder=embedder(**other)) as memory:
        assert memory.recall("automobile")[0].text == "Bought a car"
        assert memory.recall("physician")[0].subject == "ines"
        assert stored_vectors(memory) == 2


def test_two_embedders_at_once_do_not_mix(folder, embedder):
    with (
        Memory.open(folder, embedder=embedder()) as one,
        Memory.open(folder, embedder=embedder(seed=7)) as two,
    ):
        for text in ("A red car", "A blue car"):
            one.remember(text)
            assert one.recall("automobile")[0].text == two.recall("automobile")[0].text
        assert len(one.recall("automobile")) == len(two.recall("automobile")) == 3


def test_a_long_value_or_query_stays_within_a_hosted_embedders_limits(tmp_path, embedder):
    model = embedder()

    def hosted(texts):
        sizes = [len(text.encode()) for text in texts]
        assert max(sizes) <= 8192 and sum(sizes) <= 300_000
        return model(texts)

    with Memory.open(tmp_path / "agent", embedder=hosted) as memory:
        memory.believe("ines", "job", "doctor")
        for name in ("ana", "ben"):
            memory.believe(name, "log", "car " * 40_000)
        memory.believe("omar", "pet", "cat")
        assert {hit.subject for hit in memory.recall("automobile")} == {"ana", "ben"}
        assert memory.recall("physician " * 900)[0].subject == "ines"


def test_writes_and_syncs_never_call_the_embedder(tmp_path, embedder, merge):
    model, steps = embedder(), []
    with Memory.open(tmp_path / "a", embedder=model) as a, a.spawn(tmp_path / "b") as b:
        with a.batch() as batch:
            for number in range(1100):
                batch.remember(f"note {number}")
        a.view(user="dana").remember("private words")
        merge(a, b)
        assert model.asked == []
        b.embed(progress=lambda done, total: steps.append((done, total)))
        assert len(steps) > 1 and steps[-1] == (1100, 1100)
        assert "private words" not in model.asked
        assert "vectors" in b.recall("1099")[0].why


def test_erasure_drops_the_vector_even_while_it_is_being_made(folder, embedder):
    model = embedder()

    def erasing(texts):
        if "A secret car" in texts:
            memory.erase(claim=secret)
        return model(texts)

    with Memory.open(folder, embedder=erasing) as memory:
        memory.erase(claim=memory.recall("automobile")[0].id)
        secret = memory.remember("A secret car")
        assert not memory.recall("automobile")
        assert stored_vectors(memory) == 1


@pytest.mark.parametrize(
    "broken",
    [
        lambda texts: 1 / 0,
        lambda texts: None,
        lambda texts: [],
        lambda texts: [1.0] * len(texts),
        lambda texts: [[float("nan")]] * len(texts),
    ],
)
def test_a_broken_embedder_is_reported_and_loses_nothing(folder, broken):
    with Memory.open(folder, embedder=broken) as memory:
        with pytest.raises(Invalid, match="embedder"):
            memory.recall("car")
        assert stored_vectors(memory) == 2


def test_without_numpy_keywords_work_and_an_embedder_says_what_to_install(folder):
    script = f"""
import sys
sys.modules["numpy"] = None
from crdt_memory import Memory
print(Memory.open({str(folder)!r}).recall("car")[0].text)
Memory.open({str(folder)!r}, embedder="local").recall("car")
"""
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert ran.stdout == "Bought a car\n" and "pip install" in ran.stderr


@pytest.mark.parametrize("package", ["onnxruntime", "tokenizers", "huggingface_hub"])
def test_the_local_embedder_names_the_package_that_it_lacks(folder, monkeypatch, package):
    pytest.importorskip("onnxruntime")
    monkeypatch.setitem(sys.modules, package, None)
    with Memory.open(folder, embedder="local") as memory, pytest.raises(Invalid) as raised:
        memory.recall("car")
    assert f"needs {package}" in str(raised.value) and "pip install" in str(raised.value)


def test_a_folder_without_a_usable_model(folder, tmp_path):
    pytest.importorskip("onnxruntime")
    with Memory.open(folder, embedder=f"local:{tmp_path}") as memory:
        with pytest.raises(NotFound, match=r"tokenizer\.json"):
            memory.recall("car")
        for name in ("tokenizer.json", "model.onnx"):
            (tmp_path / name).write_text("torn")
        with pytest.raises(Invalid, match="cannot be loaded"):
            memory.recall("car")


def test_the_real_model_by_name_and_from_a_folder(folder):
    from huggingface_hub import try_to_load_from_cache

    pytest.importorskip("onnxruntime")
    weights = try_to_load_from_cache(
        DEFAULT_MODEL, "onnx/model_quantized.onnx", revision=DEFAULT_REVISION
    )
    if not isinstance(weights, str):
        pytest.skip('the model is not cached; one recall with embedder="local" fetches it')
    for name, fresh in (("local", 2), (f"local:{weights.rpartition('onnx/')[0]}", 0)):
        with Memory.open(folder, embedder=name) as memory:
            assert memory.embed() == fresh
            assert memory.recall("who works in medicine?")[0].subject == "ines"
            assert memory.recall("a new vehicle")[0].text == "Bought a car"


def test_an_erased_note_moves_no_score_in_a_memory_that_stayed_open(tmp_path):
    def by_length(texts):
        return [[len(text), 10] for text in texts]

    with Memory.open(tmp_path / "agent", embedder=by_length) as memory:
        notes = [memory.remember("x" * length) for length in range(1, 21)]
        memory.recall("y")
        memory.erase(claim=notes[0])
        with Memory.open(memory.path, embedder=by_length) as fresh:
            assert memory.recall("y") == fresh.recall("y")


def test_a_few_like_notes_are_not_lost_behind_notes_with_no_word_of_the_query(tmp_path):
    def overdue_or_nearly(texts):
        return [[text != "kiwi", 0.3 * ("overdue" not in text)] for text in texts]

    with Memory.open(tmp_path, embedder=overdue_or_nearly) as memory:
        for animal in ["ant", "bee", "cat", "dog", "eel", "fox", "gnu", "hen", "jay", "kiwi"]:
            memory.remember(animal)
        for number in range(5):
            memory.remember(f"Invoice {number} of Acme is overdue")
        assert sum("Invoice" in hit.text for hit in memory.recall("overdue")) == 5
        for number in range(5, 40):
            memory.remember(f"Invoice {number} of Acme is overdue")
        assert sum("Invoice" in hit.text for hit in memory.recall("overdue")) == 5
