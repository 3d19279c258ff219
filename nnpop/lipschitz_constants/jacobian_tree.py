"""Branching on a bounded domain, with linear bounds on the Jacobian of each case.

It splits the inputs where they are few, and otherwise the neurons. A neuron's split gets a
multiplier, so a pattern that no input reaches is pruned as one that is not steep would be.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from momentsos.arrays import Bools, Floats, Ints
from momentsos.runtime.budget import checkpoint, current_budget
from momentsos.tree.brancher import Growth
from nnpop.bounds.ascent import falling_lengths
from nnpop.bounds.jacobian.cases import Evaluation, Root
from nnpop.bounds.jacobian.goals import LinearGoal, MatrixNorm
from nnpop.bounds.jacobian.wiring import WORK_PER_NEURON
from nnpop.certificates.proofs.jacobians import AimTree, JacobianProof
from nnpop.lipschitz_constants.case_trees import Case, CaseBrancher, Evidence, stored_trees
from nnpop.lipschitz_constants.deepest_points import SECONDS_PER_PROGRAM, DeepestPoints
from nnpop.lipschitz_constants.dual_search import PUSH, SETTINGS, DualSearch
from nnpop.lipschitz_constants.linear_pieces import affine_forms, gradients_at
from nnpop.lipschitz_constants.witness import Witness
from nnpop.model.costs import SECONDS_PER_PRODUCT
from nnpop.model.intervals import Interval


@dataclass(frozen=True)
class _Tuning:
    batch_share: float = 0.5
    """Of the time that is left, which the estimate for a batch may take up."""
    most_cuts: int = 4
    """Taken at once, while the tree is too small to fill a batch."""
    steps: int = 8
    first_length: float = 0.5
    push: float = 1.0
    """A unit step of a multiplier moves the bound by about this share of its gap."""
    least_gap: float = 0.02
    """As a share of the bound, in that rule."""
    few_inputs: int = 8
    """Up to this many are split, as long as more neurons than inputs are unstable."""
    least_width: float = 2.0**-24
    """As a share of the root's. No narrower interval is halved."""
    reach_weight: float = 0.3
    """In a neuron's score: of its effect on the whole gradient, beside that on the target."""
    inside: float = 1 - 1e-5
    """Points keep this far from the middle at most, which leaves room for a pair around them."""
    least_promise: float = 1e-7
    """A point must be steeper than all before it by this share to be made a witness."""
    seconds_per_layer: float = 1e-4
    """What a step spends on a layer, however small. The passes before take 12 steps' time."""
    seconds_per_row: float = 1e-7
    seconds_per_matrix: float = 6e-4


_TUNING = _Tuning()


@dataclass(frozen=True, eq=False)
class BoxCase(Case):
    """A case that is given by bounds on the inputs and on what the neurons receive."""

    limits: Floats
    """The lower and the upper flat bounds that the root and the path give."""
    hint: NDArray[np.float32] | Floats | None = None
    """The settings at which the dual search on its children starts."""

    @property
    def size(self) -> int:
        """The bytes that it holds."""
        arrays = self.limits, self.hint, self.evidence.proof
        return super().size + sum(array.nbytes for array in arrays if array is not None)

    def halves(self, row: int, point: float) -> list[BoxCase]:
        """The two cases that cover it. A point of NaN stands for the middle."""
        if math.isnan(point):
            point = float(self.limits[0, row] / 2 + self.limits[1, row] / 2)
        found = []
        for side in (-1, 1):
            limits = self.limits.copy()
            limits[0 if side > 0 else 1, row] = point
            path = (*self.path, (row, point, side))
            found.append(BoxCase(self.bound, self.evidence, path, None, limits, self.hint))
        return found


CaseGrowth = Growth[BoxCase, Evidence, Witness]


def _aims_of(cases: Sequence[BoxCase]) -> Ints:
    return np.array([case.evidence.aim for case in cases])


def _limits_of(cases: Sequence[BoxCase]) -> Interval:
    lower, upper = np.stack([case.limits for case in cases], axis=-1)
    return lower, upper


def _kept_rows(root: Root) -> Bools:
    """Stable neurons are folded away where that saves work."""
    wiring = root.wiring
    is_kept = root.unstable.copy()
    is_kept[wiring.rows[0]] = True
    neurons = int(root.unstable.sum())
    work = (wiring.inputs + neurons / 2) * neurons + WORK_PER_NEURON * is_kept.sum()
    return np.asarray(is_kept | (work > wiring.work) | (not root.whole.are_bounded))


class JacobianBrancher(CaseBrancher[BoxCase]):
    """For the largest aim of a goal. `witness_at` makes a witness of a steep input."""

    def __init__(
        self, root: Root, witness_at: Callable[[Floats], Witness] | None, *, is_recorded: bool
    ) -> None:
        self._is_kept = _kept_rows(root)
        self.root = root.reduced(self._is_kept)
        self.wiring = self.root.wiring
        super().__init__(root.goal.aims, is_recorded=is_recorded)
        self.attained = np.full(self.aims, -np.inf)
        """The most that each aim has been seen to reach. Not proved."""
        self._witness_at = witness_at
        self._widths = self.root.limits[1] - self.root.limits[0]
        self._programs = DeepestPoints()

    def proof(self, evidence: Sequence[Evidence], *, has_bounds: bool = False) -> JacobianProof:
        """That of the bounds which this evidence gives."""
        trees = tuple(
            AimTree(aim, splits, cases, np.array(multipliers))
            for aim, (splits, cases, multipliers) in stored_trees(evidence).items()
        )
        kept = None if self._is_kept.all() else np.flatnonzero(self._is_kept)
        return JacobianProof(has_bounds, self.root.height, kept, trees)

    def costs(self, aims: Ints, values: Floats) -> Floats:
        """What the tree is to see of upper bounds on these aims."""
        return -values

    def enough(self, aims: Ints, cutoff: float) -> Floats:
        """The bounds on these aims at which the tree prunes."""
        return np.full(len(aims), -cutoff)

    def seconds(self, cases: int) -> float:
        """The estimate for bounding that many at once."""
        wiring = self.wiring
        overhead = _TUNING.seconds_per_layer * (_TUNING.steps + 12) * len(wiring.links)
        targets = wiring.inputs + 2 * int(self.root.unstable.sum())
        each = _TUNING.seconds_per_row * (_TUNING.steps + 6) * wiring.size
        each += self.root.heads * SECONDS_PER_PRODUCT * targets * wiring.work
        is_matrix = isinstance(self.root.goal, MatrixNorm)
        return overhead + cases * (each + is_matrix * _TUNING.seconds_per_matrix)

    @property
    def _capacity(self) -> int:
        """The cases of the next batch, which is smaller if the time is nearly over."""
        seconds = _TUNING.batch_share * current_budget().left - self.seconds(0)
        return int(min(self.root.capacity, max(2, seconds / (self.seconds(1) - self.seconds(0)))))

    @property
    def batch_size(self) -> int:  # type: ignore[override]
        """Each has two children."""
        return self._capacity // 2

    def start(self, cutoff: float) -> CaseGrowth:
        """A case for each aim, with the bound of one pass. An unbounded one cannot be split."""
        values = self.root.bounds
        costs = self.costs(np.arange(self.aims), values)
        cuts = None if self.root.whole.are_bounded else ()
        limits = self.root.limits
        pairs = enumerate(zip(costs.tolist(), values.tolist(), strict=True))
        cases = [
            BoxCase(cost, Evidence(aim, value), (), cuts, limits) for aim, (cost, value) in pairs
        ]
        return Growth(cases, nodes=1)

    def expand_open(self, nodes: Sequence[BoxCase], cutoff: float) -> CaseGrowth:
        """Split each as often as fills a batch. One with a single pattern gets a linear program."""
        growth: CaseGrowth = Growth()
        depth = max(1, int(math.log2(self._capacity / max(len(nodes), 1))))
        cases: list[BoxCase] = []
        for node in nodes:
            if node.cuts is None or node.cuts:
                parts = [node]
                for cut in (node.cuts or ())[:depth]:
                    parts = [half for part in parts for half in part.halves(*cut)]
                cases += parts
            elif node.hint is not None and (pushed := self._examined(node, cutoff, growth)):
                cases.append(pushed)
            else:
                self.close(node, growth)
        if cases:
            checkpoint(self.seconds(len(cases)))
            growth.children = self._bounded(cases, cutoff, growth)
            growth.nodes = len(cases)
            growth.seconds += self.seconds(len(cases))
        return growth

    def _bounded(self, cases: list[BoxCase], cutoff: float, growth: CaseGrowth) -> list[BoxCase]:
        aims = _aims_of(cases)
        evaluation = self.root.evaluation(_limits_of(cases), aims)
        search = self._searched(evaluation, cases, self.enough(aims, cutoff))
        inherited = [case.evidence.value for case in cases]
        values = np.fmin(evaluation.with_multipliers(search.multipliers), inherited)
        if (is_open := self.costs(aims, values) < cutoff).any():
            points = search.maximiser[self.wiring.rows[0], is_open, 0]
            self._try_points(points, aims[is_open], cutoff, growth)
        both = search.multipliers.on_gradients, search.multipliers.on_received
        multipliers = np.concatenate([each[self.wiring.inputs :, :, 0] for each in both])
        hints = search.settings[..., 0].astype(np.float32)
        costs = self.costs(aims, values).tolist()
        found = []
        for at, (case, cuts) in enumerate(zip(cases, self._cuts(evaluation, search), strict=True)):
            evidence = case.evidence
            if values[at] < evidence.value:
                proof = multipliers[:, at].copy() if self.is_recorded else None
                evidence = Evidence(evidence.aim, float(values[at]), case.path, proof)
            # A case that a program has examined gets no other.
            hint = hints[..., at].copy() if case.cuts is None else None
            found.append(BoxCase(costs[at], evidence, case.path, cuts, case.limits, hint))
        return found

    def _searched(self, evaluation: Evaluation, cases: list[BoxCase], enough: Floats) -> DualSearch:
        goal = self.root.goal
        first = np.zeros((SETTINGS, self.wiring.size))
        hints = np.stack([first if case.hint is None else case.hint for case in cases], -1)
        targets, constants = evaluation.linear
        search = DualSearch(evaluation.single, targets, hints.astype(float)[..., None])
        known = np.fmin(evaluation.bounds, [case.evidence.value for case in cases])
        # With a target of 0, the search is for a bound below 0, which shows a case to be empty.
        gaps = np.ones(len(cases))
        lowest = -_TUNING.least_gap * gaps
        if isinstance(goal, LinearGoal):
            gradients = evaluation.backward.at(0)
            highest, lowest = (goal.unfinished(each, gradients) for each in (known, enough))
            sizes = np.abs(highest)
            gaps = np.fmax(np.fmin(highest - lowest, sizes), _TUNING.least_gap * sizes)
        pushes = np.nan_to_num(_TUNING.push * gaps / self._widths[:, None], posinf=0.0)
        lowest = np.where(known <= enough, np.inf, lowest - constants)
        lengths = falling_lengths(_TUNING.first_length, _TUNING.steps)
        search.run(lengths, pushes[..., None], lowest[:, None])
        return search

    def _try_points(self, points: Floats, aims: Ints, cutoff: float, growth: CaseGrowth) -> None:
        """Note how steep these columns are. The steepest gives a witness, if that may be better."""
        goal = self.root.goal
        points = self.inside(points)
        heads = goal.heads(aims)
        gradients = gradients_at(self.wiring, points.repeat(heads.shape[1], 1), heads.ravel())
        values = np.nan_to_num(goal.bounds((gradients, gradients), aims), nan=-np.inf)
        best = int(values.argmax())
        record = min(self.attained.max() * (1 + _TUNING.least_promise), -cutoff)
        np.maximum.at(self.attained, aims, values)
        if self._witness_at is not None and values[best] > record:
            point = points[:, best]
            witness = self._witness_at(
                point if self.root.height is None else point[:-1] / point[-1]
            )
            growth.witnesses.append((-witness.value, witness))

    def inside(self, points: Floats) -> Floats:
        """Columns near these, well within the domain."""
        whole = self.root.whole
        lower, upper = whole.at(self.wiring.rows[0])
        middle = lower / 2 + upper / 2
        points = np.nan_to_num(points).clip(lower, upper)
        for domain in whole.domains:
            points = domain.nearest(points.T).T
            middle = domain.middle[:, None]
        return np.asarray(middle + _TUNING.inside * (points - middle))

    @cached_property
    def _reach(self) -> Floats:
        """About how much each row changes with each input."""
        lower, upper = self.root.limits
        return np.abs(affine_forms(self.wiring, (lower, upper))[:, :-1])

    def _cuts(self, evaluation: Evaluation, search: DualSearch) -> list[list[tuple[int, float]]]:
        """A neuron's score is about how far its slope can move the bound."""
        wiring = self.wiring
        lower, upper = evaluation.forward.cases.lower, evaluation.forward.cases.upper
        sizes = np.maximum(-evaluation.backward.lower, evaluation.backward.upper)
        scores = sizes.reshape(wiring.size, -1, self.root.heads).sum(axis=2)
        effects = _TUNING.reach_weight * (self._reach @ self.root.goal.moving)[:, None]
        points = np.full(scores.shape, np.nan)
        scores[wiring.rows[0]] = 0
        for stage, outline in enumerate(evaluation.forward.outlines):
            rows = wiring.rows[stage + 1]
            lowest, highest = outline.slope_range
            effect = effects[rows] + np.abs(search.layers[stage].tangents[..., 0])
            is_wide = upper[rows] - lower[rows] > _TUNING.least_width * self._widths[rows, None]
            is_open = (lowest < highest) & (is_wide | (not outline.is_smooth))
            scores[rows] = np.where(is_open, (highest - lowest) * scores[rows] * effect, 0.0)
            points[rows] = wiring.activations[stage].split_points((lower[rows].T, upper[rows].T)).T
        scores = np.nan_to_num(scores)
        chosen = np.argsort(-scores, axis=0, kind="stable")[: _TUNING.most_cuts]
        is_valid = np.take_along_axis(scores, chosen, axis=0) > 0
        if self.root.goal.moving.sum() <= _TUNING.few_inputs:
            self._prefer_inputs(evaluation, scores, chosen, is_valid)
        columns = (
            each.T.tolist() for each in (chosen, np.take_along_axis(points, chosen, 0), is_valid)
        )
        return [
            [(row, point) for row, point, is_cut in zip(*column, strict=True) if is_cut]
            for column in zip(*columns, strict=True)
        ]

    def _prefer_inputs(
        self, evaluation: Evaluation, scores: Floats, chosen: Ints, is_valid: Bools
    ) -> None:
        """Choose inputs instead, by their share of the widths of the neurons with high scores."""
        cases = evaluation.forward.cases
        inputs = self.wiring.rows[0]
        widths = (cases.upper - cases.lower)[inputs]
        widths = np.where(widths > _TUNING.least_width * self._widths[inputs, None], widths, 0.0)
        shares = np.nan_to_num(scores / (self._reach @ widths), posinf=0.0)
        effects = widths * (self._reach.T @ shares)
        is_smooth = any(outline.is_smooth for outline in evaluation.forward.outlines)
        is_crowded = np.count_nonzero(scores, axis=0) > self.root.goal.moving.sum() + 1
        if self.root.height is not None:
            # All patterns meet at the origin, so none can be ruled out in a case that holds it.
            has_origin = ((cases.lower <= 0) & (cases.upper >= 0))[inputs].all(axis=0)
            effects[:, has_origin] = (widths / self._widths[inputs, None])[:, has_origin]
            is_crowded |= has_origin
        columns = np.flatnonzero((is_smooth | is_crowded) & (effects.max(axis=0) > 0))
        for turn in range(len(chosen)):
            chosen[turn, columns] = effects[:, columns].argmax(axis=0)
            effects[chosen[turn, columns], columns] /= 2
        is_valid[:, columns] = True

    def _examined(self, node: BoxCase, cutoff: float, growth: CaseGrowth) -> BoxCase | None:
        """For one pattern: try its deepest point, or give it the multipliers that rule it out."""
        wiring = self.wiring
        if not all(activation.is_piecewise_linear for activation in wiring.activations):
            return None
        cases = self.root.narrowed(_limits_of([node])).cases
        forms = affine_forms(wiring, (cases.lower[:, 0], cases.upper[:, 0]))
        box = node.limits[:, : wiring.inputs]
        center, radii = box.mean(axis=0), (box[1] - box[0]) / 2
        is_limit = node.limits != self.root.limits
        is_limit[:, : wiring.inputs] = radii > 0
        sides, rows = np.nonzero(is_limit)
        signs = 1.0 - 2 * sides
        constants = forms[rows, :-1] @ center + forms[rows, -1] - node.limits[sides, rows]
        found = self._programs.of(
            signs[:, None] * np.column_stack([forms[rows, :-1] * radii, constants])
        )
        growth.seconds += SECONDS_PER_PROGRAM + self.seconds(1) / 4
        if found is not None and found.depth >= 0:
            point = center + radii * found.point
            self._try_points(point[:, None], _aims_of([node]), cutoff, growth)
        if found is None or found.depth >= 0:
            return None
        hint = np.zeros((SETTINGS, wiring.size))
        pushes = 4 * abs(node.evidence.value) / -found.depth * signs * found.multipliers
        np.add.at(hint[PUSH], rows, pushes * (rows >= wiring.inputs))
        return replace(node, hint=hint)
