"""Booking dialogues, and scoring a view's beliefs against their annotated state.

The file has one dialogue a line: `service`, and `turns` of `role` and `content`. Each of the user's
also has `state`: the slots so far, each with its accepted spellings.
"""

import json
from pathlib import Path

USER = "Sam"


def load(folder):
    with (Path(folder) / "bookings.jsonl").open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def final_state(dialogue):
    return [turn["state"] for turn in dialogue["turns"] if "state" in turn][-1]


def annotated_changes(dialogue):
    """Each turn, with the changes that lead from the state before it to its own."""
    held = {}
    for turn in dialogue["turns"]:
        state = turn.get("state", {slot: [value] for slot, value in held.items()})
        changes = [("end", slot, held.pop(slot)) for slot in list(held) if slot not in state]
        for slot, spellings in state.items():
            if held.get(slot) not in spellings:
                changes.append(("replace" if slot in held else "add", slot, spellings[0]))
                held[slot] = spellings[0]
        said = {"subject": USER, "evidence": turn["content"]}
        yield turn, [{"action": a, "predicate": p, "value": v, **said} for a, p, v in changes]


def is_among(value, spellings):
    return str(value).strip().casefold() in (each.casefold() for each in spellings)


def equals_state(beliefs, state):
    held = {belief.predicate: belief.values for belief in beliefs}
    return held.keys() == state.keys() and all(
        len(held[slot]) == 1 and is_among(held[slot][0], state[slot]) for slot in state
    )
