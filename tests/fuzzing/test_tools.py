"""The long checks, at a size that shows that they still run."""

import sys

import pytest

from bench import fleet
from tests.fuzzing import parsers

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's process limits")


def test_a_lossy_fleet_converges_with_few_copies():
    assert 1 <= fleet.measure(agents=10, loss=0.1, writes=5, seed=0)["copies"] <= fleet.COPIES_MAX


@linux_only
def test_killed_processes_lose_no_acknowledged_write(tmp_path):
    from bench import soak

    assert "none of" in soak.kills(tmp_path, count=5, seed=0)


@linux_only
def test_a_full_disk_gives_a_clear_error_and_loses_nothing(tmp_path):
    from bench import soak

    assert "writes kept" in soak.full_disk(tmp_path)


@pytest.mark.parametrize("name", parsers.TARGETS)
def test_each_parser_harness_takes_its_own_first_inputs(name):
    target, corpus = parsers.TARGETS[name]
    inputs = list(corpus())
    assert inputs
    for data in inputs[:20]:
        target(data)
        target(data[: len(data) // 2])
