"""Simulated annealing for a quadratic in spins, with no constraints."""

import numpy as np
from scipy import sparse

from momentsos.arrays import Floats, Ints, sum_by
from momentsos.linalg.sets import Sets
from momentsos.runtime.budget import current_budget
from momentsos.runtime.jit import kernel

_VISITS = 40_000_000
"""Spin visits for a search of effort 1, about a quarter of a second."""
_RUNS = 16
_MOST_EFFORT = 4
_DENSE_DEGREE = 10
_VISITS_PER_CALL = 4_000_000
_SPARSE_HEATS = (0.35, 0.6, 0.6, 0.35)
_DENSE_HEATS = (0.8, 0.6, 0.8, 0.5)
"""The first temperatures of four runs in turn, as shares of the typical field."""


class Annealer:
    """Looks for signs s with s' M s low, and keeps the best of all its searches.

    Runs are short and many. On a sparse graph each gets other regions right, and they combine.
    """

    def __init__(self, matrix: sparse.csr_array, rng: np.random.Generator) -> None:
        self.couplings = sparse.csr_array(matrix - sparse.diags_array(matrix.diagonal()))
        self.rng = rng
        self.best = np.ones(matrix.shape[0])
        upper = sparse.triu(self.couplings, format="coo")
        self._edges = np.column_stack([upper.row, upper.col])
        self._weights = upper.data
        self._pattern = (
            self.couplings.indptr.astype(np.int64),
            self.couplings.indices.astype(np.int64),
        )
        self._is_sparse = upper.nnz < _DENSE_DEGREE * len(self.best)
        # The typical field on a spin among random neighbours sets the temperatures.
        fields = np.sqrt(self.couplings.power(2).sum(axis=1))
        self._typical = float(np.median(fields[fields > 0])) if fields.any() else 1.0

    def search(self, starts: Floats, effort: int) -> Floats:
        """From the best rows of `starts`, and every fourth run from the best so far, kept cool."""
        size = len(self.best)
        runs = _RUNS * min(effort, _MOST_EFFORT)
        visits = size + self.couplings.nnz // 64
        sweeps = max(20, min(10 * size, _VISITS // (_RUNS * visits)))
        heats = _SPARSE_HEATS if self._is_sparse else _DENSE_HEATS
        budget = current_budget()
        for number, start in enumerate(starts[np.argsort(self._energies(starts))[:runs]]):
            signs = self.best.copy() if number % 4 == 3 else start
            schedule = np.linspace(heats[number % 4], 0.1, sweeps) * self._typical
            for part in np.array_split(schedule, 1 + sweeps * visits // _VISITS_PER_CALL):
                if budget.allows():
                    self._sweep(signs, part)
            self._sweep(signs, np.zeros(20))
            self._combine(signs)
            if not budget.allows():
                break
        return self.best.copy()

    def _energies(self, rows: Floats) -> Floats:
        return np.asarray(np.einsum("ik,ki->k", self.couplings @ rows.T, rows))

    def _sweep(self, signs: Floats, temperatures: Floats) -> None:
        seed = int(self.rng.integers(1, 2**62))
        fields = self.couplings @ signs
        _metropolis(*self._pattern, self.couplings.data, signs, fields, temperatures, seed)

    def _combine(self, other: Floats) -> None:
        """Take the better signs, then flip each connected region where that follows the others."""
        pair = np.array([other, self.best])
        best, other = pair[np.argsort(self._energies(pair), kind="stable")]
        if self._is_sparse:
            agree = best == other
            inside = agree[self._edges[:, 0]] == agree[self._edges[:, 1]]
            regions = Sets.of_rows(self._edges[inside]).components(len(best))
            border = self._edges[~inside]
            weights = self._weights[~inside]
            # Regions on the same side share no edge, so each can be flipped on its own.
            for side in (agree, ~agree):
                gains = np.repeat(weights * best[border].prod(axis=1), 2)
                best[side & (sum_by(regions[border].ravel(), gains, len(best)) > 0)[regions]] *= -1
        self.best = best


@kernel(fastmath=True)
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
