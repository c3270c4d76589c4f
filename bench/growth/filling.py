"""Cheap ways to fill a memory before the timing starts."""

import json

BATCH_WRITES = 1000


def in_batches(view, count, write):
    """Call `write(batch, number)` for each number below `count`."""
    for start in range(0, count, BATCH_WRITES):
        with view.batch() as batch:
            for number in range(start, min(count, start + BATCH_WRITES)):
                write(batch, number)


def customer_claims(view, count, prefix="customer"):
    """One claim for each of `count` subjects, each with a value of its own."""
    in_batches(view, count, lambda batch, n: batch.believe(f"{prefix}-{n}", "address", address(n)))


def address(number):
    return f"{number} Harbour Street"


def user_notes(memory, users, each):
    """Notes for `user-0` and on. A batch has one user, whereas an import takes any number."""
    path = memory.path.parent / "notes.jsonl"
    with path.open("w") as file:
        for user in range(users):
            for note in range(each):
                text = f"Prefers green tea with order {user}-{note}"
                print(json.dumps({"text": text, "user_id": f"user-{user}"}), file=file)
    report = memory.import_file(path)
    if report.added != users * each:
        raise RuntimeError(f"The notes were not all imported: {report}")
