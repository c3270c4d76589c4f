"""Turns whose text spells out their changes, and an extractor that reads it."""

from datetime import UTC, datetime, timedelta


def day(number):
    return datetime(2024, 1, 1, tzinfo=UTC) + timedelta(days=number)


def turn(content, when=None, role="user", **more):
    return {"role": role, "content": content, "time": None if when is None else day(when), **more}


def change(action, value, evidence, **more):
    said = {"subject": "mia", "predicate": "likes", "value": value, "evidence": evidence}
    return {"action": action, **said, **more}


def literal(scene):
    """Reads turns such as "add nuts"."""
    words = (message["content"].split() for message in scene.messages)
    return [change(*two, " ".join(two)) for two in words if len(two) == 2]


def say(view, content, when=None, role="user", **more):
    return view.observe([turn(content, when, role, **more)], extractor=literal)


def held(view, **when):
    belief = view.get("mia", "likes", **when)
    return set(belief.values) if belief else set()
