"""Telling peers which release each member runs, and what time it is here.

0.1 hangs up on a message that it does not know. So a later release marks its `Hello.instance`,
which 0.1 takes for random bytes, and `Releases` goes only to a peer that shows the mark.
"""

from .link import PeerLink
from .messages import RELEASES_MAX, Releases
from .state import State

_CLOCK_SECONDS = 60


def start(state: State, link: PeerLink) -> None:
    """Until the fleet is upgraded an admin needs word of everyone. After that, only of changes."""
    link.releases_told = 0 if state.level < 2 else None
    tell(state, link)


def tell(state: State, link: PeerLink) -> None:
    """Send what this link has not been told, and once a minute the time regardless."""
    if link.outdated:
        return
    while True:
        news, link.releases_told = state.log.releases(link.releases_told, RELEASES_MAX - 1)
        if not news and state.now < link.clock_at:
            return
        link.clock_at = state.now + _CLOCK_SECONDS
        state.send(link, Releases(state.log.now(), (state.log.release, *news)))
        if len(news) < RELEASES_MAX - 1:
            return


def on_releases(state: State, link: PeerLink, message: Releases) -> None:
    link.clock_skew = (message.time - state.log.now()) / 1e6
    state.status_changed = True
    state.log.learn_releases(message.releases)
