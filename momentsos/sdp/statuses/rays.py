"""Whether a solver's direction lies next to a true ray.

A small residual does not show that: a feasible program whose solutions are huge has such
directions too. So Newton's method corrects the direction until its equations hold to rounding
error, each beside its own terms. Each part of it must then be clearly there or exactly zero, as
ever smaller parts are how a direction comes that near without being a ray.
"""

import math
from dataclasses import replace

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, lsqr

from momentsos.arrays import Bools, Floats, max_by, reciprocals
from momentsos.linalg.batched import eigh_each, multiply, transposed
from momentsos.linalg.devices import norm
from momentsos.runtime.budget import checkpoint
from momentsos.sdp.program import COST
from momentsos.sdp.solution import Solution
from momentsos.sdp.statuses.matrices import (
    Primal,
    Slack,
    all_factors,
    by_matrix,
    entries_of,
    projected,
    row_lengths,
    row_signs,
    stack_of,
    supports,
)
from momentsos.sdp.transforms.entries import ProgramEntries

_ROUNDING = 4e-15
"""The share of its terms by which an equation may fail, as the data are rounded."""
_LEAST_GAIN = 1e-10
"""As a share of its terms."""
_CLEAR_SHARES = (1e-6, 1e-3)
"""An eigenvalue or a term below such a share is meant to be zero. They are tried in turn."""
_WIPED_OUT = 0.01
"""So is an element of which the corrections leave less than this share."""
_MOST_ROUNDS = 60
_MOST_STEPS = 100
_MOST_DENSE_CELLS = 10**7


def has_primal_ray(entries: ProgramEntries, solution: Solution) -> bool:
    """Near its (X, u): X is PSD, A(X) + B u = 0, and the cost is negative."""
    ray = _PrimalRay(entries, solution)
    guesses = supports(ray.lengths**2)
    return any(ray.is_found(kept, clear) for clear in _CLEAR_SHARES for kept in guesses)


def has_dual_ray(entries: ProgramEntries, solution: Solution) -> bool:
    """Near its y: -A*(y) is PSD, B'y = 0, and b'y is positive."""
    guesses = [np.where(kept, solution.dual, 0.0) for kept in supports(np.abs(solution.dual))]
    return any(_dual_ray_near(entries, dual, clear) for clear in _CLEAR_SHARES for dual in guesses)


class _PrimalRay:
    """X is kept as V V', and a free variable as its sign times a square."""

    def __init__(self, entries: ProgramEntries, solution: Solution) -> None:
        signs = row_signs(entries, solution)
        self._entries = replace(entries, values=entries.values * signs[entries.rows])
        self._factors = all_factors(entries, solution)
        self.lengths = row_lengths(self._factors)

    def is_found(self, support: Bools, clear: float) -> bool:
        entries = self._entries
        factors = self._factors
        last_residual = math.inf
        scales = np.zeros(0)
        for _ in range(_MOST_ROUNDS):
            checkpoint()
            kept = support & self._matters(factors, support, clear)
            factors = self._truncated(factors, kept, clear)
            primal = Primal.of_factors(entries, factors)
            products = primal.products(entries)
            sizes = primal.sizes(entries)
            if not products[COST] < -_LEAST_GAIN * sizes[COST]:
                return False
            if (np.abs(products) <= _ROUNDING * sizes)[:COST].all():
                return True
            if not len(scales) or kept.sum() < support.sum():
                last_residual = math.inf
                scales = reciprocals(sizes[:COST])
            residuals = scales * products[:COST]
            if not norm(residuals) < 0.7 * last_residual:
                return False
            last_residual = norm(residuals)
            support = kept
            factors = self._corrected(factors, scales, residuals)
        return False

    def _matters(self, factors: list[Floats], support: Bools, clear: float) -> Bools:
        """The rows that are not wiped out, and have a clear share in some equation or the cost."""
        entries = self._entries
        lengths = np.where(support, row_lengths(factors), 0.0)
        terms = np.abs(entries.values) * lengths[entries.rows] * lengths[entries.columns]
        shares = terms * reciprocals(by_matrix(entries, terms))[entries.matrices]
        largest = np.maximum(
            max_by(entries.rows, shares, entries.order),
            max_by(entries.columns, shares, entries.order),
        )
        return np.asarray((largest > clear) & (lengths**2 > _WIPED_OUT * self.lengths**2))

    def _truncated(self, factors: list[Floats], kept: Bools, clear: float) -> list[Floats]:
        """On those rows, and without the small eigenvalues that X has with a unit diagonal."""
        truncated = []
        scales = np.where(kept, reciprocals(row_lengths(factors)), 0.0)
        for span, factor in zip(self._entries.spans, factors, strict=True):
            unit_rows = factor * scales[span.rows].reshape(span.count, span.size, 1)
            values, axes = eigh_each(multiply(transposed(unit_rows), unit_rows))
            factor = np.where(kept[span.rows].reshape(span.count, span.size, 1), factor, 0.0)
            truncated.append(multiply(factor, np.where(values[:, None] > clear, axes, 0.0)))
        return truncated

    def _corrected(self, factors: list[Floats], scales: Floats, residuals: Floats) -> list[Floats]:
        """A step of Gauss and Newton, which changes each row of V by the least share."""
        entries = self._entries
        lengths = [np.linalg.norm(factor, axis=2, keepdims=True) for factor in factors]
        ends = np.cumsum([factor.size for factor in factors])

        def changes(shares: Floats) -> list[Floats]:
            parts = zip(np.split(shares, ends[:-1]), lengths, factors, strict=True)
            return [length * part.reshape(factor.shape) for part, length, factor in parts]

        def forward(shares: Floats) -> Floats:
            checkpoint()
            halves = map(multiply, changes(shares), map(transposed, factors))
            cells = entries_of(entries, [half + transposed(half) for half in halves])
            return scales * by_matrix(entries, entries.values * cells)[:COST]

        def backward(weights: Floats) -> Floats:
            values = 2 * entries.values * np.append(scales * weights, 0.0)[entries.matrices]
            stacks = (stack_of(entries, span, values) for span in entries.spans)
            parts = map(np.multiply, lengths, map(multiply, stacks, factors))
            return np.concatenate([part.ravel() for part in parts])

        jacobian = LinearOperator((len(scales), ends[-1]), forward, backward, dtype=float)
        step = _least_change(jacobian, residuals)

        def residual(moved: list[Floats]) -> float:
            return norm(scales * Primal.of_factors(entries, moved).products(entries)[:COST])

        # Newton's step goes only half of the way to a double root.
        trials = (list(map(np.subtract, factors, changes(length * step))) for length in (1, 2))
        return min(trials, key=residual)


def _dual_ray_near(entries: ProgramEntries, first: Floats, clear: float) -> bool:
    """The rows of S whose diagonal cancels must vanish, and then the eigenvalues near zero."""
    dual = first
    is_zero = entries.is_free
    last_residual = math.inf
    for _ in range(_MOST_ROUNDS):
        checkpoint()
        dual = np.where(np.abs(dual) > _WIPED_OUT * np.abs(first), dual, 0.0)
        gains = entries.rhs * dual
        if not gains.sum() > _LEAST_GAIN * np.abs(gains).sum():
            return False
        slack = Slack(entries, dual, constant=0.0)
        is_zero = is_zero | (slack.diagonal <= clear * slack.sizes)
        if not slack.vanishes(is_zero, _ROUNDING):
            dual = dual * projected(slack.terms_in(is_zero)[:, :COST], np.ones(len(dual)))
            continue
        if slack.is_definite(-_LEAST_GAIN * slack.sizes, is_zero):
            return True
        kernel = _Kernel(entries, slack, is_zero, clear)
        if (is_faint := (dual != 0) & (kernel.shares <= clear)).any():
            dual = np.where(is_faint, 0.0, dual)
            continue
        if kernel.residual <= _ROUNDING:
            return True
        if not kernel.residual < 0.7 * last_residual:
            return False
        last_residual = kernel.residual
        dual = dual * kernel.correction()
    return False


class _Kernel:
    """Where S, scaled to terms of size 1 on its diagonal, has no clearly positive eigenvalue."""

    def __init__(self, entries: ProgramEntries, slack: Slack, is_zero: Bools, clear: float) -> None:
        self._entries = entries
        scales = reciprocals(np.sqrt(slack.sizes))
        self._terms = slack.terms * scales[entries.rows] * scales[entries.columns]
        count = len(entries.rhs) + 1
        self.shares = max_by(entries.matrices % count, np.abs(self._terms), count)[:COST]
        """The largest term of each element of y."""
        self._zero_rows = slack.terms_in(is_zero)[:, :COST]
        self._zero_scales = reciprocals(abs(self._zero_rows).sum(axis=1))
        self._projectors = []
        self.residual = 0.0
        for span in entries.spans:
            values, axes = eigh_each(stack_of(entries, span, self._terms))
            axes = np.where(values[:, None] <= clear, axes, 0.0)
            self._projectors.append(multiply(axes, transposed(axes)))
            largest = float(np.abs(values[values <= clear]).max(initial=0.0))
            self.residual = max(self.residual, largest / math.sqrt(span.size))

    def correction(self) -> Floats:
        """Factors for the elements of y, by a step of Newton's method."""
        entries = self._entries
        projectors = self._projectors
        ends = np.cumsum([projector.size for projector in projectors])

        def forward(factors: Floats) -> Floats:
            checkpoint()
            terms = self._terms * np.append(factors, 0.0)[entries.matrices]
            stacks = (stack_of(entries, span, terms) for span in entries.spans)
            parts = [part.ravel() for part in map(_compressed, stacks, projectors)]
            return np.concatenate([*parts, self._zero_scales * (self._zero_rows @ factors)])

        def backward(weights: Floats) -> Floats:
            *parts, of_zero_rows = np.split(weights, ends)
            stacks = [part.reshape(p.shape) for part, p in zip(parts, projectors, strict=True)]
            cells = entries_of(entries, list(map(_compressed, stacks, projectors)))
            of_kernel = by_matrix(entries, self._terms * cells)[:COST]
            return np.asarray(of_kernel + (self._zero_scales * of_zero_rows) @ self._zero_rows)

        ones = np.ones(len(entries.rhs))
        residuals = forward(ones)
        jacobian = LinearOperator((len(residuals), len(ones)), forward, backward, dtype=float)
        return ones - _least_change(jacobian, residuals)


def _least_change(jacobian: LinearOperator, residuals: Floats) -> Floats:
    """A ray on the boundary can be a double root, where iterations resolve too little."""
    change, _, steps, *_ = lsqr(
        jacobian, residuals, atol=1e-14, btol=1e-8, conlim=0, iter_lim=_MOST_STEPS
    )
    rows, columns = jacobian.shape
    if steps < _MOST_STEPS or rows * columns > _MOST_DENSE_CELLS:
        return np.asarray(change)
    if rows < columns:
        matrix = np.array([jacobian.rmatvec(unit) for unit in np.eye(rows)])
    else:
        matrix = np.array([jacobian.matvec(unit) for unit in np.eye(columns)]).T
    return np.asarray(linalg.lstsq(matrix, residuals, cond=1e-10, lapack_driver="gelsy")[0])


def _compressed(stack: Floats, projectors: Floats) -> Floats:
    return multiply(projectors, multiply(stack, projectors))
