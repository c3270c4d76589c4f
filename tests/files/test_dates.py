"""Dots mean day-first only while the file's other dates allow it."""

import json

import pytest

from crdt_memory._files.reading import FileReader


@pytest.mark.parametrize(
    ("others", "month"),
    [
        ([], 2),
        (["25.12.2025"], 2),
        (["25/12/2025"], 2),
        (["12/25/2025"], 2),
        (["13.14.2025"], 2),
        (["12.25.2025"], 1),
    ],
)
def test_a_dotted_date_follows_the_file(tmp_path, others, month):
    path = tmp_path / "file.csv"
    path.write_text("text,date\n" + "".join(f"a,{day}\n" for day in ["01.02.2026", *others]))
    assert next(iter(FileReader(path))).occurred_at.month == month


@pytest.mark.parametrize("others", [["12.25.2025", "25.12.2025"], ["12.25.2025", "25/12/2025"]])
def test_a_dotted_date_is_refused_if_the_file_points_both_ways(tmp_path, others):
    path = tmp_path / "file.csv"
    path.write_text("text,date\n" + "".join(f"a,{day}\n" for day in ["01.02.2026", *others]))
    assert "give --dates" in next(iter(FileReader(path))).reason
    assert next(iter(FileReader(path, dates="day-first"))).occurred_at.month == 2


def test_observations_dates_show_the_order_too(tmp_path):
    said = [{"text": "a", "timestamp": day} for day in ("01.02.2026", "12.25.2025")]
    (path := tmp_path / "file.json").write_text(json.dumps({"name": "x", "observations": said}))
    assert [row.occurred_at.month for row in FileReader(path)] == [1, 12]
