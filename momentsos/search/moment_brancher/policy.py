"""Every number that the moment brancher goes by. Times are estimates, in seconds."""

from dataclasses import dataclass

from momentsos.model.problem import Problem


@dataclass(frozen=True)
class MomentPolicy:
    """The tuning of the moment brancher."""

    looseness: float = 0.03
    """A node that will be split is solved to this share of its distance from the cutoff."""
    room: float = 0.01
    """A stated bound is this share of the gap tolerance below the proved one."""
    quick_node: float = 0.25
    """Up to this time for a node, both children are bounded at once."""
    points_share: float = 0.2
    """Of all the time, for local searches from the moments."""
    rounds_ahead: float = 3.0
    """Rounds of cuts or subsets end once this many more like the last would not prune the node."""
    most_plans: int = 16
    """That many plans are kept for later nodes."""

    least_share: float = 0.15
    """Of an interval, for each child."""
    least_share_at_point: float = 0.01
    """The same for a split at the best point."""
    narrowest: float = 1e-8
    """Relative to its ends, an interval this narrow is not split."""
    farthest: float = 1e9
    """Nor is an open side beyond this."""
    reach: float = 2.0
    """An open side is cut off this many times farther out than the moments are."""
    fraction_weight: float = 0.1
    """The variance that an integer counts as having when its mean is halfway between two values."""
    least_variance: float = 1e-6
    """Below this, on a box of [-1, 1], the moments are those of a point."""

    most_terms: int = 50_000
    most_node: float = 3.0
    """By default, a problem with more terms or with slower nodes is left to other branchers."""
    dense_terms: int = 50
    most_dense_node: float = 40.0
    dense_head_start: float = 100.0
    """With that many terms for each variable, and a degree above 2, no other tree has a chance.
    A node may then take the first time, if the run has it, and the tree has the second alone."""
    most_moments: int = 5000
    """In one clique. A relaxation with more is not even built to be measured."""
    free_solve: float = 0.02
    """A solve this quick costs no more than the rest of its node."""
    splits_before_trial: int = 8
    trial_share: float = 0.25
    """A higher degree is tried on one node after that many splits, for this share of the time."""

    node_overhead: float = 0.015
    seconds_per_term: float = 5e-6
    iteration_overhead: float = 3e-4
    round_overhead: float = 0.02
    """For finding what a round adds."""


POLICY = MomentPolicy()


def is_dense_polynomial(problem: Problem) -> bool:
    """Whether it has few variables, most of them real, in very many terms of high degree."""
    table = problem.variables
    has_many_terms = problem.term_count >= POLICY.dense_terms * len(table)
    is_mostly_real = 2 * table.is_real.sum() > len(table)
    return bool(has_many_terms and is_mostly_real and not problem.is_quadratic)
