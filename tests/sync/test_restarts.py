"""Serving with no address given, across restarts."""

import socket


def test_agents_find_each_other_after_both_restart(founder, spawn):
    billing = spawn("billing")
    with founder.serve() as server, billing.serve(peers=[server.address]):
        founder.believe("acme", "plan", "pro")
        founder.flush(timeout=60)
        billing.believe("acme", "seats", 3)
        billing.flush(timeout=60)
    founder.believe("acme", "tier", "gold")
    with founder.serve(), billing.serve():
        assert founder.flush(timeout=60) == ["billing"]


def test_the_usual_port_is_given_up_only_if_something_else_has_taken_it(founder):
    with founder.serve() as first, founder.serve() as second:
        assert second.address != first.address
    with founder.serve() as again:
        assert again.address == first.address
    host, _, port = first.address.partition(":")
    with socket.create_server((host, int(port))), founder.serve() as moved:
        assert moved.address != first.address
    with founder.serve() as settled:
        assert settled.address == moved.address
