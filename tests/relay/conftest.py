import os

import pytest

from tests.relay.servers import Cluster, Server, free_ports, program, start_cluster


@pytest.fixture(autouse=True)
def _no_ambient_credentials(monkeypatch):
    for name in [name for name in os.environ if name.startswith("NATS_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def make_server(tmp_path):
    """`make_server(config)` gives a server that is not started yet, and is killed afterwards."""
    program()
    made = []

    def make(config="", port=None, **options):
        port = port or free_ports(1)[0]
        made.append(Server(tmp_path, f"node{len(made)}", port, config, **options))
        return made[-1]

    yield make
    for server in made:
        server.kill()


@pytest.fixture
def single(make_server):
    return Cluster([make_server().start()])


@pytest.fixture
def cluster(make_server):
    return start_cluster(make_server)
