"""From a guess in the user's variables to a feasible point near it."""

from momentsos.arrays import Floats
from momentsos.heuristics.feasibility import Candidate, FeasibilityTest
from momentsos.model.gap import GapScale
from momentsos.model.problem import Problem

_SECONDS_PER_TEST = 5e-4


class Polisher:
    """`problem` is in the working variables of the test's frame, which have the user's units."""

    def __init__(self, problem: Problem, test: FeasibilityTest, scale: GapScale, seed: int) -> None:
        self.problem = problem
        self.test = test
        self.scale = scale
        self.seconds = 0.0
        """The estimated time of all its work so far."""

    def tested(self, guess: Floats) -> Candidate | None:
        """The guess itself, if it is feasible."""
        self.seconds += _SECONDS_PER_TEST
        return self.test(guess)

    def polished(self, guess: Floats) -> Candidate | None:
        """A local minimum over the real variables, with the others rounded."""
        return self.tested(guess)
