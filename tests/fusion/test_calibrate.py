"""`fleet.calibrate()`, from claims to policy to every replica's reads."""

import random

import pytest

from crdt_memory import Denied, Invalid

RATES = {"good": 0.95, "fair": 0.85, "decent": 0.85, "poor": 0.25}


def fill(view, kind="source", rates=RATES, prefix="item"):
    rng = random.Random(1)
    with view.batch() as batch:
        for n in range(60):
            for name, rate in rates.items():
                value = "true" if rng.random() < rate else f"wrong{rng.randrange(9)}"
                batch.believe(f"{prefix}{n}", "Colour", value, origin=f"{kind}:{name}")


def duel(view, kind="source"):
    view.believe("new", "colour", "red", confidence=0.7, origin=f"{kind}:good")
    view.believe("new", "colour", "blue", confidence=0.9, origin=f"{kind}:poor")
    return view.get("new", "colour")


@pytest.mark.parametrize("kind", ["source", "web"])
def test_every_replica_reads_by_the_published_reliability(founder, spawn, merge, kind):
    other = spawn("other")
    fill(other, kind)
    assert duel(other, kind).value == "blue"
    merge(founder, other)
    report = founder.fleet.calibrate()
    merge(founder, other)
    assert report.questions == 61
    assert (report.origins[-1].origin, report.origins[-1].questions) == (f"{kind}:poor", 61)
    assert other.get("new", "colour").value == "red"
    assert other.get("new", "colour") == founder.get("new", "colour")
    weights = {e.claim.value: e.weight for e in other.explain("new", "colour").evidence}
    assert weights["red"] > weights["blue"]
    assert other.verify()


def test_it_can_be_tried_repeated_and_withdrawn(founder):
    fill(founder)
    before, version = duel(founder), founder.version()
    tried = founder.fleet.calibrate(dry_run=True)
    assert founder.version() == version
    assert founder.fleet.calibrate().origins == tried.origins
    version = founder.version()
    founder.fleet.calibrate()
    assert founder.version() == version
    assert founder.get("new", "colour") != before
    assert founder.fleet.calibrate(spaces=()).questions == 0
    assert founder.get("new", "colour") == before


def test_users_and_unverified_origins_cannot_move_a_trusted_weight(founder):
    fill(founder)
    duel(founder)
    founder.fleet.calibrate()
    before = founder.get("new", "colour")
    fill(founder.view(user="mallory"), rates=dict(zip(RATES, [0, 1, 1, 1], strict=True)))
    fill(founder, "web", dict.fromkeys("abcde", 0))
    fill(founder, "web", dict.fromkeys("abcde", 1), prefix="extra")
    rumour = founder.believe("rumour", "says", "so", origin="web:a")
    founder.believe("extra0", "colour", "wrong", origin="source:good", because=[rumour])
    founder.fleet.calibrate()
    assert founder.get("new", "colour") == before


def test_copies_are_reported(founder):
    with founder.batch() as batch:
        for n in range(80):
            for name, value in {"a": 1, "b": n % 2, "c": 2, "d": 2}.items():
                batch.believe(f"item{n}", "size", value, origin=f"source:{name}")
    copies = [(o.origin, o.copies) for o in founder.fleet.calibrate().origins if o.copies]
    assert [set(pair) for pair in copies] == [{"source:c", "source:d"}]


def test_values_that_do_not_compete_teach_nothing(founder):
    founder.relate("dana", "knows", "ines", origin="tool:a")
    founder.relate("dana", "knows", "omar", origin="tool:b")
    version = founder.version()
    assert founder.fleet.calibrate().origins == ()
    assert founder.version() == version


def test_policy_holds_no_text(founder):
    fill(founder)
    version = founder.version()
    founder.fleet.calibrate()
    published = founder.delta(version).lower()
    assert b"factors" in published
    assert not any(word in published for word in (b"good", b"colour", b"item", b"wrong"))


def test_only_the_named_spaces_are_read(founder):
    fill(founder.view(space="research"))
    assert founder.fleet.calibrate().questions == 0
    assert founder.fleet.calibrate(spaces=["research"]).questions == 60
    with pytest.raises(Invalid, match="private"):
        founder.fleet.calibrate(spaces=["private"])


def test_publishing_needs_an_admin(spawn):
    writer = spawn("writer")
    assert writer.fleet.calibrate(dry_run=True)
    with pytest.raises(Denied):
        writer.fleet.calibrate()
