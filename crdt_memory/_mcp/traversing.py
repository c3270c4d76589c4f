"""The tool that follows relations. Its docstrings are written for the model."""

from collections.abc import Iterable
from functools import cache
from typing import Literal

from pydantic import BaseModel, Field

from crdt_memory import GraphPath
from crdt_memory._internal.similar import similar_to
from crdt_memory._internal.text import HEADING, label

from .items import Held, short
from .output_limits import OutputLimits
from .results import NearNames
from .tool import Tool
from .tool_context import ToolContext

_SOURCES_MAX = 3


class Reached(BaseModel):
    """A subject, and the last link of the best path to it."""

    subject: str
    depth: int
    link: list[str] = Field(description="Its subject, predicate and other, as they were stated.")
    confidence: float = Field(description="That of the path's weakest link.")
    markers: list[str] = []
    origins: list[str]
    ids: list[str]

    @classmethod
    def of(cls, path: GraphPath) -> "Reached":
        link = path.links[-1]
        return cls(
            subject=path.end,
            depth=len(path.links),
            link=[link.subject, link.predicate, link.other],
            confidence=round(path.confidence, 2),
            markers=list(path.markers),
            origins=list(link.origins[:_SOURCES_MAX]),
            ids=[short(claim) for claim in link.claims[:_SOURCES_MAX]],
        )

    def line(self) -> str:
        sources = "from " + " and ".join(map(label, self.origins))
        tags = ", ".join([f"{self.confidence:g}", *self.markers, sources])
        link = f"[{' '.join(self.ids)}] {' '.join(map(label, self.link))}"
        return f"- {label(self.subject)}, at depth {self.depth}: {link} ({tags})"


class Traversed(NearNames):
    reached: list[Reached]
    beliefs: list[Held] = Field(default=[])
    next_offset: int | None = Field(default=None, description="Where to go on, if there is more.")

    def lines(self) -> Iterable[str]:
        yield HEADING if self.reached else "No link leads there. Only those made by relate count."
        yield from (each.line() for each in self.reached)
        if self.beliefs:
            yield "Looked up:"
            yield from (belief.line() for belief in self.beliefs)
        if self.next_offset is not None:
            yield f"There is more, from offset {self.next_offset}."
        yield from self.near_lines()


class Traverse(Tool):
    """Follow links from a subject, and list every subject reached, the nearest first. Unlike
    recall it misses none, so use it for chains and impact. For "what depends on auth, and who owns
    it?": subject "auth", predicates ["depends on"], direction "in", look_up ["owner"]."""

    tool_name = "traverse"

    subject: str
    """Where to start. Case matters."""
    predicates: list[str] = Field([])
    """The kinds of link to follow. Leave it out for all."""
    direction: Literal["out", "in", "both"] = "out"
    """Out follows the subject's own links. In finds what links to it."""
    depth: int | None = Field(None, ge=1)
    """The most links to follow. Leave it out for any number."""
    look_up: list[str] = Field([], max_length=5)
    """Up to 5 predicates whose values to give, for the start and each subject reached."""
    offset: int = Field(0, ge=0)
    """Where to start, to go on reading a long list."""

    def run(self, context: ToolContext) -> Traversed:
        view = context.view
        found = view.traverse(
            self.subject,
            predicate=self.predicates or None,
            direction=self.direction,
            depth=self.depth,
        )
        paths, get = _best_to_each(found), cache(view.get)

        def page(limits: OutputLimits) -> Traversed:
            end = self.offset + limits.names
            shown = paths[self.offset : end]
            subjects = [*([] if self.offset else [self.subject]), *(path.end for path in shown)]
            beliefs = (get(each, predicate) for each in subjects for predicate in self.look_up)
            return Traversed(
                reached=[Reached.of(path) for path in shown],
                beliefs=[Held.of(belief, limits) for belief in beliefs if belief],
                next_offset=end if end < len(paths) else None,
                near_subjects=near.subjects,
                near_predicates=near.predicates,
            )

        # Links under another spelling are not followed, so even a long list may lack some.
        near = similar_to(view, [self.subject], predicates=self.predicates)
        return Traversed.fitted(page)


def _best_to_each(paths: Iterable[GraphPath]) -> list[GraphPath]:
    """The shortest, but an unverified shortcut does not hide a path that is trusted."""
    best: dict[str, GraphPath] = {}
    for path in sorted(paths, key=lambda path: "unverified" in path.markers):
        best.setdefault(path.end, path)
    return sorted(best.values(), key=lambda path: (len(path.links), path.end))
