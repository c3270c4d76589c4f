"""No token reads beyond its space or user.

Each test asks every route that reads, adds things that the token must not see, and asks again.
"""

from itertools import takewhile

import pytest

from tests.web.helper import ORDER, claim, events, eventually, ok, refused

QUERIES = {
    "subject": "acme",
    "predicate": "plan",
    "query": "acme plan refund",
    "request": "Refund order 77120",
}


def populate(view, word):
    """Claims, a dispute, a relation, an experience and an alert. Returns their ids."""
    return [
        view.believe("acme", "plan", word).id,
        view.believe("acme", "plan", f"not {word}", origin=f"web:{word}").id,
        view.relate(word, "owns", "acme").id,
        view.relate("acme", word, word).id,
        view.learn("Refund order 1001", f"Say {word}.").id,
        view.remember(f"{ORDER} {word}", about=["acme"]).id,
    ]


def everything(api, ids):
    """The answer of each GET route in the schema, so that a new route is covered too."""
    answers = {}
    for path, methods in ok(api.get("/openapi.json"))["paths"].items():
        if "get" not in methods or path == "/v1/changes":
            continue
        names = [parameter["name"] for parameter in methods["get"].get("parameters", ())]
        query = {name: QUERIES[name] for name in names if name in QUERIES}
        for id in ids if "id" in names else [""]:
            response = api.get(path.replace("{id}", id), params=query)
            answers[path, id] = (response.status_code, _comparable(path, response, id))
    return answers


def _comparable(path, response, id):
    if path == "/metrics":  # Asking moves this one count.
        return [line for line in response.text.splitlines() if "requests_total" not in line]
    if path == "/v1/recall":  # Scores move with the clock.
        return response.json()["rendered"]
    return response.text.replace(id[:12], "ID") if id else response.text


def assert_blind(api, before, hidden_ids):
    unknown = ["e" * 64]
    assert everything(api, unknown) == before
    for (path, _), answer in everything(api, hidden_ids).items():
        assert answer == before.get((path, unknown[0]), before.get((path, ""))), path


def replayed(api, view):
    last = view.remember("The end").id
    with api.stream("GET", "/v1/changes", params={"since": "start"}) as response:
        changes = (data for name, _, data in events(response) if name == "change")
        return list(takewhile(lambda change: change["id"] != last, changes))


@pytest.mark.parametrize("role", ["reader", "admin"])
def test_another_space_changes_no_answer(client, founder, role):
    own = populate(founder, "plain")
    api, spy = client(role), client("admin", space="vault")
    before = everything(api, ["e" * 64])

    hidden = populate(founder.view(space="vault"), "secret")
    hidden += populate(founder.view(space="vault", user="secret"), "secret")
    hidden += populate(founder.view(space="private"), "secret")
    hidden += [alert.id for alert in founder.guard.alerts() if alert.space != "shared"]
    assert "secret" in str(everything(spy, hidden[:1]))
    for target in ({"user": "secret"}, {"origin": "web:secret"}, {"claim": hidden[0]}):
        founder.guard.quarantine(**target, reason="secret")

    assert_blind(api, before, hidden)
    assert "vault" not in api.get("/metrics").text
    assert {change["id"] for change in replayed(api, founder)} == set(own)


@pytest.mark.parametrize("user", ["dana", None])
def test_another_user_changes_no_answer(client, founder, user):
    view = founder.view(user=user) if user else founder
    own = populate(view, "plain")
    api = client("writer", user=user)
    before = everything(api, ["e" * 64])

    hidden = populate(founder.view(user="secret"), "secret")
    hidden += [alert.id for alert in founder.guard.alerts(user="secret")]
    if user is None:  # It is bound to no user, so it may count the whole space's entries.
        before["/metrics", ""] = everything(api, [])["/metrics", ""]

    assert_blind(api, before, hidden)
    assert {change["id"] for change in replayed(api, view)} == set(own)


def test_a_write_cannot_probe_or_reach_what_the_token_cannot_read(client, founder):
    theirs = [
        founder.view(user="secret").believe("acme", "plan", "secret"),
        founder.view(user="secret", space="vault").believe("acme", "plan", "secret"),
    ]
    for api in (client("admin"), client("writer", user="dana")):
        for id in (*(each.id for each in theirs), "e" * 64):
            refused(api.post("/v1/claims", json=claim(because=[id])), 404)
            refused(api.post("/v1/notes", json={"text": "Hello", "because": [id]}), 404)
            refused(api.delete(f"/v1/claims/{id}"), 404)
    assert founder.guard.claims() == theirs


def test_an_admin_guards_only_its_own_space(client, founder):
    admin, vault = client("admin"), founder.view(space="vault", user="secret")
    note = vault.remember(ORDER)
    [alert] = founder.guard.alerts()
    order = founder.guard.quarantine(claim=note)
    refused(admin.delete(f"/v1/alerts/{alert.id}"), 404)
    refused(admin.delete(f"/v1/quarantines/{order.id}"), 404)
    for target in ({"user": "secret"}, {"origin": "user:secret"}, {"claims": [note.id]}):
        refused(admin.post("/v1/quarantines", json={**target, "dry_run": True}), 404)

    # One origin wrote in both spaces, and in each a user wrote after reading it.
    ids = {}
    for space in ("shared", "vault"):
        rumour = founder.view(space=space).believe("acme", "plan", "pro", origin="web:rumour")
        reader = founder.view(space=space, user=f"{space}-reader")
        reader.get("acme", "plan")
        ids[space] = ([rumour.id], [reader.remember("Noted").id])
    report = ok(admin.post("/v1/quarantines", json={"origin": "web:rumour", "dry_run": True}))
    assert (report["hidden"], report["influenced"]) == ids["shared"]
    assert report["exposed"] == ["shared-reader"]


def test_lag_is_shown_only_where_it_counts_no_other_space(client, founder, spawn):
    grants = {"here": ["shared"], "both": ["shared", "vault"], "elsewhere": ["vault"]}
    peers = [spawn(name, spaces=spaces) for name, spaces in grants.items()]
    founder.view(space="vault").remember("secret")
    with founder.serve() as server:
        for peer in peers:
            peer.sync(server.address)
        eventually(lambda: len(founder.drift()) == 3)
    founder.view(space="vault").remember("another secret")

    api = client("reader")
    assert {p["name"]: p["behind"] for p in ok(api.get("/v1/peers"))} == {"both": None, "here": 0}
    assert "elsewhere" not in api.get("/metrics").text
    for path in ("/v1/peers", "/metrics"):
        refused(client("writer", user="dana").get(path), 403)
