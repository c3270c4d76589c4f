"""Two agents under trio. One watches for disputes while the other writes, over a real socket.

Run it with `python examples/with_trio.py`.
"""

import tempfile
from pathlib import Path

import trio

from crdt_memory import Memory


async def wait_for_a_dispute(agent: Memory, task_status=trio.TASK_STATUS_IGNORED) -> None:
    async with agent.aio.watch(subject="acme") as changes:
        task_status.started()
        async for change in changes:
            belief = await agent.aio.get("acme", change.predicate)
            print(f"{agent.name} hears {change.claim.author}: {belief}")
            if "disputed" in belief.markers:
                return


async def main(intake: Memory, billing: Memory) -> None:
    await intake.aio.believe("acme", "plan", "pro", confidence=0.6)
    with trio.fail_after(30):
        async with trio.open_nursery() as nursery:
            await nursery.start(wait_for_a_dispute, intake)
            await billing.aio.believe("acme", "plan", "free", confidence=0.9, origin="tool:ledger")


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        Memory.open(Path(folder, "intake")) as intake,
        intake.spawn(Path(folder, "billing")) as billing,
        intake.serve("127.0.0.1:0") as server,  # Gossip has its own thread, beside your loop.
        billing.serve("127.0.0.1:0", peers=[server.address]),
    ):
        trio.run(main, intake, billing)
