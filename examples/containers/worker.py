"""A worker that keeps nothing: it joins under a new key, writes until it is stopped, and leaves.

It needs CRDT_MEMORY_INVITE, and CRDT_MEMORY_DIR naming a directory that is new at every start.
"""

import os
import signal
import socket
import threading

from crdt_memory import Memory

stopping = threading.Event()
for number in (signal.SIGTERM, signal.SIGINT):
    signal.signal(number, lambda *_: stopping.set())

name = socket.gethostname()
with Memory.join(os.environ["CRDT_MEMORY_DIR"], name=name) as memory:
    memory.serve()
    while not stopping.is_set():
        memory.believe("queue", "last polled by", name)  # Your agent's work goes here.
        memory.flush()  # Only now would the write outlive this container.
        print(memory.get("queue", "last polled by"))
        stopping.wait(10)
    memory.leave()
