"""Networks and domains as polynomial constraints."""

import numpy as np
import pytest
from networks import points_in, random_domain, random_mondeq

import momentsos as ms
from nnpop import encodings


@pytest.mark.parametrize("kind", ["box", 2, "inf"])
def test_encodings_give_the_maximum_of_a_mondeq(kind):
    model = random_mondeq(3, (2, 2, 1))
    domain = random_domain(1, kind, 2)
    x = ms.variables("x", 2, lower=-9, upper=9)
    z = ms.variables("z", 2, lower=0, upper=20)
    constraints = [encodings.within(x, domain), encodings.equilibrium(model, x, z)]
    result = ms.solve(ms.maximize(model.head.matrix[0] @ z + model.head.bias.mid[0], constraints))
    assert result.status == "optimal"
    assert result.value == pytest.approx(model(points_in(domain, 20000)).max(), abs=2e-3)


@pytest.mark.parametrize("clarke", [False, True])
@pytest.mark.parametrize(("a", "least", "most"), [(-0.5, 0, 0), (0, 0, 1), (2, 1, 1)])
def test_the_derivative_of_relu(clarke, a, least, most):
    y = ms.variables("y", lower=0, upper=1)
    constraints = encodings.relu_derivative(a, y, clarke=clarke)
    ends = [ms.solve(state(y, constraints)).value for state in (ms.minimize, ms.maximize)]
    assert ends == pytest.approx([least, most], abs=1e-6)


def test_the_triangle_tightens_the_relu():
    a = ms.variables("a", lower=-1, upper=3)
    z = ms.variables("z", lower=0, upper=9)
    triangle = encodings.relu(a, z, (np.array(-1.0), np.array(3.0)))
    assert ms.solve(ms.maximize(4 * z - 3 * a, triangle), order=1).bound == pytest.approx(3)
