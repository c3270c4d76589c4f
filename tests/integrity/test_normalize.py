"""Normalising gives Unicode's own answer, and never has Python sort a long run of marks."""

import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crdt_memory_integrity.names import _MANY_MARKS, normalize

MARKS = "\u0301\u0316\u0344\u0345\u0f73\u3099\uff9e\u0cd5\u2260\u00a8😀"


@pytest.mark.parametrize("form", ["NFC", "NFD", "NFKC"])
@given(st.text("aé\u1100か", max_size=2), st.text(MARKS, min_size=64), st.text(max_size=2))
def test_it_agrees_with_the_standard_library(form, before, marks, after):
    text = before + marks + after
    assert normalize(form, text) == unicodedata.normalize(form, text)


def test_every_character_that_can_lengthen_a_run_of_marks_is_sorted_first():
    for character in map(chr, range(0x20000)):
        if unicodedata.combining(unicodedata.normalize("NFKD", character)[0]):
            assert _MANY_MARKS.fullmatch(character * 64), hex(ord(character))
