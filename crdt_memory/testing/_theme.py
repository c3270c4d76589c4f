"""What one feature adds to the built-in workload."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ._agreement import Ask
from ._fold_model import FoldModel
from ._simulation import Simulation
from ._step_context import Move


@dataclass(frozen=True, slots=True)
class Theme:
    """To fuzz a new kind of op, define one in a module of its own, and list it in `_themes`."""

    moves: Sequence[Move]
    """Any agent makes these. One that is listed twice is made twice as often."""
    admins_moves: Sequence[Move] = ()
    """The founder or the first admin makes these."""
    first: Move | None = None
    """The founder makes this before all others."""
    ask: Ask | None = None
    """More questions, to which all members must give equal answers once the network has healed."""
    check: Callable[[Simulation, FoldModel], None] | None = None
    """Runs last, with the model of the founder's entries. A reference model is compared here."""
    level: int = 1
    """The level at which the fleet must start, for the moves not to be refused."""
