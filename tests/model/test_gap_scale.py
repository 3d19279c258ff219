"""What a gap is measured against."""

import numpy as np
import pytest
from budgets import expired

import momentsos as ms
from momentsos.model.gap import POLICY, GapScale
from momentsos.proof.derivation import Derivation

X = ms.variables("x", lower=-1, upper=1)


def scale_of(problem):
    frame = Derivation.start(problem).frame
    return GapScale(problem, frame, np.zeros(len(problem.variables), dtype=bool))


@pytest.mark.parametrize(
    ("constant", "cost", "size"),
    [
        (0, -2, 2),
        (0, 0, 8),
        (0, 1e-6, 8 * POLICY.least_share),
        (1000, 998, 2),
        (1e13, 1e13 - 2, 1e13 * POLICY.resolution),
    ],
)
def test_the_size_of_a_cost(constant, cost, size):
    assert scale_of(ms.minimize(8 * X + constant)).of_cost(cost) == pytest.approx(size)


def test_with_no_time_for_the_unit_a_gap_only_grows():
    scale = scale_of(ms.minimize(8 * X))
    with expired().applied():
        assert scale.gap(0, -1e-9) > 1
        assert scale.gap(-2, -3) == 0.5
    assert scale.gap(0, -1e-9) == pytest.approx(1e-9 / 8)
