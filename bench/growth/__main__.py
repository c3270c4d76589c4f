"""Whether cost follows the job: python -m bench.growth [ROW ...] [--scale 0.1]

Each row is measured at a size and at a tenth of it, in CPU time, through the public API. One call
may cost 2 times more beside ten times the dead history or unrelated data. A job of n writes, or a
read of n live claims, may cost 15 times more. The exit status is 1 if a row misses its limit.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import crdt_memory

from .rows import ROWS

SIZE_MIN = 2


def cost(row, size):
    with (
        tempfile.TemporaryDirectory() as scratch,
        crdt_memory.Memory.open(Path(scratch) / "agent") as memory,
    ):
        return row.measure(memory, size)


def report(row, scale):
    """Print the row's line, and say whether it met its limit."""
    small = max(SIZE_MIN, round(row.size * scale / 10))
    large = 10 * small
    cost(row, SIZE_MIN)  # Or lazy imports would be charged to the small size, and hide growth.
    first, second = cost(row, small), cost(row, large)
    met = second / first <= row.limit
    print(
        f"| `{row.name}` | {row.what} | {small:,}; {large:,} "
        f"| {first * 1e3:,.2f}; {second * 1e3:,.2f} | {second / first:.1f} | {row.limit} "
        f"| {'met' if met else '**missed**'} |",
        flush=True,
    )
    return met


def main():
    rows = {row.name: row for row in ROWS}
    parser = argparse.ArgumentParser(
        prog="python -m bench.growth",
        description=__doc__,
        epilog="rows:\n" + "\n".join(f"  {row.name:16}{row.what}" for row in ROWS),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help="by default, all")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.rows if name not in rows]:
        parser.error(f"there is no row {unknown[0]!r}; choose from {', '.join(rows)}")
    if not 0 < arguments.scale < float("inf"):
        parser.error("--scale must be a number above 0")
    print(f"Measuring {Path(crdt_memory.__file__).parent}", file=sys.stderr)
    print("| Row | What is timed | n | CPU ms | Ratio | Limit | |\n|---|---|--:|--:|--:|--:|---|")
    met = [report(rows[name], arguments.scale) for name in arguments.rows or rows]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
