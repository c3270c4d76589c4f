"""Each store behind the same three calls, with its default durability. Imports are inside
`__init__`, which is what "import and open" times. With `vectors`, a write also stores its vector.
"""

import os
import sys
from functools import partial


class Ours:
    def __init__(self, path, vectors, durable=False):
        from crdt_memory import Memory

        self.memory = Memory.open(path / "replica", embedder=vectors, durable=durable)
        self.vectors = vectors

    def write(self, facts):
        if len(facts) == 1:
            self.memory.believe(*facts[0])
        elif hasattr(self.memory, "believe_many"):
            self.memory.believe_many(facts)
        else:  # 0.1.0
            with self.memory.batch() as batch:
                for fact in facts:
                    batch.believe(*fact)
        if self.vectors:
            self.memory.embed()

    def finish(self):
        """Do now the indexing that small writes have put off, and that a later one would do."""
        from crdt_memory._store import text_index

        db = self.memory._replica.db
        with db.write():
            text_index.catch_up(db.sql)

    def search(self, query):
        return self.memory.recall(query, k=10)


class Released(Ours):
    """0.1.0, in a process that has it on its path."""

    finish = None


class Bare:
    def __init__(self, path, vectors):
        from .floor import Floor

        self.write = Floor(path / "floor.db").write


class LangGraph:
    def __init__(self, path, vectors, pragmas=""):
        if sys.platform == "linux":  # Some builds of sqlite3 cannot load its vector extension.
            sys.modules["sqlite3"] = __import__("pysqlite3")
        from langgraph.store.base import PutOp
        from langgraph.store.sqlite import SqliteStore

        index = {"dims": 384, "embed": vectors, "fields": ["text"]} if vectors else None
        self.opened = SqliteStore.from_conn_string(str(path / "store.db"), index=index)
        self.store, self.put = self.opened.__enter__(), PutOp
        self.store.conn.executescript(pragmas)
        self.store.setup()

    def write(self, facts):
        self.store.batch([self.put(("facts",), f[0], {"text": " ".join(f)}) for f in facts])

    def search(self, query):
        return self.store.search(("facts",), query=query, limit=10)


class Mem0:
    def __init__(self, path, vectors):
        os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=str(path), OPENAI_API_KEY="unused")
        from mem0 import Memory

        qdrant = {"path": str(path / "qdrant"), "embedding_model_dims": 384, "on_disk": True}
        self.memory = Memory.from_config(
            {
                "vector_store": {"provider": "qdrant", "config": qdrant},
                "history_db_path": str(path / "history.db"),
            }
        )
        self.memory.embedding_model.embed = lambda text, *_, **__: vectors([text])[0]
        self.memory.embedding_model.embed_batch = lambda texts, *_, **__: vectors(texts)

    def write(self, facts):
        messages = [{"role": "user", "content": " ".join(fact)} for fact in facts]
        self.memory.add(messages, user_id="all", infer=False)

    def search(self, query):
        return self.memory.search(query, top_k=10, filters={"user_id": "all"}, threshold=0)[
            "results"
        ]


class Pycrdt:
    """A Map, with each transaction's update written by pycrdt-store. No signature, no index."""

    def __init__(self, path, vectors):
        import asyncio

        from pycrdt import Doc, Map
        from pycrdt.store import SQLiteYStore

        self.doc, self.updates = Doc(), []
        self.map = self.doc.get("facts", type=Map)
        self.doc.observe(lambda event: self.updates.append(event.update))
        self.store = type("Store", (SQLiteYStore,), {"db_path": str(path / "y.db")})("facts")
        self.loop = asyncio.new_event_loop()
        self.running = self.loop.create_task(self.store.start())
        self.loop.run_until_complete(self._started())

    async def _started(self):
        await self.store.started.wait()

    def write(self, facts):
        with self.doc.transaction():
            for subject, predicate, value in facts:
                self.map[f"{subject}/{predicate}"] = value
        self.loop.run_until_complete(self.store.write(self.updates.pop()))


class Loro:
    """A map, with each commit's update appended to a file. No signature, no index."""

    def __init__(self, path, vectors):
        from loro import ExportMode, LoroDoc

        self.doc, self.since = LoroDoc(), ExportMode.Updates
        self.map = self.doc.get_map("facts")
        self.file = os.open(path / "updates", os.O_WRONLY | os.O_CREAT | os.O_APPEND)

    def write(self, facts):
        before = self.doc.oplog_vv
        for subject, predicate, value in facts:
            self.map.insert(f"{subject}/{predicate}", value)
        self.doc.commit()
        os.write(self.file, self.doc.export(self.since(before)))


STORES = {
    "crdt-memory": Ours,
    "ours, durable": partial(Ours, durable=True),
    "0.1.0": Released,
    "floor": Bare,
    "LangGraph": LangGraph,
    "LangGraph, WAL": partial(LangGraph, pragmas="PRAGMA journal_mode=WAL; PRAGMA synchronous=1"),
    "mem0": Mem0,
    "pycrdt": Pycrdt,
    "Loro": Loro,
}
