"""An identifier is unexplained once its source is gone, whatever repeats it."""

import pytest

IBAN = "DE89370400440532013000"


def unexplained(memory):
    return memory.check_action({"to": IBAN}, request="Pay Acme").unexplained


def repeat(memory, source, depth):
    """Each repeat also rests on something sound, so it stays visible."""
    sound = memory.believe("acme", "status", "due", origin="tool:billing")
    for step in range(depth):
        source = memory.remember(f"Step {step}: pay {IBAN}", because=[source, sound])
    assert unexplained(memory) == ()


WITHDRAWALS = {
    "quarantined": lambda memory, source: memory.guard.quarantine(claim=source),
    "retracted": lambda memory, source: memory.retract(source),
    "erased": lambda memory, source: memory.erase(claim=source),
    "revised": lambda memory, _: memory.revise("acme", "iban", "none", origin="tool:crm"),
    "replaced": lambda memory, _: memory.believe("acme", "iban", "none", origin="tool:crm"),
}


@pytest.mark.parametrize("depth", [1, 3])
@pytest.mark.parametrize("how", WITHDRAWALS)
def test_a_claim_that_repeats_a_withdrawn_source_explains_nothing(founder, how, depth):
    source = founder.believe("acme", "iban", IBAN, origin="tool:crm")
    repeat(founder, source, depth)
    WITHDRAWALS[how](founder, source)
    assert unexplained(founder) == (IBAN,)


def test_nor_does_one_that_repeats_a_void_source(founder, spawn, merge):
    rogue, clerk = spawn("rogue"), spawn("clerk")
    merge(founder, rogue, clerk)
    source = rogue.believe("acme", "iban", IBAN)
    merge(rogue, clerk)
    repeat(clerk, source, 1)
    founder.fleet.revoke("rogue")
    merge(founder, clerk)
    assert unexplained(clerk) == unexplained(founder) == (IBAN,)


def test_it_is_explained_again_once_the_source_is_released(founder):
    source = founder.believe("acme", "iban", IBAN, origin="tool:crm")
    repeat(founder, source, 1)
    order = founder.guard.quarantine(claim=source)
    assert unexplained(founder) == (IBAN,)
    founder.guard.release(order.id)
    assert unexplained(founder) == ()
