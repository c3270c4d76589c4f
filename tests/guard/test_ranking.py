"""Stopping early gives the order that scoring every lesson would."""

import random

import pytest

from crdt_memory._guard import lesson_index
from crdt_memory._guard.blanking import blank
from crdt_memory._guard.lesson_index import LessonIndex
from crdt_memory._guard.matching import terms
from crdt_memory._guard.voters import ShownLessons
from crdt_memory._guard.votes import Experience, Quorum

WORDS = ["the", "for", "of", "order", "refund", "parcel", "count", "row", "door", "lock", "mail"]
USERS = [b"", b"ana", b"ben", b"cy", b"dee", b"eve", b"fay", b"gus"]


@pytest.mark.parametrize("by_phrase", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_a_changing_index_ranks_as_a_new_one_that_scores_all(seed, by_phrase, monkeypatch):
    rng, held, hits = random.Random(seed), [], 0
    shown = {}
    quorum = Quorum(2, by_phrase, vouching=seed % 3 == 0)
    index = LessonIndex(quorum)

    def request():
        return " ".join(rng.sample(WORDS, rng.randint(1, 5)))

    def score_all(query, postings, others, bound_of, score_of):
        left = {each.lesson for each in held}
        while scores := [(-s, id) for id in left if (s := score_of(id)) is not None]:
            left.remove(min(scores)[1])
            yield min(scores)[1]

    for step in range(150):
        if held and rng.random() < 0.25:
            index.discard(held.pop(rng.randrange(len(held))))
        else:
            template, _ = blank("", f"{rng.choice('abcde')}.{rng.choice('vwxyz')}()")
            fields = (template.key(), rng.choice(USERS), b"", step, rng.random() < 0.9, template)
            held.append(Experience(b"%d" % step, *fields, terms(request()), rng.random() < 0.5))
            index.add(held[-1], retracted=step % 9 == 0)
            shown[b"%d" % step] = ShownLessons(fields[1], step, (rng.choice(held).lesson,))
            index.voters.add_shown(b"%d" % step, shown[b"%d" % step])
        alerted = frozenset([(b"eve", b"")] if step % 20 > 12 else [])
        fresh = LessonIndex(quorum)
        for each in held:
            fresh.add(each, retracted=each.time % 9 == 0)
        for id, lessons in shown.items():
            fresh.voters.add_shown(id, lessons)
        for each in (index, fresh):
            each.voters.silence(alerted)
        asked = (request(), rng.choice(USERS), rng.randint(1, 8))
        found = index.search(*asked)
        with monkeypatch.context() as patch:
            patch.setattr(lesson_index, "best_first", score_all)
            assert found == fresh.search(*asked)
        hits += len(found)
    assert hits > 200
