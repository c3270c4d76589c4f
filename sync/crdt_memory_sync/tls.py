"""TLS 1.3 in which each end proves an agent's key, with no certificate authority.

The server's certificate is self-signed and carries its key, which TLS itself proves. The caller
then signs both keys and a nonce from each side. A relay in the middle would have to show its own
key as the server's, so that signature is of no use to it. Membership is the protocol's business.

Each side's opening names the latest protocol that it speaks, and both use the earlier of the two.
The signature covers both. So the layout of the openings, and of `Bye`, can never change.
"""

import os
import ssl
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from crdt_memory_integrity import keys
from crdt_memory_integrity.refusal import Reason, Refused

_MAGIC = b"crdt-memory sync"
_VERSION = 1
_NONCE_BYTES = 32
_LABEL = b"crdt-memory/caller"
CHALLENGE_BYTES = len(_MAGIC) + 1 + _NONCE_BYTES
RESPONSE_BYTES = len(_MAGIC) + 1 + _NONCE_BYTES + keys.KEY_BYTES + keys.SIGNATURE_BYTES


def server_context(key: keys.SigningKey) -> ssl.SSLContext:
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "crdt-memory")])
    dates = datetime(2000, 1, 1, tzinfo=UTC), datetime(9999, 1, 1, tzinfo=UTC)
    builder = x509.CertificateBuilder(name, name, key.private.public_key(), 1, *dates)
    pem, password = serialization.Encoding.PEM, os.urandom(32).hex().encode()
    sealed = key.private.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.BestAvailableEncryption(password)
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.num_tickets = 0
    with tempfile.TemporaryDirectory() as folder:  # `ssl` loads keys from files only.
        path = Path(folder, "identity.pem")
        path.write_bytes(sealed + builder.sign(key.private, None).public_bytes(pem))
        context.load_cert_chain(path, password=password)
    return context


def caller_context() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE  # The key is what counts, and `server_key` gives it.
    return context


def server_key(certificate: bytes | None) -> bytes:
    try:
        public = x509.load_der_x509_certificate(certificate or b"").public_key()
    except (ValueError, UnsupportedAlgorithm, x509.InvalidVersion):
        public = None
    if not isinstance(public, Ed25519PublicKey) or keys.is_weak(public.public_bytes_raw()):
        raise Refused(Reason.MALFORMED, "the server is not a crdt-memory agent")
    return public.public_bytes_raw()


def challenge() -> bytes:
    return _MAGIC + bytes([_VERSION]) + os.urandom(_NONCE_BYTES)


def respond(key: keys.SigningKey, server: bytes, theirs: bytes) -> bytes:
    _check_opening(theirs)
    mine = challenge() + key.public
    return mine + key.sign(_LABEL, server + theirs + mine)


def caller_key(server: bytes, mine: bytes, response: bytes) -> bytes:
    """The key that answered this challenge, or `Refused`."""
    _check_opening(response)
    theirs, signature = response[: -keys.SIGNATURE_BYTES], response[-keys.SIGNATURE_BYTES :]
    key = theirs[-keys.KEY_BYTES :]
    if not keys.verify(key, _LABEL, server + mine + theirs, signature):
        raise Refused(Reason.BAD_SIGNATURE, "the caller did not prove its key")
    return key


def _check_opening(opening: bytes) -> None:
    if not opening.startswith(_MAGIC) or opening[len(_MAGIC)] < _VERSION:
        raise Refused(Reason.MALFORMED, "the other side is not a crdt-memory agent")
