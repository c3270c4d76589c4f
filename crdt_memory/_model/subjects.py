"""What an op is about."""

from .op import Op


def subjects_of(op: Op) -> list[str]:
    """Its subject, a relation's object, and the subjects that a note names."""
    related = [op.value] if op.relation and type(op.value) is str else []
    return [name for name in (op.subject, *related, *op.about) if name]
