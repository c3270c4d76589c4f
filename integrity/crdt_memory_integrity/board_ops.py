"""The ops that carry an edit to a board."""

from .shapes import Schema

BOARD_SCHEMAS: dict[str, Schema] = {}
