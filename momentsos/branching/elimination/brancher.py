"""The brancher that splits as its plan says, and solves each leaf by bucket elimination."""

from collections.abc import Sequence

import numpy as np

from momentsos.arrays import Ints
from momentsos.branching.cases import CaseBrancher, CaseGrowth, CaseNode, Trunk
from momentsos.branching.elimination.plan import POLICY, Plan, best_plan
from momentsos.presolve.domains import with_implied_integers, with_variables_at_bounds
from momentsos.proof.derivation import Derivation
from momentsos.proof.schema import InvalidCertificateError
from momentsos.proof.trees.cases import Case
from momentsos.proof.trees.elimination import Buckets, expanded_terms, minimum
from momentsos.proof.trees.elimination_grids import Grid, Ordered
from momentsos.proof.trees.lifting import Columns, Lifting
from momentsos.proof.trees.splits import Interval
from momentsos.tree.brancher import Growth


class EliminationBrancher(CaseBrancher[None]):
    """It proves no finite bound before its last leaf, but its time is known before it starts."""

    name = "bucket elimination"

    def __init__(self, trunk: Trunk, derivation: Derivation, plan: Plan) -> None:
        super().__init__(trunk, derivation)
        self.plan = plan
        self.forecast_seconds = plan.seconds

    def start(self, cutoff: float) -> CaseGrowth[None]:
        """The root, which is solved at once if the plan has no split."""
        growth: CaseGrowth[None] = Growth(nodes=1)
        root = self.root(None)
        if self.plan.leaves == 1:
            root = self._solved(root, cutoff, growth)
        growth.children.append(root)
        return growth

    def expand(self, nodes: Sequence[CaseNode[None]], cutoff: float) -> CaseGrowth[None]:
        """Split a node that is too large, and solve one that is not."""
        growth: CaseGrowth[None] = Growth()
        for node in nodes:
            grid = Grid.of(self.lifting, node.case)
            variables = self.plan.order.variables
            if node.deductions:
                # Rounding errors kept it open, and they shrink with the box.
                if self.trunk.polisher is not None and (grid.counts[variables] > 1).any():
                    self._halve(node, grid, variables, growth)
                else:
                    self.give_up(node, growth)
            elif len(crowded := self._crowded_group(grid)):
                self._halve(node, grid, crowded, growth)
            else:
                growth.children.append(self._solved(node, cutoff, growth))
        return growth

    def _crowded_group(self, grid: Grid) -> Ints:
        """The variables of a group that has more values than the plan allows; none if none has."""
        problem = self.lifting.problem
        ordered = Ordered.of(expanded_terms(problem), problem.ceilings, grid, self.plan.order)
        excess = np.array(ordered.axes.counts) / self.plan.counts[ordered.groups]
        if excess.max(initial=0) <= 1 or not excess.all():
            return ordered.variables[:0]
        return ordered.variables[np.flatnonzero(np.equal(ordered.axes.owners, excess.argmax()))]

    def _halve(
        self, node: CaseNode[None], grid: Grid, variables: Ints, growth: CaseGrowth[None]
    ) -> None:
        """Split the one of these variables that has the most values."""
        variable = int(variables[np.argmax(grid.counts[variables])])
        step = float(grid.steps[variable])
        above = float(grid.first[variable] + step * (grid.counts[variable] // 2))
        record, children = self.split(node, Interval(variable, above - step, above))
        growth.records.append(record)
        growth.children += children
        growth.nodes += len(children)

    def _solved(
        self, node: CaseNode[None], cutoff: float, growth: CaseGrowth[None]
    ) -> CaseNode[None]:
        found = minimum(self.lifting, node.case, self.plan.order)
        growth.seconds += self.plan.leaf_seconds
        if found.point is not None and found.bound < cutoff:
            self.try_point(found.point, growth, polish=False)
        # Another machine may add in another order.
        return self.deduced(node, Buckets(*self.plan.order, found.bound - found.error))


def elimination_brancher(trunk: Trunk) -> EliminationBrancher | None:
    """None unless each variable may be taken to have few values, and the treewidth is small."""
    if not trunk.derivation.problem.is_boxed:
        return None
    derivation = with_variables_at_bounds(with_implied_integers(trunk.derivation))
    problem = derivation.problem
    lifting = Lifting(problem, Columns.plain())
    grid = Grid.of(lifting, Case(*lifting.box()))
    if not np.isfinite(grid.counts[problem.occurring]).all() or not grid.counts.all():
        return None
    if sum(flat.expanded_counts.sum() for flat in problem.polynomials()) > POLICY.most_terms:
        return None
    try:
        plan = best_plan(expanded_terms(problem), problem.ceilings, grid)
    except InvalidCertificateError:  # its values would overflow
        return None
    return None if plan is None else EliminationBrancher(trunk, derivation, plan)
