"""Multipliers for the signs of one unstable layer of ReLUs on a box, in the l-inf norm.

With y = (1 + s) / 2, the change of the output is t'(G y + g). A neuron that is on receives a >= 0,
and one that is off a <= 0, where a = A dx + b. So for any multipliers on, off >= 0 it is at most

    t'(G y + g) + sum of (on y + off (y - 1)) a.

That is linear in each of t, s and dx, so it peaks where all are spins: a MaxCut problem. Here the
multipliers are chosen to make its bound at order 1 least. The spins become unit vectors, each block
of which takes its best value in turn, while the multipliers take subgradient steps.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from momentsos.arrays import Floats
from momentsos.runtime.budget import current_budget
from nnpop.formulations.lipschitz import received_on_box
from nnpop.formulations.lipschitz_query import LipschitzQuery, Part

Singles = NDArray[np.float32]

_RANK = 24
_STEPS = 1000
_FIRST_STEP = 0.05
_LAST_STEP = 0.0005
"""Relative to the multiplier at which a neuron's sign weighs as much as its slope."""


@dataclass(frozen=True)
class SignMultipliers:
    """What the search has found."""

    values: Floats
    """A row for the neurons that are on, and one for those that are off."""
    estimate: float
    """Of the bound that they give at order 1. Not proved."""


def sign_multipliers(query: LipschitzQuery, part: Part, seed: int) -> SignMultipliers:
    """Search for a query that is in spins and has signs, until the budget's time is over."""
    circuit = query.tangents(part)
    first = 1 + circuit.inputs
    gains = circuit.outer.mid[0, first:, None] * circuit.inner.mid[:, 1:first]
    drift = circuit.outer.mid[0, 1:first] + gains.sum(axis=0) / 2
    weights, offsets = (each.mid for each in received_on_box(query))

    # In units that make each neuron's range and the largest gain 1, single precision will do.
    ranges = _positive(np.abs(weights).sum(axis=1))
    unit = float(_positive(np.abs(gains).sum(axis=1)).max())
    values, estimate = _saddle_point(
        (gains / unit).astype(np.float32),
        (drift / unit).astype(np.float32),
        (weights / ranges[:, None]).astype(np.float32),
        (offsets / ranges).astype(np.float32),
        np.random.default_rng(seed),
    )
    return SignMultipliers(values.astype(float) * unit / ranges, estimate * unit)


def _saddle_point(
    gains: Singles, drift: Singles, weights: Singles, offsets: Singles, rng: np.random.Generator
) -> tuple[Singles, float]:
    """G', g + G 1 / 2, A and b. The number 1 is the first axis."""
    spins = _unit_rows(rng.standard_normal((len(gains), _RANK), dtype=np.float32))
    one = np.eye(1, _RANK, dtype=np.float32)
    scales = np.abs(gains).sum(axis=1)
    multipliers = np.tile(np.float32(_FIRST_STEP) * scales, (2, 1))
    value = np.inf
    for step in np.geomspace(_FIRST_STEP, _LAST_STEP, _STEPS, dtype=np.float32):
        on, off = multipliers[:, :, None]
        pulls = gains.T @ spins / 2 + drift[:, None] * one
        prices = (on * (spins + one) + off * (spins - one)) / 2
        received = weights @ _unit_rows(weights.T @ prices) + offsets[:, None] * one
        changes = _unit_rows(pulls)
        value = float(np.vdot(pulls, changes) + np.vdot(prices, received))
        spins = _unit_rows(gains @ changes + (on + off) * received)
        slacks = np.vecdot(spins, received) + np.stack([received[:, 0], -received[:, 0]])
        multipliers = (multipliers - step * scales * slacks / 2).clip(min=0)
        if not current_budget().allows():
            break
    return multipliers, value


def _unit_rows(rows: Singles) -> Singles:
    lengths: Singles = np.sqrt(np.vecdot(rows, rows))
    return np.asarray(rows / lengths.clip(min=np.finfo(np.float32).tiny)[:, None])


def _positive(sizes: Floats) -> Floats:
    return np.where(sizes > 0, sizes, 1.0)
