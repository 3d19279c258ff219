"""Clipping inputs to a range, as one layer of ReLUs.

For any anchor a from lower to upper,

    clip(x) = a + relu(x - a) - relu(x - upper) - relu(a - x) + relu(lower - x).

An anchor at one end cancels two of the terms, and an infinite end has none. Any other anchor lies
below the usual inputs, as bounds lose at a kink even where two of them cancel.
"""

import numpy as np
from scipy import sparse

from momentsos.arrays import Floats
from momentsos.rigorous import Enclosure
from nnpop.model.activations import Activation, Relu
from nnpop.model.affine import Affine

_FARTHEST_ANCHOR = 1e4
"""In spreads from the typical input. From further away, a + (x - a) would lose x's digits."""
_FREE_ANCHOR = 32
"""In spreads below the typical input, where neither end can be the anchor."""


def clipping_steps(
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
    entries, offsets, exits = [], [], []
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
