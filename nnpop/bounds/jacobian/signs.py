"""The signs that the entries of a Jacobian can have, from those of the weights and the slopes.

Rounding outward turns a least derivative of exactly 0 into a negative bound. Signs are exact, so
they show that a network with no negative weights is monotone.
"""

from collections.abc import Sequence

import numpy as np

from momentsos.arrays import Bools
from nnpop.model.costs import afford
from nnpop.model.intervals import Interval
from nnpop.model.network import Network

_MOST_WEIGHTS = 5_000_000
"""In a network whose weights are gone through one by one."""


def possible_signs(network: Network, slopes: Sequence[Interval]) -> Bools:
    """Which entries may be positive, and on the second page which may be negative."""
    outputs = network.sizes[-1]
    if sum(stage.entries for stage in network.stages) > _MOST_WEIGHTS:
        return np.ones((2, outputs, network.sizes[0]), dtype=bool)
    afford("the signs of the Jacobian", cells=4.0 * outputs * sum(network.sizes))
    # Each signal has counts of the paths from it to an output, for both signs.
    paths = [np.zeros((2, size, outputs)) for size in network.sizes]
    paths[-1][0] = np.eye(outputs)
    for number, stage in reversed(list(enumerate(network.stages))):
        later = paths[number + 1] > 0
        if number < len(slopes):
            lowest, highest = (end[:, None] for end in slopes[number])
            later = (later & (highest > 0)) | (later[::-1] & (lowest < 0))
        for signal, term in stage.terms.items():
            mid, radius = term.weight.mid, term.weight.radius
            keeping, turning = (1.0 * (radius + sign * mid > 0).T for sign in (1, -1))
            for page in range(2):
                paths[signal][page] += keeping @ later[page] + turning @ later[1 - page]
    return np.asarray(paths[0].transpose(0, 2, 1) > 0)
