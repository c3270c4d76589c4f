"""Turning `append` and `replace` into signed edits."""

import re
from collections.abc import Sequence
from contextlib import AbstractContextManager
from itertools import takewhile

from crdt_memory._beliefs.viewpoint import Writer
from crdt_memory._errors import Denied, Invalid, LimitExceeded, NotFound
from crdt_memory._model.board_edits import is_firm
from crdt_memory._model.op import Op, name_hash
from crdt_memory._model.scopes import tenant_in, user_in
from crdt_memory_integrity import limits
from crdt_memory_integrity.ops import Body

from .cache import Appends, buffered, merged, merged_with
from .clients import EDITS_MAX
from .placing import Anchor
from .state import BoardState

TEXT_BYTES_MAX = 248 * 1024
"""Leaves room in the op for the longest names and provenance, so both halves always fit."""

_WORDS = re.compile(r"\S+|\s")


class Editor:
    """Writes one edit to a board. Each verb returns the text op, and how much it deleted.

    A batch's edits must stay out of the merge that readers share, and a merge cannot be copied.
    Yet its first edit to a board needs only that merge, and an append after appends needs only
    where they ended. Any other edit is placed in a merge of the batch's own.
    """

    def __init__(self, writer: Writer, name: str, origin: str | None) -> None:
        self._writer = writer
        self._board = name_hash(writer.replica.fleet, name)
        self._batch = batch = writer.viewpoint.batch
        self._edited = {} if batch is None else buffered(writer.replica, batch).edited
        self._text_body: Body = {
            "kind": "text",
            "board": self._board,
            "name": name,
            **writer.provenance(origin),
        }

    def append(self, text: str) -> tuple[Op, int]:
        text = self._checked(text)
        if (earlier := self._edited.get(self._board)) and text:
            with merged(self._writer.lens, self._board) as state:
                version, edits = state.version, len(state.placed) + earlier.count
            if version is earlier.version:
                self._check(edits, text)
                written = self._write(text, {"after": list(earlier.end)}, ())
                self._appended(written, version, earlier.count + 1)
                return written, 0
        first = self._board not in self._edited
        with self._merged() as state:
            self._check(len(state.placed), text)
            self._edited[self._board] = None
            written = self._write(text, _position(state, state.merger.last()) if text else {}, ())
            if first and text:
                self._appended(written, state.version, 1)
        return written, 0

    def replace(self, old: str, new: str) -> tuple[Op, int]:
        new = self._checked(new)
        with self._merged() as state:
            start = _only_place(state.merger.text(), old, self._text_body["name"])
            end = start + len(old)
            if not is_firm(self._writer.lens, self._writer.preview(self._text_body)) and any(
                edit.verdict.firm for edit, _ in state.merger.runs(start, end)
            ):
                raise Denied(
                    "An unverified origin cannot replace what a trusted one wrote.\n"
                    "hint: `append` the correction, or have an admin trust the origin."
                )
            head, tail = shared_ends(old, new)
            return self._splice(state, start + head, end - tail, new[head : len(new) - tail])

    def _checked(self, text: str) -> str:
        """Its origin and its length must be final before either half of the edit is written."""
        body = self._text_body
        body["text"] = text
        body.update(self._writer.viewpoint.screened(body))
        self._writer.attribute(body)
        return str(body["text"])

    def _merged(self) -> AbstractContextManager[BoardState]:
        if self._batch is not None and self._board in self._edited:
            return merged_with(self._writer.lens, self._board, self._batch)
        return merged(self._writer.lens, self._board)

    def _appended(self, text: Op, version: object, count: int) -> None:
        self._edited[self._board] = Appends(version, (text.edit, len(text.text) - 1), count)

    def _check(self, edits: int, text: str) -> None:
        """In a batch, half an edit would stay buffered if the text were refused afterwards."""
        _check_room(edits, text)
        body = self._text_body
        self._writer.replica.grant_for(
            self._writer.viewpoint.space, [(body.get("origin"), body.get("user"))]
        )

    def _splice(self, state: BoardState, start: int, end: int, text: str) -> tuple[Op, int]:
        self._check(len(state.placed), text)
        self._edited[self._board] = None
        deletes = [[edit.id, *offsets] for edit, offsets in state.merger.sources(start, end)]
        step = limits.TARGETS_MAX
        position = _position(state, state.merger.before(start)) if text else {}
        written = self._write(text, position, deletes[:step])
        for at in range(step, len(deletes), step):
            self._write("", {}, deletes[at : at + step])
        return written, end - start

    def _write(self, text: str, position: Body, deletes: Sequence[object]) -> Op:
        body: Body = {"kind": "edit", "board": self._board, "length": len(text), **position}
        scope = self._writer.viewpoint.stated_scope
        if user := user_in(scope):
            body["scope"] = user
        if tenant := tenant_in(scope):
            body["tenant_hash"] = tenant
        if deletes:
            body["deletes"] = deletes
        edit = self._writer.add(body)
        return self._writer.add({**self._text_body, "edit": edit.id, "text": text})


def shared_ends(old: str, new: str) -> tuple[int, int]:
    """How many characters two texts share at their start and at their end, in whole words.

    Words left alone keep their author and merge with others' edits to them. Going down to letters
    would let two edits to one word splice it into nonsense.
    """
    ours, theirs = _WORDS.findall(old), _WORDS.findall(new)
    head = _shared(ours, theirs)
    tail = _shared(ours[len(head) :][::-1], theirs[len(head) :][::-1])
    return sum(map(len, head)), sum(map(len, tail))


def _shared(ours: list[str], theirs: list[str]) -> list[str]:
    pairs = zip(ours, theirs, strict=False)
    return [word for word, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]


def _position(state: BoardState, anchor: Anchor) -> Body:
    """The fields that put an insert right after a character."""
    fields: Body = {} if anchor is None else {"after": list(anchor)}
    if first := state.layout.first_at(anchor):
        fields["before"] = first
    return fields


def _only_place(text: str, old: str, name: str) -> int:
    if not old:
        raise Invalid("The text to replace is empty.\nhint: use `append` to add to a board.")
    start = text.find(old)
    if start < 0:
        raise NotFound(
            f"The board {name!r:.60} does not hold {old!r:.80}.\n"
            "hint: read its text again, and copy the passage exactly; it may have been edited."
        )
    if text.find(old, start + 1) >= 0:
        raise Invalid(
            f"The board {name!r:.60} holds {old!r:.80} more than once.\n"
            "hint: include some of the text around the one you mean."
        )
    return start


def _check_room(edits: int, text: str) -> None:
    if (size := len(text.encode())) > TEXT_BYTES_MAX:
        raise LimitExceeded(
            f"This edit inserts {size:,} bytes. The limit for one op is 256 KiB, which leaves "
            "248 KiB for text.\nhint: split it into several appends."
        )
    if edits >= EDITS_MAX // 2:  # The rest is room for concurrent edits.
        raise LimitExceeded(
            f"This board has reached the limit of {EDITS_MAX // 2:,} edits.\nhint: start another."
        )
