"""One round of multipliers proves what many rounds found, and no multipliers prove more."""

from dataclasses import replace

import numpy as np
import pytest
from marks import slow
from networks import points_in, random_domain, random_mondeq

from momentsos.proof.schema import InvalidCertificateError
from nnpop.certificates.proofs.equilibrium import proved_equilibrium_bounds
from nnpop.certificates.proofs.storage import as_read


def case(seed, kind):
    model = random_mondeq(seed, (3, 12, 2), margin=0.2)
    domain = random_domain(seed, kind, 3)
    bounds, _, proof = proved_equilibrium_bounds(model, domain, "optimized")
    return model, domain, bounds, as_read(proof())


@pytest.mark.parametrize("kind", ["box", 2])
@pytest.mark.parametrize("seed", range(3))
def test_the_proof_gives_the_bounds_of_the_search(seed, kind):
    model, domain, bounds, proof = case(seed, kind)
    assert len(proof.faces)
    for found, searched in zip(proof.verify(model, domain, []), bounds, strict=True):
        assert (found[0] >= searched[0] - 1e-9).all()
        assert (found[1] <= searched[1] + 1e-9).all()


@pytest.mark.parametrize("seed", range(3))
def test_a_false_box_or_other_multipliers_prove_nothing_false(seed):
    model, domain, _, proof = case(seed, "box")
    received = model.preactivations(points_in(domain, 3000))
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=proof.multipliers.shape)
    for forged in (
        replace(proof, box=proof.box + 0.3),
        replace(proof, box=proof.box + 100),
        replace(proof, box=np.full(len(proof.box), np.inf)),
        replace(proof, multipliers=proof.multipliers + 0.05 * noise),
    ):
        for values, (lower, upper) in zip(received, forged.verify(model, domain, []), strict=True):
            assert ((lower <= values) & (values <= upper)).all()


def test_faces_that_do_not_fit_are_rejected():
    model, domain, _, proof = case(0, "box")
    for faces in proof.faces[1:], proof.faces + 100, 0 * proof.faces:
        with pytest.raises(InvalidCertificateError):
            replace(proof, faces=faces).verify(model, domain, [])


@pytest.mark.parametrize("method", ["crown", *slow("optimized")])
def test_the_proof_holds_where_one_face_amplifies_another(method):
    """That needs a small margin. Widening all faces alike then never closes the box."""
    for number in range(40):
        model = random_mondeq(number, (3, 2 + number % 3, 2), margin=0.01)
        domain = random_domain(number, "box", 3)
        bounds, _, proof = proved_equilibrium_bounds(model, domain, method)
        gains = np.hstack(proof().verify(model, domain, [])) - np.hstack(bounds)
        assert gains[0].min() > -1e-7
        assert gains[1].max() < 1e-7
