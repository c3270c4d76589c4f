"""Measure the CPU time of MCP tools, without the transport, as a store and its dead history grow.

Run `python -m bench.mcp_calls`.
"""

import random
import statistics
import tempfile
import time

from crdt_memory import Memory
from crdt_memory._mcp.server import _TOOLS
from crdt_memory._mcp.tool_context import ToolContext

STORES = [(1000, 0), (10_000, 0), (1000, 10_000)]  # Live records, and replaced ones.
CALLS = 15


def measure(memory, live, dead):
    choose = random.Random(0)
    words = ["".join(choose.choices("abcdefghiklmnoprstu", k=7)) for _ in range(3000)]

    def text(count):
        return " ".join(choose.choices(words, k=count))

    with memory.batch() as batch:
        for _ in range(live // 2):
            batch.remember(text(12))
            batch.believe(text(2), "owner", text(1))
        for n in range(dead):
            batch.believe(f"job {n % 100}", "owner", n)
        for n in range(20):
            batch.relate(f"service {n + 1}", "depends on", f"service {n // 2}")

    def tool(name, /, **arguments):
        _TOOLS[name].parse(arguments).run(ToolContext(memory.view(), writable=True))

    calls = {
        "the first write": lambda: tool("remember", text=text(12)),
        "`remember`": lambda: tool("remember", text=text(12)),
        "`believe`, with a new name": lambda: tool(
            "believe", subject=text(2), predicate="owned by", value=1
        ),
        "`recall`": lambda: tool("recall", query=text(4)),
        "`traverse`, to 20 subjects": lambda: tool(
            "traverse", subject="service 0", direction="in", look_up=["owner"]
        ),
    }
    for at, (name, call) in enumerate(calls.items()):
        yield name, statistics.median(cpu_ms(call) for _ in range(CALLS if at else 1))


def cpu_ms(call):
    start = time.process_time()
    call()
    return 1000 * (time.process_time() - start)


def main():
    columns = []
    for live, dead in STORES:
        with tempfile.TemporaryDirectory() as folder, Memory.open(folder, name="desk") as memory:
            columns.append(dict(measure(memory, live, dead)))
    print("| CPU ms |", " | ".join(f"{live:,} live, {dead:,} dead" for live, dead in STORES), "|")
    for name in columns[0]:
        print(f"| {name} |", " | ".join(f"{column[name]:.0f}" for column in columns), "|")


if __name__ == "__main__":
    main()
