"""Running the command in this process, as if it were typed."""

import io
import json
import re
import shlex
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass

from crdt_memory._cli import main


@dataclass(frozen=True)
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def run(command, *more, status=0):
    """Run `crdt-memory COMMAND`, with further arguments as they are, and check its exit status."""
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        code = main([*shlex.split(command), *map(str, more)])
    ran = Ran(code, out.getvalue(), err.getvalue())
    assert ran.status == status, ran
    return ran


def transcript(text):
    """Run each `$ crdt-memory ...` line, and compare what it prints with the lines below it.

    Standard error comes first. `[1]` as the last line is the exit status, `…` stands for anything
    within a line, and `<name>` for a word: the first use captures it, and later ones repeat it.
    Runs of spaces are equal.
    """
    known = {}
    for step in re.split(r"^\s*\$ crdt-memory ", text, flags=re.MULTILINE)[1:]:
        command, *expected = [" ".join(line.split()) for line in step.strip().splitlines()]
        failed = expected and re.fullmatch(r"\[\d+\]", expected[-1])
        status = int(expected.pop()[1:-1]) if failed else 0
        ran = run(re.sub(r"<(\w+)>", lambda name: known[name[1]], command), status=status)
        printed = [" ".join(line.split()) for line in (ran.err + ran.out).splitlines()]
        shown = f"$ crdt-memory {command}\n{ran.err}{ran.out}"
        assert len(printed) == len(expected), shown
        for wanted, line in zip(expected, printed, strict=True):
            match = re.fullmatch(_pattern(wanted, known), line)
            assert match, f"expected: {wanted}\n{shown}"
            known.update(match.groupdict())
    return known


def _pattern(wanted, known):
    def word(name):
        return re.escape(known[name[1]]) if name[1] in known else rf"(?P<{name[1]}>\S+)"

    return re.sub(r"<(\w+)>", word, re.escape(wanted).replace("…", ".*"))
