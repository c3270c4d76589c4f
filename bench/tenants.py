"""Whether any read crosses a tenant or a user, and what a page of `memories` costs.

    python -m bench.tenants [isolation | pages] [--tenants 50] [--users 40] [--readers N]

Every tenant has the same user names, and so has the fleet outside any tenant. Each user and tenant
writes a word of its own on the same subjects, thread and board. A reader then asks by every path,
and must get its own word, and none but its own and its tenant's.
"""

import argparse
import random
import re
import statistics
import sys
import tempfile
import time
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

import httpx

from crdt_memory import Memory, NotFound
from crdt_memory._web.app import create_app
from crdt_memory._web.server import Server
from crdt_memory._web.tokens import Tokens
from crdt_memory.langgraph import CrdtStore

WORD = re.compile(r"qq[a-z]+qq")
QUERY = "plan for the account"
ROUTES = {
    "beliefs": {"subject": "account"},
    "explain": {"subject": "account", "predicate": "plan"},
    "history": {"subject": "account", "predicate": "plan"},
    "recall": {"query": QUERY},
    "context": {"query": QUERY},
    "lessons": {"request": QUERY},
    "graph": {"around": "account"},
    "traverse": {"subject": "account"},
    "memories": {"own": False},
}


def word_of(tenant, user):
    """It has no digits, or a lesson would blank it as an identifier."""
    return f"qq{tenant or ''}x{user or ''}qq".translate(str.maketrans("0123456789", "abcdefghij"))


def names_of(tenant, user):
    return {field: name for field, name in (("tenant", tenant), ("user", user)) if name}


def populate(memory, everybody):
    """Returns the id of each one's note."""
    notes = {}
    for who in everybody:
        view, word = memory.view(**names_of(*who)), word_of(*who)
        with view.batch() as batch:
            notes[who] = batch.remember(f"{QUERY}: {word}", about="account", thread="chat").id
            batch.believe("account", "plan", word, because=notes[who])
            batch.relate("account", "contact", word)
            batch.learn(QUERY, f"say {word}")
            batch.board("plan").append(f"{word} ")
        CrdtStore(view).put(("items",), word, {"text": word})
    return notes


def library_answers(memory, view, others_notes, scratch):
    scenes = []
    yield "get", view.get("account", "plan").claims
    yield "beliefs", [belief.claims for belief in view.beliefs()]
    yield "history", view.history("account", "plan")
    yield "explain", view.explain("account", "plan").render()
    yield "recall", view.recall(QUERY, k=50).render()
    yield "context", view.context(QUERY).render()
    yield "brief", view.brief("account").render()
    yield "lessons", view.lessons(QUERY).render()
    yield "memories", view.memories(own=False)
    yield "graph", list(view.graph().edges)
    yield "traverse", str(view.traverse("account"))
    yield "board", (view.board("plan").text, view.board("plan").history())
    yield "langgraph", CrdtStore(view).search(("items",), limit=50)
    yield "handoff", view.resume(view.handoff(memory.key, about="account")).render()
    with view.watch(since="start") as watch:
        yield "watch", list(takewhile(bool, iter(watch.poll, None)))
    yield "export", Path(view.export(scratch / "out.jsonl").path).read_text()
    said = [{"role": "user", "content": QUERY}]
    view.observe(said, thread="chat", extractor=lambda scene: scenes.append(scene) or [])
    yield "observe", scenes
    found = []
    for id in others_notes:
        with suppress(NotFound):
            found.append(view.claim(id))
    yield "claim", found


def http_answers(api, secret, names, label):
    headers = {"Authorization": f"Bearer {secret}"}
    for route, query in ROUTES.items():
        response = api.get(f"/v1/{route}", params=query | names, headers=headers)
        yield f"{label} {route}", response.raise_for_status().text


def survey(scratch, tenants, users, readers=None):
    """Each answer that is wrong, and how many were checked."""
    tenant_names = [None, *(f"t{n}" for n in range(tenants))]
    user_names = [None, *(f"u{n}" for n in range(users))]
    everybody = [(tenant, user) for tenant in tenant_names for user in user_names][1:]
    faults, checked, chance = [], 0, random.Random(0)
    with (
        Memory.open(scratch / "replica") as memory,
        Server(create_app(memory), "0") as server,
        httpx.Client(base_url=server.url, trust_env=False, timeout=60) as api,
    ):
        notes, tokens = populate(memory, everybody), Tokens(memory)
        backend, _ = tokens.create("backend", role="backend")
        for who in chance.sample(everybody, readers or len(everybody)):
            (tenant, user), names = who, names_of(*who)
            near = [(tenant, name) for name in user_names] + [(t, user) for t in tenant_names]
            ids = [notes[each] for each in near if each in notes]
            own, _ = tokens.create(word_of(*who), **names)
            for path, answer in (
                *library_answers(memory, memory.view(**names), ids, scratch),
                *http_answers(api, own, {}, "own token"),
                *http_answers(api, backend, names | ({} if user else {"all_users": 1}), "backend"),
            ):
                words, checked = set(WORD.findall(repr(answer))), checked + 1
                if word_of(*who) not in words or words - {word_of(*who), word_of(tenant, None)}:
                    faults.append((who, path, sorted(words)))
    return faults, checked


def page_costs(scratch, records):
    """Median CPU ms. A third of the store is the fleet's, and a third replaced versions."""
    with Memory.open(scratch / f"pages-{records}") as memory:
        ana = memory.view(tenant="t0", user="ana")
        with ana.batch() as batch:
            for n in range(200):
                batch.remember(f"Note {n}")
            for n in range(records // 3):
                batch.believe("ana", "mood", n)
        with memory.batch() as batch:
            for n in range(records // 3):
                batch.believe(f"account-{n}", "plan", "pro")
        for n in range(records // 300):
            with memory.view(tenant=f"t{n % 50}", user=f"u{n // 50}").batch() as batch:
                for m in range(100):
                    batch.remember(f"Note {m}")
        middle = None
        for _ in range(records // 6000):
            middle = memory.memories(limit=1000, cursor=middle).cursor
        calls = {
            "a user's own": ana.memories,
            "all that a user reads": lambda: ana.memories(own=False),
            "the fleet's, half way down": lambda: memory.memories(cursor=middle),
        }
        return {
            name: statistics.median(_ms(call) for _ in range(31)) for name, call in calls.items()
        }


def _ms(call):
    start = time.process_time()
    assert len(call()) == 50
    return 1000 * (time.process_time() - start)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("part", nargs="?", choices=("isolation", "pages"))
    parser.add_argument("--tenants", type=int, default=50)
    parser.add_argument("--users", type=int, default=40, help="in each tenant")
    parser.add_argument("--readers", type=int, help="ask only so many, drawn at random")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.part != "isolation":
            small, large = (page_costs(Path(folder), records) for records in (6_000, 60_000))
            print("| A page of 50, CPU ms | 6,000 records | 60,000 |\n|---|--:|--:|")
            for name in small:
                print(f"| {name} | {small[name]:.2f} | {large[name]:.2f} |")
        if options.part != "pages":
            faults, checked = survey(Path(folder), options.tenants, options.users, options.readers)
            print(*faults[:20], f"{len(faults):,} of {checked:,} answers are wrong.", sep="\n")
            sys.exit(bool(faults))


if __name__ == "__main__":
    main()
