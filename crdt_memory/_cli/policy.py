"""Commands that set the rules by which every replica reads. They need an admin."""

from typing import Literal

from cyclopts import App

from crdt_memory._internal.text import value_text

from . import output, wording
from .commands import FLEET, add
from .options import COMMON, Common, pairs, typed_value

_ORIGINS_SHOWN = 40


def register(app: App) -> None:
    add(app, FLEET, define, alias, unalias, duplicates, trust, policy, calibrate)


def define(
    predicate: str,
    /,
    *,
    many: bool = False,
    exact: bool = False,
    type: Literal["text", "integer", "number", "boolean", "list", "object"] | None = None,
    choice: list[str] | None = None,
    quorum: int = 1,
    owner: list[str] | None = None,
    half_life: str | None = None,
    common: Common = COMMON,
) -> None:
    """Say what a predicate holds, and who may write it.

    It replaces the predicate's last definition, and applies to earlier claims too.

    Args:
        predicate: The predicate to define.
        many: It holds several values at once.
        exact: Case and outer spaces matter in its values.
        type: The only type that it accepts.
        choice: A value that it accepts. Repeat for more.
        quorum: A value stays proposed until this many agents have signed it.
        owner: An agent or origin that may write it. Repeat for more.
        half_life: A claim's confidence halves in this time, such as 7d.

    Examples:
        crdt-memory define plan --choice free --choice pro --owner billing
        crdt-memory define refund_approved --type boolean --quorum 2
    """
    choices = choice and [text if type == "text" else typed_value(text) for text in choice]
    with common.memory() as memory:
        memory.fleet.define(
            predicate,
            many=many,
            exact=exact,
            type=type,
            choices=choices,
            quorum=quorum,
            owners=owner,
            half_life=half_life,
        )
    terms = {
        "many values" if many else "one value": True,
        "compared exactly": exact,
        f"of type {type}": type,
        f"from {', '.join(choice or ())}": choice,
        f"written by {', '.join(owner or ())}": owner,
        f"once {quorum} agents agree": quorum > 1,
        f"fading by half every {half_life}": half_life,
    }
    common.show(
        {"predicate": predicate, "many": many, "exact": exact, "type": type}
        | {"choices": choices, "quorum": quorum, "owners": owner},
        f"{predicate} holds {'; '.join(words for words, given in terms.items() if given)}.",
    )


def alias(a: str, b: str, /, *, predicates: bool = False, common: Common = COMMON) -> None:
    """Read two subjects, or two predicates, as one.

    Args:
        a: A subject.
        b: Another name for it.
        predicates: The two names are predicates.

    Examples:
        crdt-memory alias acme "Acme Ltd"
        crdt-memory alias --predicates lives_in city
    """
    with common.memory() as memory:
        (memory.fleet.alias_predicate if predicates else memory.fleet.alias)(a, b)
    common.show(
        {"predicates" if predicates else "subjects": [a, b], "aliased": True},
        f"{a} and {b} now read as one.",
    )


def unalias(a: str, b: str, /, *, predicates: bool = False, common: Common = COMMON) -> None:
    """Take an alias back.

    Args:
        a: One of the pair that `alias` was given.
        b: The other.
        predicates: The two names are predicates.

    Examples:
        crdt-memory unalias acme "Acme Ltd"
    """
    with common.memory() as memory:
        if predicates:
            memory.fleet.alias_predicate(a, b, linked=False)
        else:
            memory.fleet.unalias(a, b)
    common.show(
        {"predicates" if predicates else "subjects": [a, b], "aliased": False},
        f"{a} is no longer an alias of {b}.",
    )


def duplicates(*, space: str = "shared", common: Common = COMMON) -> None:
    """Suggest subjects and predicates that may be one. Nothing is merged.

    Args:
        space: The space to read.

    Examples:
        crdt-memory duplicates
    """
    with common.memory(create=False) as memory:
        found = memory.fleet.duplicates(space=space)
    rows = [[each.kind, *each.names, "; ".join(each.reasons)] for each in found]
    table = output.table(["kind", "name", "other name", "why"], rows)
    common.show(found, table if found else "No names look alike.")


def trust(
    origin: str, level: Literal["trusted", "unverified"], /, *, common: Common = COMMON
) -> None:
    """Set how far an origin is trusted.

    An unverified claim never outranks a trusted one. Agents, tool: and source: start out trusted.

    Args:
        origin: An origin, or all of a kind, as in web:*.
        level: Its new standing.

    Examples:
        crdt-memory trust web:status.example.org trusted
        crdt-memory trust tool:scraper unverified
    """
    with common.memory() as memory:
        memory.fleet.trust(origin, level)
    common.show({"origin": origin, "level": level}, f"{origin} is {level}.")


def policy(*settings: str, common: Common = COMMON) -> None:
    """Show the fleet's settings, or change them.

    Args:
        settings: NAME=VALUE, for each one to change.

    Examples:
        crdt-memory policy
        crdt-memory policy lesson_quorum=3 lesson_vouching=true
    """
    changes = {name.replace("-", "_"): v for name, v in pairs("policy", list(settings)).items()}
    with common.memory(create=bool(changes)) as memory:
        current = memory.fleet.policy(**changes)
    common.show(current, output.fields((name, value_text(v)) for name, v in current.items()))


def calibrate(
    *, space: list[str] | None = None, dry_run: bool = False, common: Common = COMMON
) -> None:
    """Learn each origin's reliability, and have every replica weigh by it.

    It needs no labels: it learns from where origins agree and differ.

    Args:
        space: A space to learn from; else shared. Repeat for more.
        dry_run: Only show the ratings.

    Examples:
        crdt-memory calibrate --dry-run
    """
    with common.memory() as memory, output.progress("Calibrating"):
        report = memory.fleet.calibrate(spaces=space or ["shared"], dry_run=dry_run)
    if not report.origins:
        common.show(report, "Nothing to learn from: no two origins answer the same question.")
        return
    rows: list[list[output.Part]] = [
        [r.origin, wording.confidence(r.reliability), f"{r.questions:,}", r.copies or ""]
        for r in report.origins[:_ORIGINS_SHOWN]
    ]
    summary = (
        f"Rated {output.count(len(report.origins), 'origin')} on "
        f"{output.count(report.questions, 'question')}, and published "
        f"{'nothing' if dry_run else 'the ratings'}."
    )
    table = output.table(["origin", "reliability", "questions", "copies"], rows)
    common.show(report, [table, output.more(len(report.origins) - len(rows)), summary])
