"""The tuning numbers of the l2 bounds. They count work, and read no clock."""

from dataclasses import dataclass


@dataclass(frozen=True)
class L2Policy:
    """When `auto` tries each bound, and how long a search goes on."""

    least_products_for_norms: float = 1e6
    """With fewer weights times neurons, linear bounds take no longer than the norms."""
    first_effort: float = 0.2
    """Of the attack between the norms and the linear bounds."""
    cheap_proof_seconds: float = 0.1
    """An SDP whose proof is estimated to take longer comes after the bound by layers."""
    unstable_share: float = 0.9
    """New neuron bounds are worth a new search if they leave under this share unstable."""
    rounds: tuple[tuple[int, float], ...] = ((20, 3e-2), (20, 1e-2), (40, 3e-3), (80, 1e-3))
    """Of the power method: the steps before each look at the bound, and their noise."""
    steps_per_look: int = 10
    most_looks: int = 12
    """Of the splitting, with the weights fixed."""
    scale_rate: float = 0.2
    """In one step, an output's scale changes by e to this power at most."""
    patience: float = 3.0
    """Work ends where this many times the last gain would not close the gap of a decision."""
    least_gain: float = 1e-4
    """Work on a value ends at a gain below this share of how far the bound is from the centre's."""
    rooms: tuple[float, ...] = (2e-3, 2e-2, 0.2)
    """How far below 1 the estimate of the squared norm is put, until its proof succeeds."""
    most_cells: float = 1e6
    """Outputs times neurons in one batch."""
    arrays: int = 40
    """About how many arrays of a batch's size exist at once."""


POLICY = L2Policy()
