"""The tuning numbers of the brancher for spins."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SpinPolicy:
    """A round adds cliques and improves the weights. A row's field is the norm of its costs."""

    most_variables: int = 500
    """With more, dense matrices are too slow, and the factor's rank is too low."""
    largest_coefficient: float = 1e150
    """Its square must not overflow."""
    longest_clique: int = 9
    """In literals."""
    tries: tuple[int, int, int, int] = (2, 5, 5, 1)
    """For each row, of the four kinds that `violated_cliques` makes."""
    new_cliques: int = 4
    """The most for each row in a round."""
    least_violation: float = 0.02
    """Of a new clique."""
    ease_power: float = 0.75
    """New cliques rank by violation, over this power of the sum of their rows' inverse fields."""
    penalty: float = 0.3
    """A clique's penalty is this over that sum."""
    least_field: float = 1e-3
    """A row's field counts as at least this share of the mean."""
    load: float = 0.1
    """The share of its cliques' penalties that a row is expected to feel as curvature."""
    memory: int = 4
    """The moves that L-BFGS keeps."""
    round_steps: tuple[int, ...] = (12, 12)
    """The steps of L-BFGS before each update of the weights in a round."""
    first_steps: tuple[int, ...] = (80,)
    """The same for the root's first round, which has no cliques."""
    cooling: tuple[float, ...] = (0.4, 0.18, 0.08, 0.035, 0.015, 0.007, 0.003)
    """The shares of the penalties in the stages before a proof."""
    cooling_steps: int = 20
    """In each of those stages."""
    noise: float = 0.02
    """Added to each entry of a child's factor."""
    least_rounds: int = 3
    """Before a node may be split."""
    most_rounds: int = 60
    """After these it is."""
    patience: float = 4.0
    """It is split if this many rounds like its last two would not prune it."""
    root_patience: float = 40.0
    """The same for the root, whose cliques every node inherits."""
    proof_levels: float = 2.5
    """A node keeps its parent's bound if this many gains like that since its parent would prune it.
    Its subtree is then small, and a proof of its own would not be needed for long."""
    hyperplanes: int = 8
    """The roundings at a node that stays open."""
    turn_seconds: float = 0.2
    """After so much work on a node, it goes back to the tree."""
    seconds_per_visit: float = 1.35e-9
    """For one row of the factor in an evaluation of the Lagrangian."""
    seconds_per_entry: float = 8e-9
    """For each try of the separation, and each row."""
    seconds_per_literal: float = 1e-7
    """For listing the cliques anew, or for adding them up in a proof."""
    seconds_per_cell: float = 1e-7
    """For each entry of a matrix in a proof or a rounding."""
    seconds_per_call: float = 2e-4
    """What Python adds to each of those."""


POLICY = SpinPolicy()
