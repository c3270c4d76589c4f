"""What the dashboard's requests cost at 100,000 claims: `python -m bench.dashboard [DIR]`."""

import random
import statistics
import sys
import tempfile
import time

import httpx

from crdt_memory import Memory
from crdt_memory._web.app import create_app
from crdt_memory._web.server import Server
from crdt_memory._web.tokens import Tokens

CUSTOMERS = 20_000
REQUESTS = (
    "/v1/graph?limit=18",
    "/v1/graph?limit=18&around=europe",
    "/v1/disputes?limit=20",
    "/v1/explain?subject=customer 7&predicate=plan",
    "/v1/recall?query=customer 7 plan&k=20",
    "/v1/alerts",
    "/v1/peers",
    "/metrics",
)


def fill(memory):
    """Five claims a customer: all relate to one hub, and one plan in ten is disputed."""
    dice = random.Random(1)
    for start in range(0, CUSTOMERS, 1000):
        with memory.batch() as batch:
            for number in range(start, start + 1000):
                name, sure = f"customer {number}", dice.uniform(0.4, 1)
                batch.relate(name, "region", "europe", confidence=sure)
                batch.relate(name, "referred by", f"customer {dice.randrange(CUSTOMERS)}")
                batch.believe(name, "seats", dice.randrange(50), confidence=sure)
                batch.believe(name, "plan", "pro", confidence=0.7)
                batch.believe(name, "plan", "pro" if number % 10 else "free", origin="tool:crm")


def milliseconds(api, path):
    start = time.process_time()
    api.get(path).raise_for_status()
    return (time.process_time() - start) * 1000


def main(folder):
    with Memory.open(folder) as memory, Server(create_app(memory), "0") as server:
        if memory.get("customer 0", "plan") is None:
            fill(memory)
        secret, token = Tokens(memory).create(f"measuring {time.time()}", role="admin")
        headers = {"Authorization": f"Bearer {secret}"}
        with httpx.Client(
            base_url=server.url, headers=headers, timeout=600, trust_env=False
        ) as api:
            api.get("/v1/whoami")
            first = {path: milliseconds(api, path) for path in REQUESTS}
            start = time.process_time()
            while not (disputes := api.get("/v1/disputes?limit=1").json())["complete"]:
                pass
            print(f"{disputes['total']:,} disputes found in {time.process_time() - start:.1f} s")
            print(f"{'CPU ms, client and server':48}{'first':>8}{'after a write':>15}")
            for path in REQUESTS:
                later = []
                for seats in range(9):
                    memory.believe("customer 7", "seats", seats)
                    later.append(milliseconds(api, path))
                print(f"{path:48}{first[path]:8.0f}{statistics.median(later):15.0f}")
        Tokens(memory).revoke(token.name)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1] if len(sys.argv) > 1 else scratch)
