"""The lemmas for the root of a tree pass through a file and both checkers."""

import numpy as np
import pytest
from both_checkers import trunk

import momentsos as ms
from momentsos.presolve.big_m import with_tight_coefficients
from momentsos.presolve.convexity import with_squares
from momentsos.presolve.domains import with_implied_integers, with_variables_at_bounds
from momentsos.presolve.symmetry import with_symmetry_broken
from momentsos.proof.certificate import stored_name
from momentsos.proof.derivation import Derivation
from momentsos.proof.files import write_certificate


@pytest.mark.parametrize("arithmetic", ["exact", "floating"])
def test_a_certificate_with_every_kind(arithmetic, tmp_path):
    x = ms.variables("x", 2, lower=0, upper=3)
    b = ms.variables("b", 2, domain="binary")
    corner = ms.variables("corner", lower=0, upper=1)
    count, y = ms.variables("y", 2, lower=0, upper=2)
    objective = 0.1 * (x[0] - x[1]) ** 2 - corner**2 + count - y**3
    constraints = [b.sum() == 1, count == b.sum(), y <= 50 * b.sum()]
    derivation = with_variables_at_bounds(
        with_implied_integers(trunk(ms.minimize(objective, constraints)))
    )
    derivation = with_tight_coefficients(with_squares(with_symmetry_broken(derivation)))
    kinds = {
        "AtBounds",
        "ImpliedIntegers",
        "Representatives",
        "Symmetry",
        "SquaredForms",
        "SplitCuts",
    }
    assert kinds <= set(map(stored_name, derivation.lemmas))
    certificate = derivation.prove_box_bound()
    assert -9.1 < certificate.bound <= -8
    write_certificate(certificate, tmp_path / "root.cert")
    assert ms.recheck(tmp_path / "root.cert", arithmetic=arithmetic)


def test_a_step_that_overflows_is_left_out():
    x = ms.variables("x", 2)
    start = Derivation.start(ms.minimize((1e200 * x[0] + x[1] + np.pi) ** 2))
    assert with_symmetry_broken(start) is start
