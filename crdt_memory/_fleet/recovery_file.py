"""The recovery file: the founder's key under a passphrase, as an OpenSSH private key.

That format derives its cipher's key with bcrypt at a cost that we choose. PKCS #8, as
`cryptography` writes it, has a fixed and cheap derivation.
"""

import os
import unicodedata
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from crdt_memory._errors import Denied, Invalid, NotFound, StorageError
from crdt_memory._store.directory import sync_directory
from crdt_memory_integrity.keys import SigningKey

BCRYPT_ROUNDS = 128  # Eight times ssh-keygen's default.
PASSPHRASE_CHARACTERS_MIN = 12
_FILE_BYTES_MAX = 16_384


def write(path: Path, key: SigningKey, passphrase: str) -> None:
    """Make a new file. When this returns it is on disk, and has been read back."""
    if len(passphrase.strip()) < PASSPHRASE_CHARACTERS_MIN:
        raise Invalid(
            f"The passphrase must have at least {PASSPHRASE_CHARACTERS_MIN} characters.\n"
            "hint: whoever copies the file can guess at leisure, so use five or six random words."
        )
    form = serialization.PrivateFormat.OpenSSH
    encryption = form.encryption_builder().kdf_rounds(BCRYPT_ROUNDS).build(_encoded(passphrase))
    content = key.private.private_bytes(serialization.Encoding.PEM, form, encryption)
    made = False
    try:
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            made = True
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        sync_directory(path.parent)
    except OSError as error:
        if made:
            path.unlink(missing_ok=True)
        raise StorageError(
            f"Cannot write the recovery file {path}: {error.strerror}.\n"
            "hint: name a new file, in a directory that exists and has room."
        ) from None
    if read(path, passphrase).public != key.public:
        raise StorageError(f"{path} does not hold what was written to it.\nhint: use another disk.")


def read(path: Path, passphrase: str) -> SigningKey:
    try:
        with open(path, "rb") as file:
            content = file.read(_FILE_BYTES_MAX)
    except OSError as error:
        raise NotFound(
            f"Cannot read the recovery file {path}: {error.strerror}.\nhint: check the path."
        ) from None
    if not _is_encrypted_key(content):
        raise Invalid(
            f"{path} is not a recovery file, or is damaged.\n"
            "hint: use another copy. If the command that wrote it was cut short, delete it and "
            "run that again."
        )
    try:
        private = serialization.load_ssh_private_key(content, _encoded(passphrase))
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise Denied(
            f"The passphrase does not open {path}. Nothing was changed.\n"
            "hint: try again. If it is right, the file is damaged: use another copy."
        ) from None
    if not isinstance(private, Ed25519PrivateKey):
        raise Invalid(f"{path} holds some other kind of key.\nhint: name the recovery file.")
    return SigningKey(private.private_bytes_raw())


def _is_encrypted_key(content: bytes) -> bool:
    try:
        serialization.load_ssh_private_key(content, None)
    except TypeError:  # It got as far as needing a password.
        return True
    except (ValueError, UnsupportedAlgorithm):
        pass
    return False


def _encoded(passphrase: str) -> bytes:
    """The same bytes, however a keyboard composes accents, and if Windows' `echo` adds a space."""
    return unicodedata.normalize("NFC", passphrase.strip()).encode(errors="surrogateescape")
