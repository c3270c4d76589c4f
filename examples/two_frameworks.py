"""An OpenAI Agents SDK agent and a Pydantic AI agent share one memory.

Each calls `context` before it answers, and `observe` after. Run it with
`pip install openai-agents pydantic-ai-slim`, then `python examples/two_frameworks.py`.
The models are scripted, so it needs no key and no network. For real ones, pass their names.
"""

import asyncio
import tempfile

import agents
import pydantic_ai
from agents.testing import ScriptedModel, assistant_message
from pydantic_ai.models.function import FunctionModel

from crdt_memory import Memory, View

agents.set_tracing_disabled(True)  # It would send each run to OpenAI.
pydantic_ai.Agent.instrument_all(False)
pydantic_ai.BANNER_ENABLED = False


async def concierge(view: View, said: str, model) -> str:
    """With the OpenAI Agents SDK."""
    known = await view.aio.context(said, budget=500)
    agent = agents.Agent(name="concierge", instructions=f"Help the guest.\n{known}", model=model)
    reply = (await agents.Runner.run(agent, said)).final_output
    turns = [{"role": "user", "content": said}, {"role": "assistant", "content": reply}]
    await view.aio.observe(turns, thread="concierge")  # With `extractor=`, they become beliefs too.
    return reply


async def travel(view: View, said: str, model) -> str:
    """With Pydantic AI."""
    known = await view.aio.context(said, budget=500)
    agent = pydantic_ai.Agent(model, instructions=f"Book travel.\n{known}")
    reply = (await agent.run(said)).output
    turns = [{"role": "user", "content": said}, {"role": "assistant", "content": reply}]
    await view.aio.observe(turns, thread="travel")
    return reply


def books(messages, info):
    """A scripted model. Like the other, it knows only what is in its prompt."""
    meal = ", with a vegetarian meal" if "vegetarian" in info.instructions else ""
    return pydantic_ai.ModelResponse([pydantic_ai.TextPart(f"Booked{meal}.")])


def chats(call):
    trip = "You are flying to Lisbon." if "Lisbon" in call.system_instructions else "Noted."
    return [assistant_message(trip)]


async def main(memory: Memory) -> None:
    dana, femi = memory.view(user="dana"), memory.view(user="femi")
    chatting, booking = ScriptedModel([{"responder": chats}] * 2), FunctionModel(books)
    print("concierge:", await concierge(dana, "I always eat vegetarian meals.", chatting))
    print("travel:", await travel(dana, "Book me a flight to Lisbon, with a meal.", booking))
    print("concierge:", await concierge(dana, "Where is my flight to?", chatting))
    print("travel, for femi:", await travel(femi, "Book me a flight, with a meal.", booking))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Memory.open(folder, name="desk") as memory:
        asyncio.run(main(memory))
