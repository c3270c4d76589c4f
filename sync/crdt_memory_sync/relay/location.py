"""Where a relay is and how to get in, from its URL and the environment.

No error here quotes the URL, since any part of a mistyped one may be a password.
"""

import re
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from ..addresses import WILDCARDS, is_address, split_address

_DEFAULT_PORT = 4222
_FILES = ("creds", "ca", "cert", "key")
_OPTIONS = (*_FILES, "replicas", "max_age")
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_SERVER = re.compile(r"(?:(nats|tls)://)?(?:([^@/]*)@)?([^@/]+)/?")
_CREDS = re.compile(
    rb"BEGIN NATS USER JWT-+\n\S+\n.*BEGIN USER NKEY SEED-+\nSU[A-Z2-7]{56}\n", re.DOTALL
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Location:
    servers: tuple[str, ...]  # Each is host:port.
    login: Mapping[str, str] = field(repr=False)  # Under the names that nats-py gives them.
    tls: ssl.SSLContext | None = field(repr=False)
    replicas: int | None
    max_age_seconds: int

    @property
    def label(self) -> str:
        """A name that is safe to show."""
        return f"{'tls' if self.tls else 'nats'}://{','.join(self.servers)}"

    def without_secrets(self, text: str) -> str:
        """Whole words only: blanking a short password inside others would spell it out."""
        for name in ("password", "token"):
            if secret := self.login.get(name):
                text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", text)
        return text


def locate(url: str, environment: Mapping[str, str]) -> Location:
    """Raises `ValueError`, with the cause in words."""
    listed, _, query = url.strip().partition("?")
    found = [_SERVER.fullmatch(one.strip()) for one in listed.split(",")]
    parts = [one.groups() for one in found if one]
    if len(parts) < len(found) or not parts[0][0]:
        raise ValueError("it must be nats://HOST:PORT or tls://HOST:PORT")
    options = _options(query, environment)
    secure = any(scheme == "tls" for scheme, _, _ in parts) or bool(options.keys() & _FILES[1:])
    return Location(
        servers=tuple(dict.fromkeys(_address(address) for _, _, address in parts)),
        login=_login({user for _, user, _ in parts if user}, options, environment),
        tls=_tls(options) if secure else None,
        replicas=_replicas(options["replicas"]) if "replicas" in options else None,
        max_age_seconds=_seconds(options.get("max_age", "7d")),
    )


def _address(text: str) -> str:
    for address in (text, f"{text}:{_DEFAULT_PORT}"):
        if is_address(address) and split_address(address)[0] not in WILDCARDS:
            return address
    raise ValueError("a server's host or port is not one that can be called")


def _options(query: str, environment: Mapping[str, str]) -> dict[str, str]:
    options = {name: path for name in _FILES if (path := environment.get(f"NATS_{name.upper()}"))}
    for pair in filter(None, query.split("&")):
        name, _, value = pair.partition("=")
        if name not in _OPTIONS or not value:
            raise ValueError(f"its options are {', '.join(_OPTIONS)}, each with a value")
        options[name] = unquote(value)
    return options


def _login(
    given: set[str], options: dict[str, str], environment: Mapping[str, str]
) -> dict[str, str]:
    if len(given) > 1:
        raise ValueError("its servers must all take the same credentials")
    if given:
        user, colon, password = map(unquote, given.pop().partition(":"))
        login = {"user": user, "password": password} if colon else {"token": user}
    else:
        names = ("user", "password", "token")
        login = {one: value for one in names if (value := environment.get(f"NATS_{one.upper()}"))}
    if "creds" in options:
        try:
            path = Path(options["creds"]).expanduser().resolve()
            content = path.read_bytes() if path.is_file() else b""
        except (OSError, RuntimeError, ValueError):
            content = b""
        if not _CREDS.search(content) and _CREDS.search(re.sub(rb"\s*[\r\n]", b"\n", content)):
            raise ValueError("the `creds` file needs Unix line ends, with no spaces before them")
        if not _CREDS.search(content):  # nats-py would read such a file for ever.
            raise ValueError("the `creds` file cannot be read, or lacks a user's JWT or seed")
        login["user_credentials"] = str(path)
    return login


def _tls(options: dict[str, str]) -> ssl.SSLContext:
    if "key" in options and "cert" not in options:
        raise ValueError("`key` needs `cert`")
    failed = "the `ca` file cannot be read as PEM certificates"
    try:
        paths = {name: Path(options[name]).expanduser() for name in options.keys() & _FILES}
        context = ssl.create_default_context(cafile=paths.get("ca"))
        failed = "`cert` and `key` cannot be read as a PEM certificate and its unencrypted key"
        if "cert" in paths:  # Without a password, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(paths["cert"], paths.get("key"), password="")
    except (OSError, RuntimeError, ValueError):
        raise ValueError(failed) from None
    return context


def _replicas(text: str) -> int:
    if not re.fullmatch(r"[1-5]", text):
        raise ValueError("`replicas` must be from 1 to 5")
    return int(text)


def _seconds(text: str) -> int:
    found = re.fullmatch(r"([1-9][0-9]{0,3})([smhd])", text)
    if found is None:
        raise ValueError("`max_age` must be up to four digits and a unit, like 90m, 12h or 30d")
    return int(found[1]) * _UNIT_SECONDS[found[2]]
