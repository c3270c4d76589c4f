"""The promises of fusion, for any voices and any calibration."""

import math

import msgpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crdt_memory._model.fusion import Calibration, Opinion, fuse, predicate_key

seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)
NOISE = 1e-12
UNLEARNT = Calibration()

origins = st.sampled_from([bytes([n]) * 32 for n in range(8)])
values = st.sampled_from([b"a", b"b", b"c"])
confidences = st.sampled_from([0.0, 0.8, 1.0]) | st.floats(0, 1)
voices = st.builds(
    Opinion, origins, values, confidences, st.sampled_from([1.0, 1.0, 0.5]), st.booleans()
)
crowds = st.lists(voices, max_size=10)
calibrations = st.just(UNLEARNT) | st.builds(
    Calibration,
    st.dictionaries(origins, st.floats(1e-6, 1e6)),
    st.dictionaries(st.just(predicate_key("p")), st.floats(1e-3, 1)),
    st.dictionaries(origins, origins),
)


def said(value, confidence=0.8, *, by=0, **rest):
    return Opinion(bytes([by]) * 32, value, confidence, **rest)


def read(crowd, calibration=UNLEARNT):
    return fuse(crowd, calibration, "p").confidences


@seeded
@given(crowds, calibrations, st.data())
def test_order_changes_no_bit(crowd, calibration, data):
    one = fuse(crowd, calibration, "p")
    other = fuse(data.draw(st.permutations(crowd)), calibration, "p")
    assert list(one.confidences.items()) == list(other.confidences.items())
    assert one.uncertainty == other.uncertainty
    assert sorted(one.weights) == sorted(other.weights)


@seeded
@given(crowds, calibrations)
def test_confidences_and_uncertainty_sum_to_one(crowd, calibration):
    fused = fuse(crowd, calibration, "p")
    parts = [*fused.confidences.values(), fused.uncertainty]
    assert math.fsum(parts) == pytest.approx(1, abs=NOISE)
    assert all(0 <= part <= 1 for part in [*parts, *fused.weights])
    asserted = {voice.value for voice in crowd if not voice.denies}
    assert list(fused.confidences) == sorted(asserted, key=lambda v: (-fused.confidences[v], v))


@seeded
@given(confidences)
def test_a_lone_claim_reads_as_stated(confidence):
    assert read([said(b"a", confidence)]) == {b"a": confidence}


@seeded
@given(crowds, voices, calibrations)
def test_a_claim_never_lowers_its_value_or_raises_another(crowd, voice, calibration):
    voice = voice._replace(denies=False)
    before, after = read(crowd, calibration), read([*crowd, voice], calibration)
    assert after[voice.value] >= before.pop(voice.value, 0) - NOISE
    assert all(after[value] <= was + NOISE for value, was in before.items())


@seeded
@given(crowds, voices, calibrations)
def test_a_denial_never_raises_its_value(crowd, voice, calibration):
    before = read(crowd, calibration)
    after = read([*crowd, voice._replace(denies=True)], calibration)
    assert after.get(voice.value, 0) <= before.get(voice.value, 0) + NOISE


@pytest.mark.parametrize("stated", [0.1, 0.8, 0.995])
@pytest.mark.parametrize("other", [0.01, 0.5, 1.0])
def test_even_a_weak_voice_moves_a_belief(stated, other):
    first = said(b"a", stated)
    assert read([first, said(b"a", other, by=1)])[b"a"] > stated
    assert read([first, said(b"b", other, by=1)])[b"a"] < stated
    assert read([first, said(b"a", other, by=1, denies=True)])[b"a"] < stated


def test_two_certain_voices_split_the_belief():
    both = read([said(b"a", 1.0), said(b"b", 1.0, by=1)])
    assert both[b"a"] == both[b"b"] == pytest.approx(0.5, abs=0.01)


def test_denials_alone_leave_everything_uncertain():
    assert fuse([said(b"a", denies=True)], UNLEARNT, "p") == ({}, 1.0, (0.8,))
    assert fuse([], UNLEARNT, "p") == ({}, 1.0, ())


def test_an_origin_with_two_values_has_one_voice_between_them():
    fused = fuse([said(b"a", share=0.5), said(b"b", share=0.5)], UNLEARNT, "p")
    assert fused.confidences == pytest.approx({b"a": 0.4, b"b": 0.4})


def test_a_bloc_counts_about_once():
    copies = [said(b"a", by=n) for n in range(5)]
    pair = [said(b"b", by=6), said(b"b", by=7)]
    blocs = {voice.origin: copies[0].origin for voice in copies[1:]}
    assert next(iter(read(copies + pair))) == b"a"
    assert next(iter(read(copies + pair, Calibration(blocs=blocs)))) == b"b"


def test_a_large_calibration_survives_policy_in_small_shards():
    names = [n.to_bytes(32) for n in range(5000)]
    model = Calibration(
        {name + predicate_key("p"): 0.5 for name in names},
        {predicate_key("p"): 0.25},
        dict.fromkeys(names, names[0]),
    )
    packed = {name: msgpack.packb(shard) for name, shard in model.to_policy().items()}
    assert max(map(len, packed.values())) < 128 * 1024
    assert Calibration.from_policy({n: msgpack.unpackb(s) for n, s in packed.items()}) == model


anything = st.recursive(
    st.none() | st.floats() | st.integers() | st.text(max_size=2) | origins,
    lambda inner: st.lists(inner, max_size=3),
    max_leaves=8,
)
tables = st.dictionaries(
    st.sampled_from(["factors", "coincidences", "blocs"]),
    anything | st.lists(st.tuples(origins | st.just(predicate_key("p")), st.floats() | anything)),
)


@seeded
@given(st.dictionaries(st.binary(max_size=1), anything | tables, max_size=3), crowds)
def test_malformed_policy_cannot_break_a_read(shards, crowd):
    fused = fuse(crowd, Calibration.from_policy(shards), "p")
    assert sum(fused.confidences.values()) + fused.uncertainty == pytest.approx(1)
