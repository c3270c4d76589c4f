"""Test your own agents' use of memory under partitions, crashes and lost messages, from a seed."""

from ._fuzz import fuzz
from ._simulation import Simulation

__all__ = ["Simulation", "fuzz"]
