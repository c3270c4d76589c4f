"""A read over HTTP does not wait for a writer."""

import pytest

SLOT = "subject=acme&predicate=plan"


@pytest.mark.parametrize(
    ("role", "path"),
    [
        ("reader", "/health"),
        ("reader", "/metrics"),
        ("reader", "/v1/peers"),
        ("reader", "/v1/graph"),
        ("reader", "/v1/recall?query=acme"),
        ("reader", "/v1/disputes"),
        ("reader", "/v1/claims/ID"),
        ("reader", "/v1/beliefs?subject=acme"),
        ("reader", f"/v1/explain?{SLOT}"),
        ("reader", f"/v1/history?{SLOT}"),
        ("reader", "/v1/changes"),
        ("admin", "/v1/quarantines"),
        ("reader", "/v1/lessons?request=acme"),
        ("admin", "/v1/alerts"),
        ("admin", "/metrics"),
    ],
)
def test_a_read_is_answered_during_a_write(client, founder, role, path):
    claim = founder.believe("acme", "plan", "pro")
    founder.believe("acme", "plan", "free", origin="tool:crm")
    api, path = client(role), path.replace("ID", claim.id)
    with founder._replica.db.write(), api.stream("GET", path, timeout=5) as response:
        assert response.status_code == 200
