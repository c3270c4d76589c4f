"""How origins are spelt: `kind:name`, of which a few kinds have a meaning of their own."""

_AGENT = "agent:"
_USER = "user:"
_MODEL = "agent-model:"  # Not `model:`, which programs use for an origin that is unverified.
_CITED = ("web:", "doc:", "email:")


def of_agent(name: str) -> str:
    """How an agent's own word reads. In an op it is written by leaving the origin out."""
    return _AGENT + name


def of_model(agent: str) -> str:
    """The word of the language model that writes through an agent."""
    return _MODEL + agent


def is_model(origin: str | None) -> bool:
    return origin is not None and origin.startswith(_MODEL)


def is_citation(origin: str) -> bool:
    """Whether it names outside content, which is all that a model may cite."""
    return origin.startswith(_CITED)


def of_user(user: str) -> str:
    return _USER + user


def of_tenant(tenant: str) -> str:
    return f"tenant:{tenant}"


def agent_in(origin: str) -> str | None:
    return origin.removeprefix(_AGENT) if origin.startswith(_AGENT) else None


def user_in(origin: str) -> str | None:
    return origin.removeprefix(_USER) if origin.startswith(_USER) else None


def is_users_own(origin: str | None, user: str | None) -> bool:
    """Whether an op that was written for this user is also that user's own word."""
    return user is not None and origin == _USER + user


def patterns(origin: str) -> tuple[str, str]:
    """The names by which a grant or a trust level can cover an origin, the closest first."""
    return origin, origin.partition(":")[0] + ":*"
