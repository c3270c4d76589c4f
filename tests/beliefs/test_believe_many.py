"""`believe_many`, and `believe` from a template, give what the full path gives."""

import asyncio
import random
from dataclasses import asdict, replace
from datetime import UTC, datetime
from operator import attrgetter

import pytest

from crdt_memory import BulkReport, Denied, Invalid, LimitExceeded, Memory
from crdt_memory._beliefs import bulk_rows
from crdt_memory._beliefs.templates import Template
from crdt_memory._store import alike_claims, text_index
from tests.forge import as_delta, files_holding, forge, payload

SUBJECTS = ["acme", "ACME", "Acme Inc", "café", "cafe\u0301", *(f"s{n}" for n in range(40))]
PREDICATES = ["plan", "Plan", "lives_in", "lives in", "home", "tags", "seats", "price"]
VALUES = ["pro", " PRO", "getUserName in C++", "日本語", 12, "12", 1.5, None, ["a"], {"k": "v"}]
OPTIONS = [
    *[{}] * 6,
    {"origin": "tool:crm"},
    {"origin": "web:x.example", "confidence": 0.5},
    {"origin": "user:ben"},
    {"confidence": 1},
    {"layer": "episodic"},
    {"markers": ["assumed"], "evidence": "said so", "metadata": {"page": 3}},
    {"valid_from": "2020-01-01"},
    {"valid_from": "2021-01-01", "valid_to": "2022-01-01"},
]


@pytest.fixture(autouse=True)
def short_runs(monkeypatch):
    monkeypatch.setattr(alike_claims, "COUNT_MIN", 2)


def rows_for(seed):
    rng = random.Random(seed)
    for n in range(150):
        if n % 6 == 0:
            options = rng.choice(OPTIONS)
        predicate = rng.choice(PREDICATES)
        value = rng.randrange(3) if predicate == "seats" else rng.choice(VALUES)
        yield rng.choice(SUBJECTS), predicate, value, options


def as_claim(subject, predicate, value, options):
    named = {"subject": subject, "predicate": predicate, "value": value}
    return named | options if options else (subject, predicate, value)


def indexed(memory):
    """The words that the keyword index holds of each op, and the ops under some other words."""
    db = memory._replica.db
    with db.write():
        text_index.catch_up(db.sql)
        query = "SELECT group_concat(term) FROM (SELECT * FROM word_places ORDER BY doc, offset)"
        others = [
            text_index.ops_mentioning(db.sql, name) for name in ("crm", "ana", "日本", "café")
        ]
        return db.rows(f"{query} GROUP BY doc"), others


def outcome(memory, view, rows):
    """Every op and every answer, with each id as its place in the order of writing."""
    assert memory.verify()
    with memory._replica.db.read():
        ops = [op for op in memory._replica.unjudged.numbered(range(1, 999)) if op.subject]
    place = {op.id: at for at, op in enumerate(ops)}

    def named(field, item):
        return (
            sorted(map(place.get, item)) if field in ("replaces", "supersedes", "shown") else item
        )

    return (
        indexed(memory),
        [{field: named(field, item) for field, item in op.body.items()} for op in ops],
        [view.claim(op.id.hex()).status for op in ops],
        [[place[bytes.fromhex(c.id)] for c in view.history(*row[:2])] for row in rows],
        [
            {hit.text for hit in view.recall(query, k=500)}
            for query in ("pro", "user name", "日本", "12", "café")
        ],
    )


@pytest.mark.parametrize("seed", range(4))
def test_it_gives_what_the_same_calls_give(tmp_path, monkeypatch, seed):
    rows, outcomes, records = list(rows_for(seed)), [], []
    monkeypatch.setattr(bulk_rows, "_CHUNK_CLAIMS_MAX", 40)
    for way in ("many", "one by one", "with no template"):
        with Memory.open(tmp_path / way, name="agent") as memory:
            if seed % 2:
                memory.fleet.define("tags", many=True)
                memory.fleet.define("seats", type="integer")
                memory.fleet.define("price", quorum=2)
                memory.fleet.alias("acme", "Acme Inc")
                memory.fleet.alias_predicate("home", "lives in")
                memory.fleet.policy(names="loose")
            view = memory.view(tenant="t", user="ana") if seed >= 2 else memory
            view.believe("s1", "plan", "basic")
            view.get("s1", "plan")
            if way == "many":
                report = view.believe_many(as_claim(*row) for row in rows)
            else:
                if way == "with no template":
                    monkeypatch.setattr(Template, "write", lambda *_: None)
                claims = [view.believe(*row[:3], **row[3]) for row in rows]
                assert report == BulkReport(
                    written=150, replaced=sum(len(c.replaced) for c in claims)
                )
                unlike = dict.fromkeys(("id", "author_key", "written_at", "replaced", "shown"))
                records.append([(asdict(c) | unlike, len(c.shown)) for c in claims])
            outcomes.append(outcome(memory, view, rows))
            with memory.spawn(tmp_path / f"{way} peer") as peer:
                assert peer.verify() and indexed(peer)[0] == indexed(memory)[0]
    assert outcomes[0] == outcomes[1] == outcomes[2]
    assert records[0] == records[1]


@pytest.mark.parametrize(
    ("bad", "error", "cause"),
    [
        (("a", "b"), Invalid, "is not a claim"),
        ("abc", Invalid, "is not a claim"),
        ((" ", "b", 1), Invalid, "subject"),
        (("a", 3, 1), Invalid, "predicate"),
        (("a" * 2000, "b", 1), LimitExceeded, "1 KiB"),
        (("a", "b", "\ud800"), Invalid, "surrogate"),
        (("a", "b", float("nan")), Invalid, "JSON"),
        (("a", "b", "x" * (256 * 1024 - 10)), LimitExceeded, "256 KiB"),
        (("a", "seats", "many"), Invalid, "cannot hold"),
        ({"subject": "a", "value": 1}, Invalid, "no 'predicate'"),
        (as_claim("a", "b", 1, {"source": "x"}), Invalid, "no option 'source'"),
        (as_claim("a", "b", 1, {"confidence": True}), Invalid, "from 0 to 1"),
    ],
)
def test_a_bad_claim_is_named_and_those_before_it_stay(founder, monkeypatch, bad, error, cause):
    monkeypatch.setattr(bulk_rows, "_CHUNK_CLAIMS_MAX", 3)
    founder.fleet.define("seats", type="integer")
    good = [(f"s{n}", "p", n) for n in range(3)] + [as_claim("s3", "p", 3, {"confidence": 1.0})]
    with pytest.raises(error, match=f"(?s)Claim 5 was refused. The first 4 were.*{cause}.*hint:"):
        founder.believe_many([*good, bad, ("later", "p", 1)])
    assert [belief.value for belief in founder.beliefs()] == [0, 1, 2, 3]


@pytest.mark.parametrize("claims", [None, 3, "abc", {"subject": "a"}])
def test_it_takes_only_an_iterable_of_claims(founder, claims):
    with pytest.raises(Invalid, match="must be a list"):
        founder.believe_many(claims)
    assert founder.believe_many([]).written == 0


def test_an_iterable_may_reuse_its_row_use_the_memory_and_fail(founder):
    def claims():
        row = {"predicate": "p", "value": []}
        for n in range(3):
            row["subject"] = f"s{n}"
            row["value"].append(n)
            founder.remember("reading")
            yield row
        raise OSError("the file broke")

    with pytest.raises(OSError, match="The first 3 were written"):
        founder.believe_many(claims())
    assert [belief.value for belief in founder.beliefs()] == [[0], [0, 1], [0, 1, 2]]


def test_in_a_batch_it_is_all_or_nothing(founder):
    with pytest.raises(Invalid, match="Claim 2"), founder.batch() as batch:
        batch.believe_many([("a", "p", 1), ("", "p", 2)])
    assert founder.beliefs() == []
    with founder.batch() as batch:
        assert batch.believe_many([("a", "p", 1), ("b", "p", 1)]).written == 2
        assert batch.believe("b", "p", 2).replaced
    assert [belief.value for belief in founder.beliefs()] == [1, 2]


def test_rights_are_checked_for_each_origin_and_after_each_change(founder, spawn, merge):
    agent = spawn("agent", origins=["tool:a"])
    founder.fleet.admit(agent.key, name="agent", origins=["tool:b"])
    merge(founder, agent)
    claims = [as_claim(f"s{n}", "p", n, {"origin": f"tool:{c}"}) for n, c in enumerate("abbac")]
    with pytest.raises(Denied, match="Claim 5"):
        agent.believe_many(claims)
    assert len(agent.beliefs()) == 4 and agent.verify()
    agent.believe("t1", "q", "text")
    founder.fleet.define("q", type="integer")
    merge(founder, agent)
    with pytest.raises(Invalid, match="cannot hold"):
        agent.believe("t2", "q", "text")
    agent.believe("t2", "q", 1)
    founder.fleet.revoke("agent")
    agent.apply(founder.delta())
    with pytest.raises(Denied):
        agent.believe("t3", "p", 1)


def test_secrets_are_screened_in_every_claim(founder):
    secret = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
    claims = [("a", "p", "plain"), ("b", "p", "plain"), ("c", "p", f"use {secret}")]
    founder.view(secrets="mask").believe_many(claims)
    assert founder.get("c", "p").value == "use [secret]"
    with pytest.raises(Denied, match="Claim 3"):
        founder.view(user="ana", secrets="refuse").believe_many(claims)


def test_its_async_twin(founder):
    assert asyncio.run(founder.aio.believe_many([("a", "p", 1)])).written == 1


@pytest.mark.parametrize(
    "odd",
    [{"denial": 1}, {"subject": ""}, {"subject": 5}, {"value": float("inf")}, {"value": b"x"}],
)
def test_a_peers_entry_of_nearly_alike_claims_is_judged_one_by_one(founder, spawn, odd):
    peer = spawn("peer")
    claim = {"kind": "claim", "subject": "s", "predicate": "p", "value": 1.0, "denial": True}
    payloads = [payload(claim), payload(claim), payload(claim | odd)]
    assert founder.apply(as_delta(forge(peer, payloads).encode())).taken == 1
    report = founder.verify()
    assert report.unreadable == 1 and not report.problems


def test_one_of_many_alike_claims_can_be_erased(founder, spawn, merge):
    peer = spawn("peer")
    founder.believe_many((f"s{n}", "keeps", f"zq{n}x") for n in range(200))
    merge(founder, peer)
    founder.erase(claim=founder.get("s7", "keeps").claims[0])
    merge(founder, peer)
    for memory in (founder, peer):
        assert memory.verify() and files_holding(memory.path, "zq7x") == []
        assert [hit.text for hit in memory.recall("zq8x")] == ["s8 keeps = zq8x"]


def test_an_import_mixes_runs_of_new_claims_with_its_other_rows(founder, spawn, tmp_path):
    agent, path = spawn("agent", origins=["source:a"]), tmp_path / "facts.csv"
    agent.believe("s5", "p", "old", origin="source:a")
    lines = [f"s{n},p,v{n},source:{'b' if 10 <= n < 14 else 'a'}" for n in range(20)]
    path.write_text("\n".join(["subject,predicate,value,source", *lines, "s0,p,last,source:a"]))
    report = agent.import_file(path)
    assert (report.added, report.revised, report.refused) == (16, 1, 4)
    assert [problem.line for problem in report.problems] == [12, 13, 14, 15]
    assert agent.get("s0", "p").value == "last" and agent.import_file(path).unchanged == 17
    path.write_text("\n".join(["subject,predicate,value", *(f"t{n},p,1" for n in range(9))]))
    report = agent.view(origin="source:a").import_file(path, reconcile=True)
    assert (report.added, report.retracted, len(agent.beliefs())) == (9, 16, 9) and agent.verify()


def test_a_template_serves_only_views_that_write_alike(founder):
    views = [{}, {"user": "ana"}, {"user": "ben"}, {"tenant": "t"}, {"origin": "tool:x"}]
    views += [{"space": "private"}, {"user": "ana", "tenant": "t"}]
    shown = attrgetter("space", "tenant", "user", "origin", "markers")
    first, second = (
        [shown(founder.view(**its).believe(f"s{turn}{n}", "p", 1)) for n, its in enumerate(views)]
        for turn in range(2)
    )
    assert first == second and len(set(first)) == len(views) and founder.verify()


def test_a_claim_from_a_template_carries_what_another_process_showed(founder):
    seen = founder.believe("acme", "plan", "pro")
    with Memory.open(founder.path) as other:
        other.get("acme", "plan")
        other.believe("unrelated", "p", 1)
        other.get("acme", "plan")
    assert founder.believe("acme", "seats", 1).shown == (seen.id,)
    assert founder.believe("acme", "owner", 1).shown == (seen.id,)


def test_no_template_outlasts_the_start_of_a_quarantine(founder):
    replica, since = founder._replica, datetime(2090, 1, 1, tzinfo=UTC)
    founder.guard.quarantine(origin="tool:x", since=since)
    assert founder.believe("a", "is", 1, origin="tool:x").status == "live"
    replica.world = replace(replica.world, now=lambda: int(since.timestamp()) * 10**6)
    assert founder.believe("b", "is", 1, origin="tool:x").status == "quarantined"
