"""Cheap ways to fill a memory before the timing starts."""

import json

BATCH_WRITES = 1000


def in_batches(view, count, write, size=BATCH_WRITES):
    """Call `write(batch, number)` for each number below `count`."""
    for start in range(0, count, size):
        with view.batch() as batch:
            for number in range(start, min(count, start + size)):
                write(batch, number)


def customer_claims(view, count, prefix="customer", batch_writes=BATCH_WRITES):
    """One claim for each of `count` subjects, each with a value of its own."""

    def write(batch, number):
        batch.believe(f"{prefix}-{number}", "address", address(number))

    in_batches(view, count, write, batch_writes)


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
