"""A small run of bench/power_loss.py."""

from bench.power_loss import trials


def test_a_durable_store_loses_no_acknowledged_write():
    assert trials("durable", 20) == {"whole": 20}


def test_a_default_store_may_lose_its_last_writes_and_still_opens():
    assert trials("default", 20).keys() == {"whole", "lost writes"}


def test_the_simulation_damages_a_store_that_is_never_flushed():
    assert trials("no flushing", 10)["damaged"]
