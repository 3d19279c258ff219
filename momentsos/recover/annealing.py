"""Simulated annealing for a quadratic in spins, with no constraints."""

import time

import numpy as np
from numba import njit
from scipy import sparse

from momentsos.arrays import Floats, Ints

_VISITS = 40_000_000
"""Spin visits for one search, about a quarter of a second."""
_RESTARTS = 4
_VISITS_PER_CALL = 4_000_000


def anneal(
    matrix: sparse.csr_array, starts: Floats, rng: np.random.Generator, deadline: float
) -> Floats:
    """Signs s with s' M s low, from the best of the rows of `starts`."""
    couplings = sparse.csr_array(matrix - sparse.diags_array(matrix.diagonal()))
    size = len(starts[0])
    offsets, columns = couplings.indptr.astype(np.int64), couplings.indices.astype(np.int64)

    def sweep(signs: Floats, temperatures: Floats) -> None:
        seed = int(rng.integers(1, 2**62))
        _metropolis(offsets, columns, couplings.data, signs, couplings @ signs, temperatures, seed)

    def energies(rows: Floats) -> Floats:
        return np.asarray(np.einsum("ik,ki->k", couplings @ rows.T, rows))

    # The typical field on a spin among random neighbours sets the temperatures.
    fields = np.sqrt(couplings.power(2).sum(axis=1))
    typical = float(fields[fields > 0].mean()) if fields.any() else 1.0
    visits = size + couplings.nnz // 32
    restarts = _RESTARTS if size < 1500 else 1
    sweeps = max(50, min(20 * size, _VISITS // (restarts * visits)))
    schedule = np.linspace(0.7 * typical, 0.08 * typical, sweeps)
    found = starts[np.argsort(energies(starts))[:restarts]]
    results = [found.copy()]
    for signs in found:
        for part in np.array_split(schedule, 1 + sweeps * visits // _VISITS_PER_CALL):
            if time.monotonic() < deadline:
                sweep(signs, part)
        sweep(signs, np.zeros(20))
    candidates = np.vstack([found, *results])
    return np.asarray(candidates[energies(candidates).argmin()])


@njit(cache=True, fastmath=True, nogil=True)
def _metropolis(
    starts: Ints,
    columns: Ints,
    values: Floats,
    signs: Floats,
    fields: Floats,
    temperatures: Floats,
    seed: int,
) -> None:
    """One sweep at each temperature, for the energy s' M s / 2. `fields` is kept equal to M s."""
    state = np.uint64(seed)
    thresholds = -np.log((np.arange(1024) + 0.5) / 1024)
    for temperature in temperatures:
        for i in range(len(signs)):
            # Knuth's linear congruential generator; only its top bits are used.
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            if -2 * signs[i] * fields[i] < temperature * thresholds[state >> np.uint64(54)]:
                signs[i] = -signs[i]
                change = 2 * signs[i]
                for entry in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
                    fields[np.uint64(columns[entry])] += change * values[entry]
