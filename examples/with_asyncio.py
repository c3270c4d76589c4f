"""One agent under asyncio serves several users at once. Each user's words stay that user's.

Run it with `python examples/with_asyncio.py`.
"""

import asyncio
import tempfile

from crdt_memory import Memory

WISHES = {"dana": "Please reach me by e-mail.", "femi": "Reach me by phone, never before noon."}


async def converse(agent: Memory, user: str) -> str:
    """One conversation. Your program names the user, from its own login: a model never does."""
    view = agent.view(user=user).aio
    await view.remember(WISHES[user])
    found = await view.recall("How do we reach this customer?", budget=200)
    return f"For {user}'s prompt:\n{found.render()}"


async def main(agent: Memory) -> None:
    await agent.aio.remember("We reach every customer within one working day.", layer="procedural")
    prompts = await asyncio.gather(*(converse(agent, user) for user in WISHES))
    print(*prompts, sep="\n\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Memory.open(folder, name="desk") as agent:
        asyncio.run(main(agent))
