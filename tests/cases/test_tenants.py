"""One user name in two tenants is two people."""


def test_a_users_note_under_one_tenant_is_not_recalled_under_another(founder):
    note = founder.view(user="alice", tenant="acme").remember("The merger closes in May")
    assert [hit.id for hit in founder.view(user="alice", tenant="acme").recall("merger")] == [
        note.id
    ]
    assert not founder.view(user="alice", tenant="globex").recall("merger")


def test_a_claim_under_one_tenant_does_not_replace_that_under_another(founder):
    for tenant, city in (("acme", "Graz"), ("globex", "Oslo")):
        founder.view(user="alice", tenant=tenant).believe("alice", "city", city)
    assert founder.view(user="alice", tenant="acme").get("alice", "city").value == "Graz"
