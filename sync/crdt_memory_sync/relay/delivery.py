"""Which entries every reader can get without more help from this agent.

An entry is *available* if all of its space's readers have reported holding it, or if it was seen
on the stream, sealed for them, after an available parent. Whatever is not available gets sent, so
a loss is repaired by forgetting that the entry was seen.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..heads import Heads
from ..log import Chain, Head, Log
from ..messages import LOCATOR_HASHES_MAX
from . import messages
from .doubts import Doubts
from .runs import Run, Seen

_AUDIENCES_MAX = 4
_MARKS_MAX = 16


class Published(NamedTuple):
    """How much of one chain is on the stream."""

    tips: tuple[bytes, ...]
    first: int  # The earliest frame that a reader may need in order to reach the tips.
    marks: tuple[tuple[int, int, bytes], ...]  # The latest runs' (sequence, position, last hash).


class ReportedHeads(NamedTuple):
    """One reader's last report on one space."""

    read_to: int
    time: int
    heads: dict[bytes, tuple[tuple[int, bytes], ...]]  # By author: (position, hash).


class DeliveryTracker:
    def __init__(self, log: Log) -> None:
        self.heads = Heads()
        self.readers: dict[str, frozenset[bytes]] = {}  # By space. This agent is among them.
        # By space, audience and author. It counts only while the readers are the same.
        self.published: dict[str, dict[bytes, dict[bytes, Published]]] = {}
        self.holdings: dict[str, dict[bytes, ReportedHeads]] = {}  # By space and reader.
        self.missed: dict[tuple[str, bytes], set[Chain]] = {}  # By space and reader.
        # By space and author: the last entries that were ever on the stream, for whatever readers.
        self.ever_sent: dict[str, dict[bytes, tuple[bytes, ...]]] = {}
        self.gained_readers: set[str] = set()  # Spaces. `Backfills` empties it.
        self.doubts = Doubts(log.key)
        self._log = log
        self._audiences: dict[str, bytes] = {}
        self._watchers: list[set[str]] = []
        self._unchecked = self.watch()  # In every other space, all is available.
        self._none_expired_at: int | None = None  # The stream's start at the last clean check.

    def watch(self) -> set[str]:
        """All spaces. Any that its owner removes is put back when something about it changes."""
        self._watchers.append(set(self.readers))
        return self._watchers[-1]

    def set_heads(self, chain: Chain, heads: tuple[Head, ...]) -> None:
        self.heads.replace(chain, heads)
        self._note_change(chain[0])

    def set_readers(self, space: str, readers: frozenset[bytes]) -> None:
        before, self._audiences[space] = self.readers.get(space), messages.audience(readers)
        self.readers[space] = readers
        if space in self.published:
            self._none_expired_at = None
        self._note_change(space)
        if before and readers < before:  # What was sealed for more readers serves these too.
            earlier = self._published_for(space, messages.audience(before))
            self._current(space).update(earlier)
        elif before and readers != before and self._log.key in before:
            self.gained_readers.add(space)
        for gone in self.holdings.get(space, {}).keys() - readers:
            del self.holdings[space][gone]
            self.missed.pop((space, gone), None)

    def audience(self, space: str) -> bytes | None:
        return self._audiences.get(space)

    def holds(self, head: Head) -> bool:
        """Whether the entry is held, and is of the chain that it is said to be."""
        if head in self.heads:
            return True
        own = [one.hash for one in self.heads.of(head.chain)]
        return bool(self._log.held([head.hash])) and self.reaches(own, head.hash)

    def lacking(self, heads: Iterable[Head]) -> list[Head]:
        """Those that are neither held, nor dropped and followed by an entry that is."""
        unsure = self._not_held(heads)
        dropped = self._log.bridged_over(unsure) if unsure else set()
        return [head for head in unsure if head.hash not in dropped]

    def lacking_entries(self, seen: Sequence[Seen]) -> list[Seen]:
        """Those that are neither held nor dropped."""
        unsure = set(self._not_held(one.head for one in seen))
        parents = {one.head: one.parent for one in seen if one.head in unsure}
        dropped = self._log.dropped(parents) if parents else set()
        return [one for one in seen if one.head in unsure and one.head.hash not in dropped]

    def _not_held(self, heads: Iterable[Head]) -> list[Head]:
        unsure = [head for head in heads if head not in self.heads]
        held = self._log.held([head.hash for head in unsure]) if unsure else set()
        return [head for head in unsure if head.hash not in held]

    def circulated(self, chain: Chain) -> tuple[bytes, ...]:
        return self.ever_sent.get(chain[0], {}).get(chain[1], ())

    def forget_circulated(self, chain: Chain) -> None:
        self.ever_sent.get(chain[0], {}).pop(chain[1], None)

    def missed_frames(self) -> None:
        """Others may have sent more of their chains than this agent saw."""
        me = self._log.key
        self.ever_sent = {space: {me: by[me]} for space, by in self.ever_sent.items() if me in by}

    def available(self, chain: Chain) -> list[bytes]:
        """Entries that are available, as are all of their ancestors."""
        published = self._current(chain[0]).get(chain[1])
        return [*(published.tips if published else ()), *self._held_by_all(chain)]

    def unavailable(self) -> list[Head]:
        """The heads that must be sent, in the order of their spaces."""
        found = [head for space in sorted(self._unchecked) for head in self._unavailable_in(space)]
        self._unchecked.intersection_update(head.space for head in found)
        return found

    def _unavailable_in(self, space: str) -> list[Head]:
        if self.readers.get(space, frozenset()) <= {self._log.key}:
            return []
        current, found = self._current(space), []
        for head in self.heads.in_space(space).heads(""):
            published = current.get(head.author)
            on_stream = published is not None and head.hash in published.tips
            if not on_stream and head.hash not in self._held_by_all(head.chain):
                found.append(head)
        return found

    def reaches(self, have: Sequence[bytes], entry_hash: bytes | None) -> bool:
        """Whether an entry, which must be held, is one of these or an ancestor of one."""
        if entry_hash is None or entry_hash in have:
            return True
        return bool(have) and not self._log.page(entry_hash, have, 1, 1).entries

    def seen_on_stream(self, audience: bytes, run: Run, sequence: int, key_sequence: int) -> bool:
        """Note a run of held entries on the stream. True if it covers more than before."""
        parent, last = run.parent, run.last
        sent = self.circulated(last.chain)
        if parent in sent or not self.reaches(sent, last.hash):
            self.ever_sent.setdefault(last.space, {})[last.author] = self._tips(sent, parent, last)
        by_author = self._published_for(last.space, audience)
        old = by_author.get(last.author, Published((), key_sequence, ()))
        continues = parent in old.tips
        if not continues:
            have = [*old.tips, *self._held_by_all(last.chain)]
            if self.reaches(old.tips, last.hash) or not self._leads_to(have, run):
                return False
        self._note_change(last.space)
        by_author[last.author] = Published(
            self._tips(old.tips, parent, last),
            min(old.first, key_sequence),
            (*old.marks[1 - _MARKS_MAX :], (sequence, last.position, last.hash)),
        )
        return True

    def reported(self, reader: bytes, space: str, report: messages.Report) -> bool:
        """Note what a reader holds, and what it read past without getting. False if outdated."""
        holdings = self.holdings.setdefault(space, {})
        if reader in holdings and report.read_to < holdings[reader].read_to:
            return False
        heads: dict[bytes, tuple[tuple[int, bytes], ...]] = {}
        for author, position, entry_hash in report.heads:
            heads[author] = (
                *heads.get(author, ())[1 - LOCATOR_HASHES_MAX :],
                (position, entry_hash),
            )
        self._note_change(space)
        holdings[reader] = ReportedHeads(report.read_to, report.time, heads)
        self.missed[space, reader] = {
            (space, author)
            for author, published in self._current(space).items()
            if self._missed(published, report.read_to, heads.get(author, ()))
        }
        if not self.missed[space, reader]:
            del self.missed[space, reader]
        return True

    def assume_empty(self, reader: bytes, report: messages.Report) -> None:
        """A reader cannot report on a space it has never seen, so its silence means "nothing"."""
        for space, readers in self.readers.items():
            holding = self.holdings.get(space, {}).get(reader)
            if reader in readers and not (holding and holding.heads):
                self.reported(reader, space, report._replace(heads=()))

    def expired(self, first: int) -> set[Chain]:
        """Chains that some reader may need, and of which the stream has dropped a part."""
        needed: set[Chain] = set()
        if first == self._none_expired_at:
            return needed
        for space in self._audiences:
            current = self._current(space)
            for author in [
                author for author, published in current.items() if published.first < first
            ]:
                held = self._held_by_all((space, author))
                if all(self.reaches(held, tip) for tip in current[author].tips):
                    del current[author]
                    self._note_change(space)
                else:
                    needed.add((space, author))
        self._none_expired_at = None if needed else first
        return needed

    def forget(self, chains: set[Chain]) -> None:
        for space, author in chains:
            self._current(space).pop(author, None)
            self._note_change(space)
        self.missed.clear()

    def forget_stream(self) -> None:
        """What readers hold stays true, though their places in the stream mean nothing now."""
        self.published.clear()
        self.missed_frames()
        self._unchecked.update(self.readers)
        self.missed.clear()
        for holdings in self.holdings.values():
            holdings.update({key: one._replace(read_to=0) for key, one in holdings.items()})

    def _leads_to(self, have: Sequence[bytes], run: Run) -> bool:
        """Whether no held entry lies between these and the run, whose parent may be dropped."""
        if run.parent is None or run.parent in have:
            return True
        return self._log.page(run.first, have, 1, 1).resume is None

    def _tips(self, old: tuple[bytes, ...], parent: bytes | None, last: Head) -> tuple[bytes, ...]:
        others = (tip for tip in old if tip != parent and not self.reaches([last.hash], tip))
        return (*others, last.hash)

    def _note_change(self, space: str) -> None:
        for spaces in self._watchers:
            spaces.add(space)

    def _missed(
        self, published: Published, read_to: int, theirs: Sequence[tuple[int, bytes]]
    ) -> bool:
        passed = [mark for mark in published.marks if mark[0] <= read_to]
        have = [entry_hash for _, entry_hash in theirs]
        owed = [mark for mark in passed if mark is passed[-1] or mark[2] in published.tips]
        owed = [mark for mark in owed if mark[2] not in have]
        if not owed:
            return False
        # A later entry that is not held here may follow ours. If it is a fork, they will notice.
        held = self._log.held(have) if have else set()
        beyond = max((position for position, one in theirs if one not in held), default=-1)
        return any(at >= beyond and not self.reaches(have, one) for _, at, one in owed)

    def _held_by_all(self, chain: Chain) -> list[bytes]:
        space, author = chain
        holdings, theirs = self.holdings.get(space, {}), set()
        for reader in self.readers[space]:
            if reader != self._log.key:
                if reader not in holdings or author not in holdings[reader].heads:
                    return []
                theirs.add(holdings[reader].heads[author])
        mine = self.heads.of(chain)
        common = [h.hash for h in mine if all((h.position, h.hash) in one for one in theirs)]
        if common or len(mine) != 1:
            return common
        held = self._log.held([entry_hash for one in theirs for _, entry_hash in one])
        tops = [max((head for head in one if head[1] in held), default=None) for one in theirs]
        return [min(filter(None, tops))[1]] if all(tops) else []

    def _current(self, space: str) -> dict[bytes, Published]:
        return self._published_for(space, self._audiences[space])

    def _published_for(self, space: str, audience: bytes) -> dict[bytes, Published]:
        audiences = self.published.setdefault(space, {})
        if audience not in audiences:
            others = [one for one in audiences if one != self._audiences.get(space)]
            for old in others[: 1 - _AUDIENCES_MAX]:
                del audiences[old]
            audiences[audience] = {}
        return audiences[audience]
