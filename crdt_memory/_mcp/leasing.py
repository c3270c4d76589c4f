"""The tool for leases. Its docstrings are written for the model.

The server keeps no handles and releases nothing on exit: some clients start one for each call.
"""

from collections.abc import Iterable
from typing import Literal

from pydantic import Field

from crdt_memory import Invalid, View
from crdt_memory._internal.leases import resume_lease, token_of
from crdt_memory._internal.similar import similar_to
from crdt_memory._internal.text import HEADING, label

from .items import Held
from .results import NearSubjects
from .tool import Tool
from .tool_context import ToolContext

_OUTCOMES = {
    "taken": "It is yours until you release it or its ttl ends.",
    "busy": "It is not yours. Leave this work, and take other work or try later.",
    "renewed": "It is still yours.",
    "released": "You have released it.",
    "lost": "That token does not hold it: it may have expired. Another may be doing this work.",
}


class Leased(NearSubjects):
    held: bool = Field(description="Do the work only while this is true.")
    outcome: Literal["taken", "busy", "renewed", "released", "lost"]
    holder: str | None = None
    token: str | None = Field(default=None, description="Needed to renew or release it.")
    beliefs: list[Held] = Field(
        default=[], description="About the name. The work may be done already."
    )
    omitted: int = 0

    def lines(self) -> Iterable[str]:
        yield _OUTCOMES[self.outcome]
        if self.holder and not self.held:
            yield f"It is held by {label(self.holder)}."
        if self.token:
            yield f"Token, to renew or release it: {self.token}"
        if self.beliefs:
            yield from (HEADING, *(belief.line() for belief in self.beliefs))
        if self.omitted:
            yield f"{self.omitted:,} more not shown."
        yield from self.near_lines()


class Lease(Tool):
    """Reserve a task or a file, so that no other agent works on it at the same time. Work only if
    `held` is true. Taking it returns what is believed about the name: if that says it is done,
    release it and move on. When you finish, first revise (name, "status", "done"), then release.
    """

    tool_name = "lease"
    writes = True

    name: str
    """What to reserve, spelt exactly as other agents spell it."""
    action: Literal["take", "renew", "release"] = "take"
    token: str | None = None
    """From taking it. Needed to renew or release."""
    ttl: float = Field(900, ge=1, le=7 * 86_400)
    """Seconds until it is free again, unless you renew it."""

    def run(self, context: ToolContext) -> Leased:
        if self.action == "take":
            return self._take(context.view)
        if self.token is None:
            raise Invalid(f"`token` is missing.\nhint: to {self.action} a lease, give its token.")
        lease = resume_lease(context.view, self.name, self.token, ttl=self.ttl)
        if self.action == "renew" and lease.renew():
            return Leased(held=True, outcome="renewed")
        was_held = self.action == "release" and lease.held
        lease.release()
        return Leased(held=False, outcome="released" if was_held else "lost", holder=lease.holder)

    def _take(self, view: View) -> Leased:
        lease = view.lease(self.name, ttl=self.ttl)
        if not lease.held:
            return Leased(held=False, outcome="busy", holder=lease.holder)
        # Read after taking it, and so after all that the last holder wrote before it let go.
        beliefs = view.beliefs(subject=self.name)
        beliefs.sort(key=lambda belief: belief.predicate != "status")
        near = similar_to(view, [self.name]).subjects
        return Leased.fitted(
            lambda limits: Leased(
                held=True,
                outcome="taken",
                token=token_of(lease),
                beliefs=[Held.of(belief, limits) for belief in beliefs[: limits.items]],
                omitted=limits.beyond(beliefs),
                near_subjects=near,
            )
        )
