"""Files that people bring, and what importing them must give."""

import json

import pytest


@pytest.fixture
def save(tmp_path):
    def save(name, content):
        if not isinstance(content, str | bytes):
            content = json.dumps(content)
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def test_a_source_spelled_in_two_ways_gives_a_warning(founder, save):
    path = save("a.csv", "subject,predicate,value,source\na,plan,pro,crm\nb,plan,pro,CRM\n")
    (warning,) = founder.import_file(path).warnings
    assert "'source:CRM' and 'source:crm'" in warning


def test_a_subject_spelled_in_two_ways_gives_a_warning_unless_names_are_loose(founder, save):
    path = save("a.csv", "subject,predicate,value\nHarbor Foods,plan,pro\nharbor foods,seats,3\n")
    (warning,) = founder.import_file(path).warnings
    assert "'Harbor Foods' and 'harbor foods'" in warning
    founder.fleet.policy(names="loose")
    assert founder.import_file(path).warnings == ()
    assert founder.get("Harbor Foods", "seats").value == "3"
