import numpy as np
import pytest
from scipy import sparse
from scipy.linalg import lapack

from momentsos.rigorous import definiteness


@pytest.mark.parametrize("shift", [-1e-7, 1e-7])
def test_a_shuffled_band_is_judged_by_its_least_eigenvalue(shift, monkeypatch):
    rng, size = np.random.default_rng(0), 600
    offsets = [1, 2, 7]
    band = sparse.diags_array([rng.normal(size=size - k) for k in offsets], offsets=offsets)
    order = rng.permutation(size)
    dense = (band + band.T).toarray()[order][:, order]
    dense += (shift - np.linalg.eigvalsh(dense)[0]) * np.eye(size)
    widths = []
    factor = lapack.dpbtrf
    monkeypatch.setattr(
        lapack, "dpbtrf", lambda band, **more: widths.append(len(band)) or factor(band, **more)
    )
    assert definiteness.cholesky_succeeds(sparse.csr_array(dense)) == (shift > 0)
    assert len(widths) == 1
    assert widths[0] < 20
    dense[0, 0] = np.nan
    assert not definiteness.cholesky_succeeds(sparse.csr_array(dense))
