"""Commands that find what matters to a query or a subject."""

from collections.abc import Iterator

from cyclopts import App

from crdt_memory import Recall

from . import output
from .commands import RECALL, add
from .options import READING, Embedder, Limit, Reading, Scope, pairs
from .output import Part, Printable, line
from .wording import confidence, markers, short


def register(app: App) -> None:
    add(app, RECALL, recall, context, brief)


def recall(
    query: str = "",
    /,
    *,
    k: Limit = 10,
    budget: int | None = None,
    layer: list[str] | None = None,
    about: list[str] | None = None,
    thread: str | None = None,
    where: list[str] | None = None,
    at: str | None = None,
    exclude: list[str] | None = None,
    min_relevance: float | None = None,
    why: bool = False,
    prompt: bool = False,
    embedder: Embedder = None,
    scope: Reading = READING,
) -> None:
    """Find the beliefs and notes that best match a query.

    Args:
        query: Plain words, in any script. With none, the latest are listed.
        k: The most hits to give.
        budget: The most tokens that they may take in a prompt.
        layer: Only this layer. Repeat for more.
        about: Only what is about this subject. Repeat for more.
        thread: Only this thread.
        where: Only with this KEY=VALUE in its metadata. Repeat for more.
        at: What held, and had happened, by this time, in ISO 8601.
        exclude: The id of a hit already seen. Repeat for more.
        min_relevance: Only hits at least this relevant, from 0 to 1.
        why: Show the relevance, and what each signal added to the score.
        prompt: Print text for a prompt.

    Examples:
        crdt-memory recall "who wants a refund?"
        crdt-memory recall refund --about acme --budget 300 --prompt
    """
    with scope.view(embedder=embedder or None) as view:
        hits = view.recall(
            query,
            k=k,
            budget=budget,
            layer=layer,
            about=about,
            thread=thread,
            where=pairs("--where", where),
            at=at,
            exclude=exclude or (),
            min_relevance=min_relevance,
        )
    _show(hits, scope, prompt=prompt, why=why)


def context(
    query: str = "",
    /,
    *,
    budget: int | None = None,
    embedder: Embedder = None,
    scope: Reading = READING,
) -> None:
    """Print what to put in the prompt before answering a query.

    Args:
        query: What the user asked. With none, only their standing instructions and the like.
        budget: The most tokens to print. 2,000 unless given.

    Examples:
        crdt-memory context "where shall we eat?" --user dana --budget 500
    """
    with scope.view(embedder=embedder or None) as view:
        _show(view.context(query, budget=budget), scope, prompt=True)


def brief(
    subject: str, /, *, budget: int | None = None, prompt: bool = False, scope: Reading = READING
) -> None:
    """Show all about a subject, the most pressing first.

    Args:
        subject: Its name.
        budget: The most tokens that it may take in a prompt.
        prompt: Print text for a prompt.

    Examples:
        crdt-memory brief acme --budget 300
    """
    with scope.view() as view:
        _show(view.brief(subject, budget=budget), scope, prompt=prompt)


def _show(hits: Recall, scope: Scope, *, prompt: bool, why: bool = False) -> None:
    if hits or scope.json:
        scope.show(hits, output.lines(hits.render()) if prompt else _listing(hits, why))
    else:
        output.note("Nothing matches.")


def _listing(hits: Recall, why: bool) -> Iterator[Printable]:
    for hit in hits:
        id, style = short(hit.id)
        ref = id if hit.part is None else f"{id}:{hit.part}"
        said = f"{hit.speaker}: {hit.text}" if hit.speaker else hit.text
        facts: list[Part] = [] if hit.confidence is None else [confidence(hit.confidence), ", "]
        flags: list[Part] = [", ", markers(hit.markers)] if hit.markers else []
        yield line((ref, style), f" {said} (", *facts, hit.origin, *flags, ")")
        if why:
            signals = ", ".join(f"{signal} {value:+.2f}" for signal, value in hit.why.items())
            weighed = f"  score {hit.score:.2f}: {signals}; relevance {hit.relevance:.2f}"
            yield line((weighed, "dim"))
