"""The `.nnet` text format of the Stanford Intelligent Systems Laboratory.

Its networks clip their inputs, which becomes one layer of ReLUs.
For any anchor a from lower to upper,

    clip(x) = a + relu(x - a) - relu(x - upper) - relu(a - x) + relu(lower - x).

An anchor at one end cancels two of the terms, and an infinite end has none. Any other anchor lies
below the usual inputs, as bounds lose at a kink even where two of them cancel.
"""

from collections.abc import Iterator
from itertools import dropwhile, pairwise
from pathlib import Path

import numpy as np
from scipy import sparse

from momentsos import InputError
from momentsos.arrays import Floats
from momentsos.files.journal import fingerprint
from momentsos.files.text import complaint, content_lines, leading_numbers
from momentsos.rigorous import Enclosure, of_decimals
from nnpop.model.activations import Activation, Relu
from nnpop.model.affine import Affine
from nnpop.model.costs import require_weight_count
from nnpop.model.network import Network, covering_leaks
from nnpop.model.source import Clipping, Source

_Line = tuple[int, str]
_FARTHEST_ANCHOR = 1e4
"""In spreads from the typical input. From further away, a + (x - a) would lose x's digits."""
_FREE_ANCHOR = 32
"""In spreads below the typical input, where neither end can be the anchor."""


def read_nnet(file: Path, activation: Activation) -> Network:
    """The network of a file, with its clipping and normalisation as layers."""
    content = content_lines(file, ("//", "#", "%"), ',;|"')
    lines = dropwhile(lambda line: not leading_numbers(line), content)
    sizes = _sizes(lines)
    _numbers(lines, 1, "the unused flag")
    lower = _decimals(lines, sizes[0], "the input minima", allow_infinite=True)
    upper = _decimals(lines, sizes[0], "the input maxima", allow_infinite=True)
    is_empty = (lower.mid > upper.mid) | (lower.mid == np.inf) | (upper.mid == -np.inf)
    if is_empty.any():
        raise InputError(
            f"no value lies between the minimum and maximum of input {is_empty.argmax()}"
        )
    means = _decimals(lines, sizes[0] + 1, "the means of each input and of the outputs")
    ranges = _decimals(lines, sizes[0] + 1, "the ranges of each input and of the outputs")
    if not ranges.mid.all():
        raise InputError("a normalisation range is zero")
    steps: list[Affine | Activation] = []
    for number, (inputs, outputs) in enumerate(pairwise(sizes), 1):
        steps += [_layer(lines, number, inputs, outputs), activation]
    if extra := next(lines, None):
        raise complaint(extra, "expected the file to end after the last layer's biases")
    scale = Enclosure.exact(1.0) / ranges[:-1]
    before = _scaling(scale, -means[:-1] * scale)
    of_outputs = np.full(sizes[-1], -1)
    after = _scaling(ranges[of_outputs], means[of_outputs])
    clipping = _clipping_steps(lower, upper, means.mid[:-1], ranges.mid[:-1])
    origin = fingerprint(np.fromfile(file, np.uint8))
    rest = Network.of(sizes[0], covering_leaks([*before, *steps[:-1], *after]), origin)
    if not clipping:
        return rest
    network = Network.of(sizes[0], [*clipping, *rest.steps], origin)
    network.source = Source(clipping=Clipping(lower, upper, rest))
    return network


def _sizes(lines: Iterator[_Line]) -> list[int]:
    layers, *ends, _ = _counts(lines, 4, "the counts of layers, inputs and outputs, and a width")
    sizes = _counts(lines, layers + 1, "the layer sizes")
    if [sizes[0], sizes[-1]] != ends:
        raise InputError(
            f"the header has {ends[0]} inputs and {ends[1]} outputs, but the layer sizes run from "
            f"{sizes[0]} to {sizes[-1]}"
        )
    require_weight_count(max(inputs * outputs for inputs, outputs in pairwise(sizes)))
    return sizes


def _layer(lines: Iterator[_Line], number: int, inputs: int, outputs: int) -> Affine:
    weight = [_numbers(lines, inputs, f"a row of layer {number}'s weights") for _ in range(outputs)]
    bias = [_numbers(lines, 1, f"a bias of layer {number}") for _ in range(outputs)]
    return Affine.of(weight, bias)


def _scaling(scale: Enclosure, shift: Enclosure) -> list[Affine]:
    """No step where it would change nothing, so that the weights stay exact."""
    changes = (scale.mid != 1).any() or scale.radius.any() or shift.magnitude.any()
    return [Affine.diagonal(scale, shift)] if changes else []


def _counts(lines: Iterator[_Line], count: int, what: str) -> list[int]:
    numbers = _numbers(lines, count, what)
    if (numbers < 1).any() or (numbers % 1).any():
        raise InputError(f"{what} must be positive integers")
    return [int(number) for number in numbers]


def _decimals(
    lines: Iterator[_Line], count: int, what: str, allow_infinite: bool = False
) -> Enclosure:
    """Limits and scales mean the decimals that the file states, unlike its stored weights."""
    line = _next(lines, what)
    texts = line[1].split()
    if len(texts) != count:
        raise _wrong_count(line, count, what)
    try:
        return of_decimals(texts, what, allow_infinite=allow_infinite)
    except InputError as error:
        raise complaint(line, str(error)) from None
    except ValueError:
        raise _wrong_count(line, count, what) from None


def _numbers(lines: Iterator[_Line], count: int, what: str) -> Floats:
    numbers = leading_numbers(line := _next(lines, what))
    if not len(numbers) == len(line[1].split()) == count:
        raise _wrong_count(line, count, what)
    return np.array(numbers)


def _next(lines: Iterator[_Line], what: str) -> _Line:
    if line := next(lines, None):
        return line
    raise InputError(f"the file ends before {what}")


def _wrong_count(line: _Line, count: int, what: str) -> InputError:
    noun = "number" if count == 1 else "numbers"
    return complaint(line, f"expected {count:,} {noun} ({what})")


def _clipping_steps(
    lower: Enclosure, upper: Enclosure, typical: Floats, spread: Floats
) -> list[Affine | Activation]:
    """The steps that clip each input. `typical` and `spread` only guide the choice of anchors."""
    if np.isinf(lower.mid).all() and np.isinf(upper.mid).all():
        return []
    room = _FARTHEST_ANCHOR * np.abs(spread)
    is_at_lower = lower.mid >= typical - room
    is_at_upper = (upper.mid <= typical + room) & ~is_at_lower
    below = typical - _FREE_ANCHOR * np.abs(spread)
    anchor = Enclosure(
        np.select([is_at_lower, is_at_upper], [lower.mid, upper.mid], below),
        np.select([is_at_lower, is_at_upper], [lower.radius, upper.radius], 0.0),
    )
    # Each term is sign * relu(direction * (x - kink)), for the inputs that have it.
    terms = [
        (1.0, 1.0, anchor, ~is_at_upper),
        (-1.0, 1.0, upper, ~is_at_upper & np.isfinite(upper.mid)),
        (-1.0, -1.0, anchor, ~is_at_lower),
        (1.0, -1.0, lower, ~is_at_lower & np.isfinite(lower.mid)),
    ]
    identity = sparse.eye_array(len(typical), format="csr")
    entries = []
    offsets = []
    exits = []
    for sign, direction, kink, is_present in terms:
        chosen = identity[np.flatnonzero(is_present)]
        entries.append(direction * chosen)
        offsets.append(kink[is_present] * Enclosure.exact(-direction))
        exits.append(sign * chosen.T)
    return [
        Affine.of(sparse.vstack(entries), Enclosure.concatenate(offsets)),
        Relu(),
        Affine.of(sparse.hstack(exits), anchor),
    ]
