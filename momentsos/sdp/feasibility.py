"""The test by which the low-rank solvers make sure of a feasible y, and the time kept for it."""

import math
from collections.abc import Callable
from dataclasses import replace

from scipy import sparse

from momentsos.rigorous.definiteness import cholesky_succeeds
from momentsos.runtime.budget import UNAFFORDABLE, Stopped, current_budget
from momentsos.sdp.solution import Settings, Solution

_SMALLEST_TO_TIME = 2000
"""The test of a smaller block takes no time to speak of."""
_SMALLEST_TO_KEEP_QUIET = 10_000
_QUIET_SECONDS = 8.0
"""So large a block shows no monitor its first iterates: one test can take as long as the run."""
_NOTICEABLE_SECONDS = 0.2
"""A quicker test fits in the moment that a run gets for wrapping up."""
_TRIAL_SHARE = 0.2
"""Of the time limit. By then a test must have passed, which shows how long one takes."""
_TEST_SHARE = 0.45
"""Of the time left. The caller's proof repeats the test, so a longer one is of no use."""
_TESTS_AT_THE_END = 3.5
"""The time kept back: for a test that fails, one that passes, and the caller's."""


class DefinitenessTest:
    """Cholesky's test of S. Its cost depends on the fill, which only a trial reveals."""

    def __init__(self, settings: Settings, size: int) -> None:
        self._settings = settings
        self._budget = settings.budget.child()
        self.is_large = size >= _SMALLEST_TO_TIME
        self._is_huge = size >= _SMALLEST_TO_KEEP_QUIET
        self._needs_trial = self.is_large
        self._seconds = 0.0
        self._refusal: Stopped | None = None

    @property
    def is_slow(self) -> bool:
        """Whether a test has taken long enough to be worth avoiding."""
        return self._seconds > _NOTICEABLE_SECONDS

    @property
    def is_affordable(self) -> bool:
        """Whether there is time for one more test, and for the caller's."""
        is_possible = math.isfinite(self._seconds)
        return not self.is_slow or (is_possible and current_budget().allows(2 * self._seconds))

    def passes(self, slack: sparse.csr_array) -> bool:
        """Whether S is definite. Raises OutOfTimeError or TooLargeError if that costs too much."""
        try:
            with current_budget().share(_TEST_SHARE).applied() as budget:
                is_definite = cholesky_succeeds(slack)
        except UNAFFORDABLE as error:
            self._refusal = Stopped.by(error)
            self._seconds = math.inf
            raise
        self._seconds = max(self._seconds, budget.elapsed)
        self._needs_trial &= not is_definite
        return is_definite

    def reason_to_stop(self, current: Callable[[], Solution]) -> Stopped | None:
        """As that of `Settings`, but in time for the last tests. `current` makes the trial."""
        if self._needs_trial and self._budget.elapsed > _TRIAL_SHARE * self._budget.total:
            self._needs_trial = False
            current()
        reserve = _TESTS_AT_THE_END * self._seconds if self.is_slow else 0.0
        settings = self._settings
        if self._is_huge and self._budget.elapsed < _QUIET_SECONDS and not self._seconds:
            settings = replace(settings, monitor=None)
        stopped = settings.reason_to_stop(current, reserve)
        return (self._refusal or stopped) if stopped is Stopped.TIME_LIMIT else stopped
