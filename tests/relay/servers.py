"""Real NATS servers on loopback, and an operator's view of their streams."""

import asyncio
import base64
import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack

import nats
import pytest

TIMEOUT_SECONDS = 90


def until(condition, what="the condition"):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


def program():
    found = shutil.which("nats-server", path=os.environ.get("PATH", "") + os.pathsep + "/usr/sbin")
    if found is None:
        why = "nats-server is not installed, so the relay is not tested against it"
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(why)
    return found


def free_ports(count):
    with ExitStack() as stack:
        bound = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [one.getsockname()[1] for one in bound]


class Server:
    def __init__(self, folder, name, port, config="", jetstream=True):
        self.name, self.address = name, f"127.0.0.1:{port}"
        self.url = f"nats://{self.address}"
        self.store, self._log = folder / f"{name}-store", folder / f"{name}.log"
        self._config = folder / f"{name}.conf"
        storage = f'jetstream {{ store_dir: "{self.store}" }}' if jetstream else ""
        self._config.write_text(
            f'server_name: {name}\nlisten: "{self.address}"\n{storage}\n{config}'
        )
        self._process = None

    def start(self):
        command = [program(), "-c", str(self._config)]
        with self._log.open("w") as log:
            self._process = subprocess.Popen(command, stdout=log, stderr=log)
        until(lambda: self.logged("Server is ready") or self._process.poll())
        assert self._process.poll() is None, self._log.read_text()
        return self

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()

    def logged(self, words):
        return words in self._log.read_text()

    @property
    def alive(self):
        return self._process.poll() is None


def start_cluster(make_server):
    """Three servers, from `make_server(config, port)`, once they have a leader."""
    ports = free_ports(6)
    routes = ", ".join(f'"nats://127.0.0.1:{port}"' for port in ports[3:])
    configs = [
        f'cluster {{ name: c, listen: "127.0.0.1:{p}", routes: [{routes}] }}' for p in ports[3:]
    ]
    servers = [make_server(config, port) for config, port in zip(configs, ports, strict=False)]
    for server in servers:
        server.start()
    # Only the winner is sure to log it.
    until(lambda: any(server.logged("metadata leader") for server in servers), "an election")
    return Cluster(servers)


class Cluster:
    """One server or several, with the commands that an operator would run on them."""

    def __init__(self, servers):
        self.servers = servers
        self.url = "nats://" + ",".join(server.address for server in servers)

    def api(self, *requests):
        async def call():
            url = next(server.url for server in self.servers if server.alive)
            async with await nats.connect(url, allow_reconnect=False, connect_timeout=30) as client:
                replies = [
                    await client.request(f"$JS.API.{subject}", json.dumps(body).encode(), 5)
                    for subject, body in requests
                ]
            return [json.loads(reply.data) for reply in replies]

        def attempt():
            try:
                replies = asyncio.run(call())
            except nats.errors.Error:
                return None
            electing = any(reply.get("error", {}).get("code") == 503 for reply in replies)
            return None if electing else replies

        return until(attempt, "JetStream to answer")

    def info(self):
        """Of the only stream."""
        [name] = until(lambda: self.api(("STREAM.NAMES", {}))[0]["streams"], "a stream")
        return self.api((f"STREAM.INFO.{name}", {}))[0]

    def command(self, verb, **body):
        [reply] = self.api((f"STREAM.{verb}.{self.info()['config']['name']}", body))
        assert "error" not in reply, reply

    def leader(self):
        name = until(lambda: self.info().get("cluster", {}).get("leader"), "a leader")
        return next(server for server in self.servers if server.name == name)

    def frames(self):
        info = self.info()
        numbers = range(info["state"]["first_seq"], info["state"]["last_seq"] + 1)
        subject = f"STREAM.MSG.GET.{info['config']['name']}"
        replies = self.api(*[(subject, {"seq": number}) for number in numbers])
        return [base64.b64decode(reply["message"]["data"]) for reply in replies]
