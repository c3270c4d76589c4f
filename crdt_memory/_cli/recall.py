"""Commands for notes, recall, forgetting and handoff."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import App, Parameter

from crdt_memory import Invalid, OpenAIExtractor, Recall

from . import output
from .commands import RECALL, add
from .options import SCOPE, Scope, pairs, read_bytes, seconds, typed_value
from .output import Part, Printable, count, line
from .wording import claim_line, confidence, markers, short

API_KEY_VARIABLE = "CRDT_MEMORY_API_KEY"


def register(app: App) -> None:
    add(app, RECALL, remember, ingest, recall, brief, handoff, resume, archive, restore, prune)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Note:
    """What a note can say about itself.

    Args:
        about: A subject that it is about. Repeat for more.
        thread: The conversation that it is part of.
        speaker: Who said it.
        occurred_at: When it happened, in ISO 8601.
        key: Replace the last note with this key.
        layer: working, episodic, semantic or procedural.
        confidence: How sure the origin is, from 0 to 1.
        origin: Where it came from, such as tool:crm or web:example.org.
        marker: inferred, assumed, ambiguous, confirmed or constraint. Repeat for more.
        because: The id of a claim or note that this one sums up. Repeat for more.
        ttl: Expire after this long, such as 30m or 7d.
        metadata: KEY=VALUE. Repeat for more.
    """

    about: list[str] | None = None
    thread: str | None = None
    speaker: str | None = None
    occurred_at: str | None = None
    key: str | None = None
    layer: str = "episodic"
    confidence: float = 0.8
    origin: str | None = None
    marker: list[str] | None = None
    because: list[str] | None = None
    ttl: str | None = None
    metadata: list[str] | None = None

    def keywords(self) -> dict[str, Any]:
        given = {name: value for name, value in vars(self).items() if value is not None}
        stated = given.pop("marker", ())
        return given | {
            "markers": stated,
            "ttl": None if self.ttl is None else seconds("--ttl", self.ttl),
            "metadata": pairs("--metadata", self.metadata) or None,
        }


PLAIN = Note()

OrDash = Annotated[str, Parameter(allow_leading_hyphen=True)]
Embedder = Annotated[
    str | None,
    Parameter(
        env_var="CRDT_MEMORY_EMBEDDER",
        help="Also search by meaning: local, or local:FOLDER. It needs the embed extra.",
    ),
]


def remember(text: OrDash, /, *, how: Note = PLAIN, scope: Scope = SCOPE) -> None:
    """Keep a note.

    Args:
        text: The note, or a dash to read it from standard input.

    Examples:
        crdt-memory remember "Acme asked for a refund by Friday" --about acme
        crdt-memory remember "Never refund over 500 EUR" --about acme --marker constraint
    """
    text, options = _read("-") if text == "-" else text, how.keywords()
    with scope.view(create=True) as view:
        note = view.remember(text, **options)
    scope.show(note, claim_line(note) if len(text) < 500 else line(short(note.id), " Remembered."))


def ingest(
    file: OrDash, /, *, url: str, model: str, how: Note = PLAIN, scope: Scope = SCOPE
) -> None:
    """Keep a text, and the claims that a language model finds in it.

    If the endpoint needs a key, put it in $CRDT_MEMORY_API_KEY.

    Args:
        file: A text file, or a dash for standard input.
        url: An OpenAI-compatible endpoint.
        model: The model's name there.

    Examples:
        crdt-memory ingest call.txt --url http://localhost:11434/v1 --model llama3.2
    """
    extractor = OpenAIExtractor(url, model, api_key=os.environ.get(API_KEY_VARIABLE))
    text, options = _read(file), how.keywords()
    with scope.view(create=True) as view:
        report = view.ingest(text, extractor=extractor, **options)
    for problem in () if scope.json else report.problems:
        output.say(output.lines(problem), stderr=True)
    kept = line(short(report.note.id), f" Kept the note and {count(len(report.claims), 'claim')}.")
    scope.show(report, [kept, *map(claim_line, report.claims)])


def recall(
    query: str = "",
    /,
    *,
    k: Annotated[int, Parameter(name=("-k", "--limit"))] = 10,
    budget: int | None = None,
    layer: list[str] | None = None,
    about: list[str] | None = None,
    thread: str | None = None,
    where: list[str] | None = None,
    at: str | None = None,
    exclude: list[str] | None = None,
    why: bool = False,
    prompt: bool = False,
    embedder: Embedder = None,
    scope: Scope = SCOPE,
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
        why: Show what each signal added to the score.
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
        )
    _show(hits, scope, prompt=prompt, why=why)


def brief(
    subject: str, /, *, budget: int | None = None, prompt: bool = False, scope: Scope = SCOPE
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


def handoff(to: str, /, *, about: list[str], note: str | None = None, scope: Scope = SCOPE) -> None:
    """Print a token with which another agent can resume this work.

    Args:
        to: That agent's name or key.
        about: A subject, or a question to recall. Repeat for more.
        note: What that agent should know or do first.

    Examples:
        crdt-memory handoff billing --about acme --note "They want an answer by Friday"
    """
    with scope.view() as view:
        token = view.handoff(to, about=about, note=note)
    scope.show({"token": token}, token)


def resume(
    token: OrDash,
    /,
    *,
    timeout: str = "10s",
    budget: int | None = None,
    embedder: Embedder = None,
    scope: Scope = SCOPE,
) -> None:
    """Print a handoff as prompt text, once this replica holds all that its sender had.

    Args:
        token: The line from `handoff`, or a dash to read it from standard input.
        timeout: How long to wait for `serve` or `sync` to bring it.
        budget: The most tokens to print. 2,000 unless given.

    Examples:
        crdt-memory handoff billing --about acme | crdt-memory resume - --dir billing
    """
    token, wait = _read("-") if token == "-" else token, seconds("--timeout", timeout)
    with scope.view(embedder=embedder or None) as view:
        taken = view.resume(token, timeout=wait, budget=budget)
    scope.show(taken, output.lines(taken.render()))


def archive(ids: list[str], /, *, scope: Scope = SCOPE) -> None:
    """Take claims or notes out of recall, without destroying them.

    Args:
        ids: Their ids. The first 8 digits are enough.

    Examples:
        crdt-memory archive 3f9c01d27ab4
    """
    with scope.view() as view:
        view.archive(ids)
    scope.show({"archived": ids}, f"Archived {len(ids):,}.")


def restore(ids: list[str], /, *, scope: Scope = SCOPE) -> None:
    """Bring archived claims or notes back into recall.

    Args:
        ids: Their ids, as `archive` or `prune` had them.

    Examples:
        crdt-memory restore 3f9c01d27ab4
    """
    with scope.view() as view:
        view.restore(ids)
    scope.show({"restored": ids}, f"Restored {len(ids):,}.")


def prune(*, keep: str, dry_run: bool = False, scope: Scope = SCOPE) -> None:
    """Archive what scores lowest on recency, relevance and frequency.

    Constraints and procedures are always kept. `restore` undoes it.

    Args:
        keep: How many to keep, or a share such as 50%.
        dry_run: List what would be archived, and change nothing.

    Examples:
        crdt-memory prune --keep 50% --dry-run
        crdt-memory prune --keep 10000
    """
    amount = typed_value(keep.removesuffix("%"))
    if type(amount) not in (int, float):
        raise Invalid(f"--keep cannot be {keep!r:.60}.\nhint: write a count, or a share like 50%.")
    with scope.view() as view:
        report = view.prune(keep=amount / 100 if keep.endswith("%") else amount, dry_run=dry_run)
        verb = "Would archive" if dry_run else "Archived"
        total = f"{verb} {len(report.archived):,}, keeping {report.kept:,}."
        listed = (claim_line(view.claim(id)) for id in report.archived)
        scope.show(report, [listed, total])


def _read(path: str) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Invalid(
            "The text is not UTF-8.\nhint: convert it, or use `crdt-memory import`."
        ) from None


def _show(hits: Recall, scope: Scope, *, prompt: bool, why: bool = False) -> None:
    if scope.json:
        output.print_json(hits.hits)
    elif not hits:
        output.note("Nothing matches.")
    else:
        output.say(output.lines(hits.render()) if prompt else _listing(hits, why))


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
            yield line((f"  score {hit.score:.2f}: {signals}", "dim"))
