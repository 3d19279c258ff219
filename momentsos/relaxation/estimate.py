"""`estimate`: what the first relaxation of a quadratic problem costs, from its sizes alone."""

import math
from dataclasses import dataclass

from momentsos.runtime.budget import Budget
from momentsos.sdp import REFERENCE, Dimensions, Needs, SolverSpec, assuming
from momentsos.validation import require_whole

_MOST = 10**15
_SECONDS_PER_STAGE = 0.03
_SECONDS_PER_CELL = 1e-7
"""For building the program and proving the bound, for each cell of the moment matrix."""


@dataclass(frozen=True)
class Estimate:
    """A rough cost on two cores. It depends on neither the machine nor its load."""

    seconds: float
    memory: int
    """In bytes."""
    solver: str


@assuming(REFERENCE)
def estimate(
    variables: int,
    constraints: int = 0,
    *,
    separable: int = 0,
    terms: int = 0,
    stages: int = 0,
    spins: bool = False,
) -> Estimate:
    """The cost of the dense relaxation of order 1, to plan by before a problem is even stated.

    Each of the `constraints` is a product of two affine forms, and the forms have `terms`
    coefficients in all. `separable` variables, such as a network's inputs, are multiplied by no
    other such variable, and each has one more constraint that bounds it. `stages` counts the layers
    if each constraint holds one new variable between two forms in earlier ones, as the slopes of
    a feed-forward network do. With `spins`, all variables are -1 or 1.
    """
    counts = {"variables": variables, "constraints": constraints, "terms": terms, "stages": stages}
    for name, count in counts.items():
        require_whole(name, count, 0, _MOST)
    require_whole("separable", separable, 0, variables)
    size = int(variables) + 1
    bounds = int(variables if spins else separable)
    sizes = Dimensions(
        blocks={size: 1},
        constraints=1 + int(constraints) + bounds,
        entries=size + int(terms) + int(constraints),
        factors=2 * int(constraints),
        fixed_diagonal=spins,
        tail=None if spins else size - int(separable),
        vectors=bounds + 2 * int(constraints),
        levels=int(stages) + 1 if stages else 0,
    )
    spec = SolverSpec(needs=Needs(definite_slack=True))
    solver = spec.choose(sizes, Budget(memory_limit=math.inf))
    overhead = _SECONDS_PER_STAGE * (1 + stages) + _SECONDS_PER_CELL * size**2
    return Estimate(solver.seconds(sizes) + overhead, solver.memory(sizes), solver.name)
