"""What a conversation added, replaced and ended is the same after an export and an import."""

import pytest

from crdt_memory import Memory

TURNS = [
    ("replace", "allergy", "nuts"),
    ("add", "allergy", "milk"),
    ("add", "allergy", "egg"),
    ("end", "allergy", "milk"),
    ("replace", "car", "van"),
    ("end", "car", "van"),
    ("replace", "city", "Lyon"),
    ("replace", "city", "Graz"),
]


@pytest.mark.parametrize("name", ["mia.jsonl", "mia.csv"])
def test_changes_survive_a_round_trip(founder, tmp_path, name):
    mia = founder.view(user="mia")
    for day, (action, predicate, value) in enumerate(TURNS, 1):
        turn = {"role": "user", "content": f"{action} {value}", "time": f"2025-01-0{day}"}
        change = {"action": action, "subject": "mia", "predicate": predicate, "value": value}
        changes = [{**change, "evidence": turn["content"]}]
        assert not mia.observe([turn], extractor=lambda _, said=changes: said).problems
    mia.export(tmp_path / name)
    with Memory.open(tmp_path / "other") as other:
        copy = other.view(user="mia")
        assert copy.import_file(tmp_path / name).ok
        assert copy.import_file(tmp_path / name).added == 0
        for view in (mia, copy):
            held = {
                b.predicate: (sorted(b.values), "disputed" in b.markers) for b in view.beliefs()
            }
            assert held == {"allergy": (["egg", "nuts"], False), "city": (["Graz"], False)}
