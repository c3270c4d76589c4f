"""The API and its event stream behind nginx, over TLS, configured as the manual says."""

import os
import re
import shutil
import socket
import ssl
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from crdt_memory._web.tokens import Tokens
from tests.web.helper import events, eventually, ok, refused

MANUAL = Path(__file__).parents[2] / "docs" / "http.md"
NAME = "memory.example"  # The `server` fixture answers to it.
ANA = {"tenant": "acme", "user": "ana"}
CONFIGURATION = """
daemon off; master_process off; pid nginx.pid; events {}
http {
    access_log off;
    client_body_temp_path .; proxy_temp_path .;
    fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server { listen 127.0.0.1:%d ssl; ssl_certificate tls.pem; ssl_certificate_key tls.pem; %s }
}
"""


def write_certificate(path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string(f"CN={NAME}")
    period = (now - timedelta(hours=1), now + timedelta(hours=1))
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, *period)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(NAME)]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    path.write_bytes(certificate.public_bytes(pem) + private)


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def proxied(server, founder, tmp_path):
    """A backend's client, which calls the proxy by name and checks its certificate."""
    nginx = shutil.which("nginx", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if nginx is None:
        pytest.skip("nginx is not installed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    location = re.search(r"```nginx\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    location = location.replace("http://127.0.0.1:8400", server.url)
    (tmp_path / "nginx.conf").write_text(CONFIGURATION % (port, location))
    write_certificate(tmp_path / "tls.pem")

    def by_name(request):
        request.extensions = {**request.extensions, "sni_hostname": NAME}

    secret, _ = Tokens(founder).create("backend", role="backend")
    with subprocess.Popen([nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]) as proxy:
        try:
            eventually(lambda: listening(port))
            with httpx.Client(
                base_url=f"https://127.0.0.1:{port}",
                headers={"Host": f"{NAME}:{port}", "Authorization": f"Bearer {secret}"},
                verify=ssl.create_default_context(cafile=tmp_path / "tls.pem"),
                event_hooks={"request": [by_name]},
                trust_env=False,
                timeout=30,
            ) as api:
                yield api
        finally:
            proxy.terminate()


def test_the_api_and_its_stream_work_through_a_tls_proxy(proxied, founder):
    def remember(text, **headers):
        return proxied.post("/v1/notes", params=ANA, json={"text": text}, headers=headers)

    with proxied.stream("GET", "/v1/changes", params=ANA) as response:
        assert response.headers["server"].startswith("nginx")
        stream = events(response)
        assert next(stream)[0] == "ready"
        first = ok(remember("first", Origin=f"https://{proxied.headers['Host']}"), 201)
        _, cursor, change = next(stream)  # Each event comes by itself: nothing is buffered.
        assert change["id"] == first["id"]

    refused(remember("forged", Origin="https://elsewhere.example"), 403)
    second = ok(remember("long " * 40_000), 201)
    resuming = {"Last-Event-ID": cursor}
    with proxied.stream("GET", "/v1/changes", params=ANA, headers=resuming) as response:
        stream = events(response)
        assert [next(stream)[0], next(stream)[2]["id"]] == ["ready", second["id"]]
        ok(proxied.post("/v1/erasures", params=ANA, json={"claims": [first["id"]]}))
        assert next(stream)[2]["kind"] == "erased"
        Tokens(founder).revoke("backend")
        assert [name for name, _, _ in stream] == ["revoked"]
