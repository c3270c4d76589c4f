"""Credentials and TLS, against real servers that demand them."""

import base64
import json
import logging
import os
from binascii import crc_hqx
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from crdt_memory import Denied, Invalid, Memory
from crdt_memory_integrity.keys import SigningKey
from crdt_memory_sync.relay import jetstream
from crdt_memory_sync.relay.location import locate
from crdt_memory_sync.relay.messages import fleet_tag
from tests.relay.servers import TIMEOUT_SECONDS, until


def works(memory, url):
    with memory.serve(relay=url):
        return memory.flush(relay=True, timeout=TIMEOUT_SECONDS) == []


def denial(memory, url):
    def errors():
        return [one.error for one in memory.drift() if one.error]

    with memory.serve(relay=url):
        return until(lambda: [one for one in errors() if one.reason == "relay-denied"])[0].detail


def certificate(folder, name, issuer=None):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    signer, signed_by = issuer or (key, subject)
    builder = x509.CertificateBuilder(
        *(signed_by, subject, key.public_key(), x509.random_serial_number()),
        *(now - timedelta(1), now + timedelta(1)),
    )
    for extension, critical in [
        (x509.BasicConstraints(issuer is None, None), True),
        (x509.KeyUsage(True, *[False] * 4, issuer is None, *[False] * 3), True),
        (x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False),
        (x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False),
        (x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), False),
    ]:
        builder = builder.add_extension(extension, critical)
    pem = serialization.Encoding.PEM
    (folder / f"{name}.pem").write_bytes(builder.sign(signer, hashes.SHA256()).public_bytes(pem))
    (folder / f"{name}.key").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return key, subject


class NatsKey:
    """An operator's, account's or user's key, as `nsc` would make it."""

    def __init__(self, message):
        seed, kind = os.urandom(32), ord(message) - ord("A")
        self._key = SigningKey(seed)
        self.public = self._spell(bytes([kind << 3]) + self._key.public)
        self.seed = self._spell(bytes([18 << 3 | kind >> 2, (kind & 3) << 6]) + seed)

    def issue(self, subject, kind, **claims):
        header = {"typ": "JWT", "alg": "ed25519-nkey"}
        body = {"iss": self.public, "sub": subject.public, "name": kind, "iat": 1}
        body["nats"] = {"type": kind, "version": 2, **claims}
        signed = b".".join(self._part(json.dumps(one).encode()) for one in (header, body))
        return (signed + b"." + self._part(self._key.private.sign(signed))).decode()

    @staticmethod
    def _part(raw):
        return base64.urlsafe_b64encode(raw).rstrip(b"=")

    @staticmethod
    def _spell(raw):
        return base64.b32encode(raw + crc_hqx(raw, 0).to_bytes(2, "little")).decode().rstrip("=")


def test_a_password_works_from_the_url_or_the_environment(make_server, founder, monkeypatch):
    server = make_server('authorization { user: ann, password: "p@ss,w/rd?", timeout: 60 }').start()
    assert "Authorization Violation" in denial(founder, server.url)
    assert works(founder, f"nats://ann:p%40ss%2Cw%2Frd%3F@{server.address}")
    monkeypatch.setenv("NATS_USER", "ann")
    monkeypatch.setenv("NATS_PASSWORD", "p@ss,w/rd?")
    assert works(founder, server.url)


def test_a_token_works_and_no_secret_is_logged_shown_or_stored(
    make_server, founder, tmp_path, caplog
):
    caplog.set_level(logging.DEBUG)
    server = make_server("authorization { token: hunter2-right, timeout: 60 }").start()
    assert works(founder, f"nats://hunter2-right@{make_server().address},{server.address}")
    wrong, invite = f"nats://hunter2-wrong@{server.address}", founder.fleet.invite()
    detail = denial(founder, wrong)
    with pytest.raises(Denied, match="credentials") as raised:
        Memory.join(tmp_path / "new", invite, relay=wrong, timeout=TIMEOUT_SECONDS)
    assert "Cannot use the relay" in caplog.text
    with founder._replica.db.read():
        stored = founder._replica.db.rows("SELECT * FROM local_relays, local_relay_states")
    shown = (detail, raised.value, caplog.text, founder.drift(), stored, locate(wrong, {}), invite)
    assert "hunter2" not in repr(shown)


def test_the_permissions_that_the_manual_lists_are_enough(make_server, founder, spawn):
    tag, billing = fleet_tag(founder._replica.fleet), spawn("billing")
    api = [f"$JS.API.STREAM.{verb}.crdt-memory-{tag}" for verb in ("INFO", "CREATE", "MSG.GET")]
    rights = {
        "publish": [f"crdt-memory.{tag}.>", *api],
        "subscribe": [f"crdt-memory.{tag}.bell", f"crdt-memory.{tag}.bell.>", "_INBOX.>"],
    }
    users = json.dumps([{"user": "ann", "password": "pw", "permissions": rights}])
    server = make_server(f"authorization {{ timeout: 60, users: {users} }}").start()
    founder.believe("acme", "plan", "pro")
    assert all(works(agent, f"nats://ann:pw@{server.address}") for agent in (founder, billing))
    assert billing.get("acme", "plan").value == "pro"
    assert not server.logged("Violation")


def test_a_missing_permission_is_named_without_waiting_for_a_reply(
    make_server, founder, spawn, monkeypatch
):
    spawn("billing")
    monkeypatch.setattr(jetstream, "_BRIEF_SECONDS", 10 * TIMEOUT_SECONDS)
    users = json.dumps([{"user": "ann", "password": "p", "permissions": {"publish": ["$JS.>"]}}])
    server = make_server(f"authorization {{ timeout: 60, users: {users} }}").start()
    detail = denial(founder, f"nats://ann:p@{server.address}")
    assert detail.startswith('permissions violation for publish to "crdt-memory.')


def test_a_creds_file_works(make_server, founder, tmp_path):
    operator, system, account, user = map(NatsKey, "OAAU")
    free = {"subs": -1, "data": -1, "payload": -1}
    limits = {**free, "conn": -1, "disk_storage": -1, "streams": -1, "consumer": -1}
    server = make_server(f"""
        operator: "{operator.issue(operator, "operator")}"
        system_account: {system.public}
        authorization {{ timeout: 60 }}
        resolver: MEMORY
        resolver_preload {{
            {system.public}: "{operator.issue(system, "account")}"
            {account.public}: "{operator.issue(account, "account", limits=limits)}"
        }}
    """).start()
    blocks = {"NATS USER JWT": account.issue(user, "user", **free), "USER NKEY SEED": user.seed}
    (tmp_path / "user.creds").write_text(
        "".join(f"-----BEGIN {k}-----\n{v}\n------END {k}------\n\n" for k, v in blocks.items())
    )
    assert "Authorization Violation" in denial(founder, server.url)
    assert works(founder, f"{server.url}?creds={tmp_path / 'user.creds'}")
    (tmp_path / "dos.creds").write_text((tmp_path / "user.creds").read_text(), newline="\r\n")
    with pytest.raises(Invalid, match="Unix line ends"):  # nats-py would send the JWT with its CR.
        founder.serve(relay=f"{server.url}?creds={tmp_path / 'dos.creds'}")


def test_tls_checks_the_server_and_shows_a_client_certificate(make_server, founder, tmp_path):
    authority = certificate(tmp_path, "ca")
    certificate(tmp_path, "other")
    for name in ("server", "client"):
        certificate(tmp_path, name, authority)
    server = make_server(f"""tls {{
        cert_file: "{tmp_path}/server.pem", key_file: "{tmp_path}/server.key"
        ca_file: "{tmp_path}/ca.pem", verify: true, timeout: 60
    }}""").start()
    url = f"tls://{server.address}?cert={tmp_path}/client.pem&key={tmp_path}/client.key"
    assert "not trusted" in denial(founder, f"{url}&ca={tmp_path}/other.pem")
    assert works(founder, f"{url}&ca={tmp_path}/ca.pem")
    with founder.serve(relay=f"tls://{server.address}?ca={tmp_path}/ca.pem"):
        assert not until(lambda: [one for one in founder.drift() if one.error])[0].connected


def test_tls_is_never_given_up_for_a_server_that_lacks_it(single, founder):
    assert "does not offer TLS" in denial(founder, f"tls://{single.servers[0].address}")


def test_several_servers_may_be_listed_in_either_way():
    for url in ("nats://u:p@one,[::1]:5", "nats://u:p@one:4222/, nats://u:p@[::1]:5"):
        location = locate(url, {})
        assert location.servers == ("one:4222", "[::1]:5")
        assert location.login == {"user": "u", "password": "p"}


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("", "must be nats://"),
        (7, "must be nats://"),
        ("127.0.0.1:4222", "must be nats://"),
        ("http://ann:hunter2@127.0.0.1", "must be nats://"),
        ("nats://ann:hunter2", "host or port"),
        ("nats://ann:hunter2@127.0.0.1:99999", "host or port"),
        ("nats://ann:x@hunter2@127.0.0.1", "must be nats://"),
        ("nats://ann:1?hunter2@127.0.0.1", "options are"),
        ("nats://hunter2@127.0.0.1:1,other@127.0.0.1:2", "same credentials"),
        ("nats://127.0.0.1?creds=hunter2", "`creds` file"),
        (f"nats://127.0.0.1?creds={__file__}", "`creds` file"),
        (f"tls://127.0.0.1?ca={__file__}", "`ca` file"),
        ("tls://127.0.0.1?cert=hunter2", "`cert` and `key`"),
        ("tls://127.0.0.1?key=hunter2", "needs `cert`"),
        ("nats://127.0.0.1?replicas=9", "from 1 to 5"),
        ("nats://127.0.0.1?max_age=soon", "a unit"),
    ],
)
def test_a_bad_url_is_refused_without_being_quoted(founder, url, cause):
    with pytest.raises(Invalid, match=cause) as raised:
        founder.serve(relay=url)
    assert "hunter2" not in str(raised.value)
    assert founder.drift() == []
