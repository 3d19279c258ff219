"""Tabu search over the spins of any problem, of any degree and with any constraints."""

import numpy as np

from momentsos.algebra import Factored
from momentsos.algebra.evaluation import evaluate, jacobian
from momentsos.arrays import Floats
from momentsos.model.problem import Problem

_WORK = 5_000_000
"""Term visits for one search."""


class TabuSearch:
    """Flips one spin at a time, and forbids flipping it back for a while."""

    def __init__(self, problem: Problem) -> None:
        members = problem.occurring
        self.spins = members[problem.variables.is_spin[members]]
        whole = Factored.concatenate([*problem.polynomials()])
        # Multiplied out, each polynomial is affine in each spin, so slopes give the effects.
        self.polynomials = whole.with_terms(whole.simplified)
        self.ceilings = problem.ceilings[:, None]
        cost = len(whole.simplified) + len(whole.forms) + whole.size * len(problem.variables)
        self.steps = min(10 + 4 * len(self.spins), _WORK // (cost + 1))

    def improved(self, start: Floats, rng: np.random.Generator) -> Floats:
        """The best point met: the least violation first, and then the least objective."""
        point = start.copy()
        scales = self.polynomials.scales
        best = start
        record = (np.inf, np.inf)
        forbidden_until = np.zeros(len(self.spins))
        penalty = 1.0
        for step in range(self.steps):
            values = evaluate(self.polynomials, point) / scales
            violation = round(float(self._violation(values[:, None])[0]), 9)
            if (violation, values[0]) < record:
                best = point.copy()
                record = (violation, values[0])
            penalty = min(penalty * 1.5, 1e6) if violation else max(penalty / 1.5, 1e-3)
            slopes = jacobian(self.polynomials, point)[:, self.spins] / scales[:, None]
            flipped = values[:, None] - 2 * slopes * point[self.spins]
            merits = flipped[0] + penalty * self._violation(flipped)
            chosen = np.where(forbidden_until > step, np.inf, merits).argmin()
            point[self.spins[chosen]] *= -1
            forbidden_until[chosen] = step + 2 + rng.integers(1 + len(self.spins) // 4)
        return best

    def _violation(self, values: Floats) -> Floats:
        return np.asarray(np.abs(values[1:] - values[1:].clip(0, self.ceilings)).sum(axis=0))
