"""Fixtures that every area's tests share."""

import gc
import os
import signal
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings

from crdt_memory import Memory

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# A shell starts a background job with Ctrl-C ignored, and the tests that send it would hang.
signal.signal(signal.SIGINT, signal.default_int_handler)


SLOW_FIRST = ("upgrading", "web")


def pytest_collection_modifyitems(items):
    """A long test that started last would keep one worker busy after the others had finished."""
    items.sort(key=lambda item: item.path.parent.name not in SLOW_FIRST)


def pytest_collection_finish():
    gc.freeze()  # Or each full collection would scan every module and test.


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs all that the tests need, so there a skip is a failure."""
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
    return report


@pytest.fixture(autouse=True)
def _no_real_replica(tmp_path, monkeypatch):
    """A test that forgets `--dir` must not reach the developer's own memory."""
    monkeypatch.setenv("CRDT_MEMORY_DIR", str(tmp_path / "default-replica"))


@pytest.fixture
def founder(tmp_path):
    with Memory.open(tmp_path / "founder") as memory:
        yield memory


@pytest.fixture
def spawn(founder, tmp_path):
    """`spawn("billing", role=..., by=some_admin)` gives an agent, closed after the test."""
    with ExitStack() as stack:
        yield lambda name, by=founder, **grant: stack.enter_context(
            by.spawn(tmp_path / name, **grant)
        )


@pytest.fixture
def merge():
    """`merge(a, b, ...)` exchanges deltas until all of them hold the same entries."""

    def merge(*agents, spaces=("shared",)):
        hub, *others = agents
        for _ in range(2):  # Applying an order can make an agent write.
            for source, target in [(o, hub) for o in others] + [(hub, o) for o in others]:
                report = target.apply(source.delta(target.version(), spaces=spaces))
                assert report.ok, report

    return merge
