"""What fills a replica, in `status`."""

from crdt_memory._internal.usage import usage
from tests.cli.terminal import run
from tests.forge import entries_of


def shared(memory):
    (found,) = usage(memory, "shared")
    return found


def test_bytes_by_space_and_author_follow_arrivals_and_erasures(founder, spawn, merge):
    loud = spawn("loud")
    founder.believe("acme", "plan", "pro")
    founder.view(space="private").remember("mine")
    assert [(author.name, author.ops) for author in shared(founder).authors] == [("founder", 1)]
    big = loud.remember("word " * 1000)
    merge(founder, loud)
    assert [author.name for author in shared(founder).authors] == ["loud", "founder"]
    assert shared(founder).bytes == sum(len(e.payloads[0]) for e in entries_of(founder))
    founder.erase(claim=big)
    assert [(a.name, a.bytes > 0) for a in shared(founder).authors] == [
        ("founder", True),
        ("loud", False),
    ]
    assert {each.space for each in usage(founder)} == {"shared", "private", "@control"}


def test_status_lists_the_largest_authors_and_json_all(founder, spawn, merge):
    agents = [spawn(f"agent{n}") for n in range(7)]
    for n, agent in enumerate(agents):
        agent.remember("word " * 300 * (n + 1))
    merge(founder, *agents)
    out = run("status --dir", founder.path).out
    assert out.index("agent6") < out.index("agent2") < out.index("2 others")
    status = run("status --json --dir", founder.path).json
    assert len(status["usage"][0]["authors"]) == 7
    assert (status["digest"], status["policy_digest"]) == (
        founder.digest(),
        founder.digest(policy=True),
    )
