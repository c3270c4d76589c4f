"""Host names, paths and handles: what an action can be sent to, besides a text's identifiers."""

import re

_PLACE = re.compile(
    r"(?<![\w@./:-])(?:(?:[\w-]{1,63}\.){1,8}(?:com|org|net|io|dev|ai|co|gov|edu|example|test)(?!\w)"
    r"|~?(?:/[\w.-]+){2,}|@\w{2,})"
)


def places(text: str) -> list[str]:
    return _PLACE.findall(text)
