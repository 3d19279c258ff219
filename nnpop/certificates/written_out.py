"""A network as a chain of matrices, which is how files before version 4 know it.

Their certificates prove claims about these very neurons, and their journals hold a fingerprint of
these very numbers. So neither the layers nor the order of any rounding may change.
"""

import numpy as np
from scipy import sparse

from momentsos import TooLargeError
from momentsos.arrays import Ints
from nnpop.model.activations import Activation, Relu, Tanh
from nnpop.model.affine import Affine
from nnpop.model.composites import Maxima
from nnpop.model.convolution import Convolution
from nnpop.model.costs import MAX_WEIGHTS
from nnpop.model.models import Model
from nnpop.model.network import Network
from nnpop.model.rearrangements import chosen_by

_MOST_WEIGHTS = 2 * MAX_WEIGHTS
"""No larger network could be read."""


def written_out(model: Model) -> Model:
    """The same function with no convolution and no maximum, if it is such a chain. Else `model`."""
    if not isinstance(model, Network):
        return model
    nodes = model.graph.nodes[1:]
    operations = [node.operation for node in nodes]
    is_path = all(node.operands == (number,) for number, node in enumerate(nodes))
    is_known = all(isinstance(each, Affine | Relu | Tanh | Maxima) for each in operations)
    is_plain = not any(isinstance(each, Convolution | Maxima) for each in operations)
    weights = sum(each.entries for each in operations if isinstance(each, Affine))
    if is_plain or not is_path or not is_known or weights > _MOST_WEIGHTS:
        return model
    try:
        network = Network.of(model.sizes[0], _steps(model))
    except TooLargeError:
        return model
    network.source = model.source
    return network


def _steps(network: Network) -> list[Affine | Activation]:
    steps: list[Affine | Activation] = []
    is_nonnegative = False
    for before, node in zip(network.graph.nodes, network.graph.nodes[1:], strict=False):
        match step := node.operation:
            case Maxima():
                steps += _tournament(step.windows, before.size, is_nonnegative)
            case Convolution():
                steps.append(Affine(step.weight, step.bias))
                is_nonnegative = False
            case Affine() if isinstance(before.operation, Maxima) and _only_shifts(step):
                winners = steps.pop()
                assert isinstance(winners, Affine)
                steps.append(winners.with_bias(step.bias))
                is_nonnegative = False
            case Affine():
                steps.append(step)
                is_nonnegative = is_nonnegative and _only_selects(step)
            case Activation():
                steps.append(step)
                is_nonnegative = step in (Relu(), Tanh(is_sigmoid=True))
    return steps


def _only_shifts(step: Affine) -> bool:
    chosen = chosen_by(step.linear)
    return chosen is not None and np.array_equal(chosen, np.arange(step.shape[1]))


def _only_selects(step: Affine) -> bool:
    """Whether each result is one of its operands, or 0 as in padding."""
    weight = step.weight
    is_exact = not weight.radius.count_nonzero() and not step.bias.magnitude.any()
    return is_exact and bool((weight.mid.data == 1).all() and np.diff(weight.mid.indptr).max() <= 1)


def _tournament(windows: Ints, size: int, is_nonnegative: bool) -> list[Affine | Activation]:
    """max(a, b) = b + relu(a - b), in rounds. ReLUs carry b, and -b too if it may be negative."""
    steps: list[Affine | Activation] = []
    # Each row gives a contestant in terms of the last layer. Its small integers multiply exactly.
    contestants = sparse.eye_array(size, format="csr")
    while windows.shape[1] > 1:
        neurons, winners = _round(windows, contestants.shape[0], is_nonnegative)
        steps += [Affine.of(neurons @ contestants), Relu()]
        contestants = winners
        windows = np.arange(winners.shape[0]).reshape(len(windows), -1)
    return [*steps, Affine.of(contestants[windows[:, 0]])]


def _round(windows: Ints, count: int, is_nonnegative: bool) -> tuple[sparse.csr_array, ...]:
    """The ReLUs' inputs in terms of the contestants, and the winners in terms of the ReLUs."""
    matches = windows.shape[1] // 2
    challengers = windows[:, :matches]
    holders = windows[:, matches:]
    is_contested = np.zeros(holders.shape, dtype=bool)
    is_contested[:, :matches] = challengers != holders[:, :matches]
    challenging = _picking(challengers[is_contested[:, :matches]], count)
    gaps = challenging - _picking(holders[is_contested], count)
    gains = _picking(np.flatnonzero(is_contested), holders.size).T
    # Overlapping windows share the neurons that carry a value.
    carried, carriers = np.unique(holders.ravel(), return_inverse=True)
    carry = _picking(carried, count)
    kept = _picking(carriers, len(carried))
    signs = (1,) if is_nonnegative else (1, -1)
    return (
        sparse.vstack([gaps, *(sign * carry for sign in signs)], format="csr"),
        sparse.hstack([gains, *(sign * kept for sign in signs)], format="csr"),
    )


def _picking(chosen: Ints, count: int) -> sparse.csr_array:
    return Affine.selection(chosen, count).weight.mid
