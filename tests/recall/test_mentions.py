"""The index's candidates for a name: never too few, and gone with their op."""

import random

from crdt_memory._store import text_index
from crdt_memory._store.text import holds_name
from crdt_memory._store.text_rows import rows_of
from crdt_memory_integrity.names import loose
from tests.forge import files_holding

PIECES = [
    "Dana",
    "running",
    "José",
    "Straße",
    "Иван",
    "а",
    "李明",
    "ł",
    "™",
    "_",
    "’",
    "\n",
    " ",
    "7",
]


def mentioning(memory, name):
    replica = memory._replica
    with replica.db.read():
        numbers = text_index.ops_mentioning(replica.db.sql, name)
        return {op.id.hex() for op in replica.unjudged.numbered(numbers)}


def test_every_field_that_holds_a_name_gives_its_op(founder):
    chance = random.Random(1)

    def text(most):
        return "".join(chance.choices(PIECES, k=chance.randint(1, most)))

    writes = [
        lambda b, t: b.remember(f"x {t}"),
        lambda b, t: b.remember("x" * 1197 + f"-{t}"),
        lambda b, t: b.believe(f"s{chance.random()}", "p", f"x {t}"),
        lambda b, t: b.believe(f"s{chance.random()}", "p", {"k": [t]}),
        lambda b, t: b.remember("x", metadata={t: 1}),
        lambda b, t: b.remember("x", evidence=f"x {t}"),
        lambda b, t: b.learn("x", f"x {t}"),
    ]
    with founder.view(user="u").batch() as batch:
        texts = {write(batch, t := text(6)).id: t for write in writes * 60}
    for name in filter(str.strip, [text(3) for _ in range(300)]):
        holding = {id for id, t in texts.items() if holds_name(loose(t), loose(name))}
        assert holding <= mentioning(founder, name), name
    assert not mentioning(founder, "nobody")


def test_other_text_is_not_ranked_and_leaves_the_files_with_its_op(founder):
    founder.believe("acme", "plan", "pro")
    with founder._replica.db.read():
        assert not rows_of(founder._replica.unjudged.numbered([1, 2])).other_words
    with founder.batch() as batch:
        notes = {f"zq{n:05}": batch.remember("x", evidence=f"zq{n:05}") for n in range(2000)}
    with founder._replica.db.read():
        labels = founder._replica.db.rows("SELECT term FROM other_words_idx")
    word = next(term[1:].decode() for (term,) in labels if term[1:].decode() in notes)
    assert mentioning(founder, word) == {notes[word].id} and not founder.recall(word)
    founder.erase(claim=notes[word])
    assert files_holding(founder.path, word) == []
