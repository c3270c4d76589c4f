"""`crdt-memory lease`."""

from tests.cli.terminal import run, transcript


def test_a_token_carries_a_lease_from_command_to_command():
    run("init --name desk")
    transcript("""
        $ crdt-memory lease take ticket --ttl 10m
        <token>
        $ crdt-memory lease take ticket --ttl 10m
        You do not hold it. ticket is held by desk.
        [1]
        $ crdt-memory lease renew ticket <token> --ttl 1h
        <token>
        $ crdt-memory lease release ticket <token>
        Released ticket.
        $ crdt-memory lease show ticket
        ticket is free.
        $ crdt-memory lease renew ticket <token> --ttl 1h
        You do not hold it. ticket is free.
        [1]
        $ crdt-memory lease release ticket <token>
        ticket was not held under that token.
        [1]
    """)
    assert "hint:" in run("lease release ticket 1234", status=1).err
    assert "hint:" in run("lease take ticket --ttl soon", status=1).err
