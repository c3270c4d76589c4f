"""An agent's process, of whichever release is on the path. It runs a line of Python at a time."""

import json
import sys
import threading
import uuid

import crdt_memory
from crdt_memory import Memory

memory = Memory.open(sys.argv[1])
source = crdt_memory.__file__
acknowledged, stopping = [], threading.Event()


def write():
    subject = uuid.uuid4().hex
    memory.believe(subject, "written_by", memory.name)
    acknowledged.append(subject)
    return subject


def keep_writing():
    while not stopping.wait(0.5):
        write()


writer = threading.Thread(target=keep_writing, daemon=True)


def stop_writing():
    stopping.set()
    if writer.ident:
        writer.join()
    return acknowledged


def errors():
    return {peer.name: peer.error.detail for peer in memory.drift() if peer.error}


def answers():
    dana = memory.view(user="dana")
    return [
        memory.digest(),
        [(b.subject, b.predicate, b.value, b.confidence, b.markers) for b in memory.beliefs()],
        [(claim.id, claim.status) for claim in memory.history("account-1", "plan")],
        [sorted(hit.id for hit in view.recall("peanuts")) for view in (memory, dana)],
        [(member.name, member.revoked) for member in memory.fleet.members()],
        memory.verify().ok,
    ]


for line in sys.stdin:
    try:
        reply = {"value": eval(line)}
    except crdt_memory.CrdtMemoryError as error:
        reply = {"error": str(error)}
    print(json.dumps(reply, default=str), flush=True)
