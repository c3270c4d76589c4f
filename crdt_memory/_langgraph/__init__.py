"""The workings of the LangGraph store. Only `crdt_memory.langgraph` imports this."""
