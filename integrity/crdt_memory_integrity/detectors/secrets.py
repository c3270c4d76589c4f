"""Keys and tokens in a text, by their shapes. Nothing is sent anywhere to check one.

The patterns are those of detect-secrets, with a few that it lacks. They are slow to import, and
some take quadratic time. So they see only the surroundings of a long word that could be a key, and
most texts have none.
"""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from importlib import import_module
from typing import Any

from .model import Detector, Record, everything

# Its other plug-ins guess by entropy or by a variable's name, and so flag hashes and ordinary code.
_PLUG_INS = {
    "aws": "AWSKeyDetector",
    "basic_auth": "BasicAuthDetector",
    "discord": "DiscordBotTokenDetector",
    "github_token": "GitHubTokenDetector",
    "jwt": "JwtTokenDetector",
    "mailchimp": "MailchimpDetector",
    "sendgrid": "SendGridDetector",
    "slack": "SlackDetector",
    "square_oauth": "SquareOAuthDetector",
    "stripe": "StripeDetector",
}
_OTHERS = (
    r"\bsk-(?:(?:ant|proj|svcacct|admin|or)-[\w-]{20}|[A-Za-z0-9]{32})",  # Model providers'.
    r"\b(?:hf|npm|gsk)_[A-Za-z0-9]{30}",
    r"\b(?:github_pat_|glpat-|pypi-AgE)[\w-]{20}",
    r"\bAIza[\w-]{35}",
    r"\bxapp-\d-[A-Z0-9]{9,13}-\d{10,14}-[0-9a-f]{32}",  # Slack's app-level tokens.
    r"\bSecretAccessKey\W{1,6}([A-Za-z0-9/+]{40})\b",  # As AWS's own tools print it.
    # The library's needs a user, as Redis has none, and stops at a sign. `$NAME` is a placeholder.
    r"://[\w.%+-]{0,64}:(?![$*])([\w.~%+=!$&*^-]{3,256})@",
    r"\bcmt_[\w-]{43}|\bcrdtm\d{1,3}x[a-z2-7]{40}",  # Our own tokens and invites.
    r"\b[Bb]earer ((?=[\w.~+/-]*\d)[\w.~+/-]{19,}[\w~])",
)
# The library's pattern ends inside the key. This takes all of it, or what there is of a cut one.
_PRIVATE_KEY = re.compile(
    r"-----BEGIN[A-Z0-9 ]{1,24}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:[^-]|-(?!----)){20,16000}+-----END[A-Z0-9 ]{1,40}-----"
    r"|(?:(?:\s|\\n)*+[A-Za-z0-9+/=]{16,})++)"
)
_CANDIDATE = re.compile(r"[\w+/=.~-]{20,}|://[^\s/@]{3,512}@", re.ASCII)
_NO_KEY = re.compile(r"[a-z_/.-]+|[0-9a-f.-]+")  # A name or a path; a hash or a UUID.
_REST = re.compile(r"(?:[\w+=-]|[./](?=[\w-]))*", re.ASCII)
_CONTEXT_CHARACTERS = 64
_CANDIDATE_CHARACTERS_MAX = 1024


def secrets_in(text: str, label: str = "") -> list[tuple[int, int]]:
    """Where each starts and ends, in order. `label` is what the text is filed under."""
    if label:
        label = f"{label[-_CONTEXT_CHARACTERS:]} "
    merged: list[tuple[int, int]] = []
    for start, end in sorted(_spans(label + text)):
        start, end = max(start - len(label), 0), end - len(label)
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        elif end > 0:
            merged.append((start, end))
    return merged


def holds_secret(value: Any, label: str = "") -> bool:
    """Whether any text in a JSON value does, keys included."""
    if isinstance(value, Mapping):
        return any(holds_secret(key) or holds_secret(item, key) for key, item in value.items())
    if isinstance(value, list | tuple):
        return any(holds_secret(item, label) for item in value)
    return isinstance(value, str) and bool(secrets_in(value, label))


def _spans(text: str) -> Iterator[tuple[int, int]]:
    if "PRIVATE KEY" in text:
        yield from (found.span() for found in _PRIVATE_KEY.finditer(text))
    for word in _CANDIDATE.finditer(text):
        if _NO_KEY.fullmatch(word[0]):
            continue
        low = max(word.start() - _CONTEXT_CHARACTERS, 0)
        high = min(word.end(), word.start() + _CANDIDATE_CHARACTERS_MAX)
        for pattern in _patterns():
            for found in pattern.finditer(text, low, high):
                # A group after some context is the secret. One at the start is only its prefix.
                group = found.lastindex or 0
                start, end = found.span(group if found.start(group) > found.start() else 0)
                rest = _REST.match(text, end)  # Some match only a key's least length.
                if rest and end > word.start():
                    yield start, rest.end()


@cache
def _patterns() -> list[re.Pattern[str]]:
    plug_ins = (
        getattr(import_module(f"detect_secrets.plugins.{module}"), name)
        for module, name in _PLUG_INS.items()
    )
    theirs = [pattern for plug_in in plug_ins for pattern in plug_in.denylist]
    return [*theirs, *(re.compile(pattern, re.ASCII) for pattern in _OTHERS)]


def _signals(record: Record) -> Iterator[tuple[str, Any]]:
    if holds_secret([record.text, record.response, record.details]):
        yield record.id.hex(), None


SECRET = Detector(
    kind="secret",
    reason="The write holds a key or a token. Revoke it with its issuer, then erase the write.",
    signals=_signals,
    judge=everything,
)
