"""Bounding a query's margins on an l2 ball, with a weight for each layer or for each neuron."""

from __future__ import annotations

import copy
from dataclasses import dataclass, fields, replace

import numpy as np

from momentsos.arrays import Floats, Ints
from momentsos.runtime.budget import checkpoint
from nnpop.bounds.l2.contraction import Contraction
from nnpop.bounds.l2.lagrangian import BallLagrangian, Multipliers
from nnpop.certificates.proofs.l2_balls import ContractionProof
from nnpop.model.costs import afford
from nnpop.model.network import Network
from nnpop.verification.l2.policy import POLICY
from nnpop.verification.l2.sectors import Sectors
from nnpop.verification.l2.splitting import Splitting
from nnpop.verification.l2.weights import (
    PowerMethod,
    contracting,
    contraction_of,
    weights_from_norms,
)
from nnpop.verification.progress import QueryProgress


@dataclass(frozen=True)
class _Found:
    """Bounds on some outputs, which hold if the contraction does."""

    least: Floats
    proof: ContractionProof


class BallSearch:
    """The work on the open clauses, with the neuron bounds as they are now.

    A clause is bounded by one of its rows, the largest at its best input.
    """

    def __init__(self, progress: QueryProgress, network: Network, *, is_by_layers: bool) -> None:
        self._progress = progress
        self._is_by_layers = is_by_layers
        self._lagrangian = BallLagrangian(network, progress.query.domain, progress.bounds)
        self._sectors = Sectors.of(self._lagrangian, is_by_layers=is_by_layers)
        self._owners = progress.query.clauses.owners
        self._at_center = network(self._lagrangian.ball.center)

    def run(self, *, is_for_all: bool) -> None:
        """Tune weights for the hardest clause, try them on the others, and so on.

        Unless it is for all, it ends at the first clause that a decision leaves open.
        """
        progress = self._progress
        if not np.isfinite(self._sectors.halves).all():
            return
        for clause in filter(progress.is_open, progress.open):
            splitting = self._start(self._rows([clause]))
            if not self._is_by_layers:
                splitting = self._tuned(splitting)
            if progress.is_open(clause):
                self._prove(splitting)
            is_lost = progress.is_open(clause) and progress.query.is_decision and not is_for_all
            if self._is_by_layers or is_lost:
                return

    def _rows(self, clauses: list[int]) -> Ints:
        values = self._lagrangian.network(self._progress.best_points(clauses))
        is_member = self._owners == np.array(clauses)[:, None]
        return np.asarray(np.where(is_member, values, -np.inf).argmax(axis=1))

    def _start(self, rows: Ints) -> Splitting:
        cells = POLICY.arrays * len(rows) * sum(self._lagrangian.network.sizes)
        afford("the multipliers of an l2 bound", cells=cells)
        splitting = Splitting(self._lagrangian, self._sectors, rows)
        splitting.weights = weights_from_norms(splitting)
        return splitting

    def _tuned(self, splitting: Splitting) -> Splitting:
        """The state of the power method whose weights gave the best bound."""
        method = PowerMethod(splitting, self._progress.rng)
        best = copy.copy(splitting)
        least = np.full(1, -np.inf)
        for steps, noise in POLICY.rounds:
            for _ in range(steps):
                method.step(noise)
            trial = self._within(splitting, POLICY.rooms[0])
            found = self._polished(trial, is_scaled=False).least
            gains = found - least
            if gains > 0:
                best = trial
                least = found
            is_met = self._progress.counterexample is not None
            if is_met or self._is_settled(splitting.outputs, least, np.abs(gains)):
                break
        return best

    def _within(self, splitting: Splitting, room: float) -> Splitting:
        """A copy whose weights seem to be a contraction."""
        trial = copy.copy(splitting)
        trial.weights = contracting(splitting, room, is_by_norms=self._is_by_layers)
        return trial

    def _contraction(self, splitting: Splitting) -> Contraction:
        exact = contraction_of(splitting.weights, self._sectors, is_by_norms=self._is_by_layers)
        return replace(exact, gains=_shortened(exact.gains), spreads=_shortened(exact.spreads))

    def _prove(self, splitting: Splitting) -> None:
        """Prove a contraction near the splitting's, and offer all bounds that it leads to."""
        for room in POLICY.rooms:
            trial = self._within(splitting, room)
            contraction = self._contraction(trial)
            if contraction.is_proved(self._lagrangian.hidden):
                break
        else:
            return
        others = self._progress.open
        if not self._is_by_layers:
            self._offer(self._polished(trial, is_scaled=False))
            others = [each for each in others if each != self._owners[trial.outputs[0]]]
        count = max(1, int(POLICY.most_cells / sum(self._lagrangian.network.sizes)))
        for start in range(0, len(others), count):
            if self._progress.counterexample is None:
                rows = self._rows(others[start : start + count])
                self._offer(self._polished(trial.for_outputs(rows), is_scaled=True))

    def _polished(self, splitting: Splitting, *, is_scaled: bool) -> _Found:
        """Step with fixed weights, or with only their scales free, and keep each output's best."""
        contraction = self._contraction(splitting)
        rows = splitting.outputs
        least = np.full(len(rows), -np.inf)
        best = _multipliers(splitting)
        for _ in range(POLICY.most_looks):
            for _ in range(POLICY.steps_per_look):
                splitting.pull()
                splitting.advance()
                if is_scaled:
                    changes = np.exp(POLICY.scale_rate * splitting.violations.clip(-1, 1))
                    splitting.scales = splitting.scales * changes
            multipliers = _multipliers(splitting)
            found = self._lagrangian.least(rows, contraction, multipliers)
            gains = found - least
            for field in fields(best):
                getattr(best, field.name)[gains > 0] = getattr(multipliers, field.name)[gains > 0]
            least = np.fmax(least, found)
            if self._is_settled(rows, least, np.abs(gains)):
                break
        points = self._lagrangian.ball.center + np.nan_to_num(splitting.moves)
        self._progress.offer_points(self._progress.query.domain.nearest(points))
        return _Found(least, ContractionProof(contraction, rows, best))

    def _is_settled(self, rows: Ints, least: Floats, changes: Floats) -> bool:
        """Whether each bound is high enough, or changes too little for more work to pay."""
        checkpoint()
        gaps = np.array([self._progress.enough(each) for each in self._owners[rows]]) - least
        is_moving = changes > POLICY.least_gain * np.abs(self._at_center[rows] - least)
        if self._progress.query.is_decision:
            is_moving &= POLICY.patience * changes > gaps
        return not (is_moving & (gaps >= 0)).any()

    def _offer(self, found: _Found) -> None:
        """Offer the bounds, with a proof for just those that are the best so far."""
        clauses = self._owners[found.proof.rows]
        is_kept = found.least > self._progress.margins[clauses]
        given = found.proof.multipliers
        kept = Multipliers(*(getattr(given, field.name)[is_kept] for field in fields(given)))
        proof = ContractionProof(found.proof.contraction, found.proof.rows[is_kept], kept)
        method = "l2-layers" if self._is_by_layers else "l2-sdp"
        for clause, margin in zip(clauses[is_kept], found.least[is_kept], strict=True):
            self._progress.offer_margin(int(clause), float(margin), method, proof)


def _multipliers(splitting: Splitting) -> Multipliers:
    return Multipliers(
        scales=splitting.scales.copy(),
        of_ball=splitting.scales * splitting.weights.of_ball,
        moves=_shortened(splitting.moves),
        residuals=_shortened(splitting.residuals),
        pushes=_shortened(splitting.pushes),
    )


def _shortened(values: Floats) -> Floats:
    """With the digits of single precision, which a certificate stores in half the bytes."""
    fractions, exponents = np.frexp(values)
    return np.asarray(np.ldexp(fractions.astype(np.float32).astype(np.float64), exponents))
