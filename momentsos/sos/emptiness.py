"""Certificates that a semialgebraic set is empty: -1 is shown to be nonnegative on it."""

import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from momentsos.errors import InputError, TooLargeError
from momentsos.model.problem import minimize
from momentsos.model.summary import Summarized
from momentsos.proof.certificate import Certificate
from momentsos.proof.derivation import check
from momentsos.runtime.budget import Stopped
from momentsos.sos.program import HIERARCHY_OPTIONS, SOLVER_OPTIONS, SosProgram, checked_options

FORMS = ("putinar", "stengle")
_ORDERS_TRIED = 3


@dataclass(frozen=True, repr=False)
class EmptinessResult(Summarized):
    certificate: Certificate | None
    """That no point meets the constraints. None says nothing about the set."""
    form: str
    order: int
    """The last that was tried."""
    stopped: Stopped
    seconds: float

    @property
    def is_empty(self) -> bool:
        """Whether that is proved."""
        return self.certificate is not None

    def summary_rows(self) -> list[tuple[str, str]]:
        return [
            ("set", "empty (proved)" if self.is_empty else "unknown: no certificate was found"),
            ("form", f"{self.form}, order {self.order}"),
            ("time", f"{self.seconds:.2f} s ({self.stopped})"),
        ]


def prove_empty(constraints: Any, form: str = "putinar", **keywords: Any) -> EmptinessResult:
    """Look for -1 = sum of g * (a sum of squares) + multiples of the equalities.

    Each g is 1 or an inequality in the form "putinar", and any product of them in "stengle".
    The options are those of `SosProgram`. With no order, the least and the next two are tried.
    """
    if not isinstance(form, str) or form not in FORMS:
        raise InputError(f"form must be one of {', '.join(FORMS)}, not {form!r}")
    start, problem = time.monotonic(), minimize(-1, constraints)
    options = checked_options(keywords, (*HIERARCHY_OPTIONS, *SOLVER_OPTIONS[:2]))
    hierarchy = {name: given for name, given in keywords.items() if name in HIERARCHY_OPTIONS}
    solving = {name: given for name, given in keywords.items() if name in SOLVER_OPTIONS}
    first, certificate = options.order or problem.minimum_order, None
    for order in range(first, first + (_ORDERS_TRIED if options.is_automatic else 1)):
        program, left = SosProgram(), start + options.seconds - time.monotonic()
        own = hierarchy | ({"order": order} if options.is_automatic else {})
        where = [problem.inequalities >= 0, problem.equalities == 0]
        program.nonnegative(-1, where, products=2 * order if form == "stengle" else 1, **own)
        try:
            result = program.solve(**solving | {"time_limit": max(left, 1e-9)})
        except TooLargeError:
            if order == first:
                raise
            stopped = Stopped.MEMORY
            break
        certificate, stopped = _as_emptiness(next(iter(result.certificates), None)), result.stopped
        if certificate or stopped in (Stopped.TIME_LIMIT, Stopped.INTERRUPTED):
            break
    stopped = Stopped.CONVERGED if certificate else stopped
    return EmptinessResult(certificate, form, order, stopped, time.monotonic() - start)


def _as_emptiness(certificate: Certificate | None) -> Certificate | None:
    """An identity that bounds -1 from below by more than -1 also shows that 0 is positive."""
    if certificate is None:
        return None
    claim = replace(certificate, bound=None)
    with np.errstate(all="ignore"):
        return claim if check(claim) else None
