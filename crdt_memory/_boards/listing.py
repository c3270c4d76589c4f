"""Finding the names of the boards that a reader can see."""

from crdt_memory._beliefs.lens import Lens

from .verdicts import board_name


def board_names(lens: Lens) -> list[str]:
    """A board's name is only in its erasable texts, so it goes when the last of them does."""
    texts = "space = ? AND scope IN (x'', ?) AND predicate = '' AND kind = 'text'"
    db, reader = lens.replica.db, (lens.space, lens.scope)
    topics = db.rows(f"SELECT DISTINCT topic FROM ops WHERE {texts} AND topic NOT NULL", *reader)
    names = set()
    for (topic,) in topics:
        for (n,) in db.rows(f"SELECT n FROM ops WHERE {texts} AND topic = ?", *reader, topic):
            (text,) = lens.load("n = ?", n)
            if lens.counts(text) and (name := board_name(lens, text)):
                names.add(name)
                break
    return sorted(names)
