"""`solve` and `relax`."""

import math
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from momentsos.errors import InputError
from momentsos.files.output import require_writable, try_writing
from momentsos.files.text import FilePath, format_ending
from momentsos.formats import ENDINGS
from momentsos.model.problem import Problem
from momentsos.options import Options
from momentsos.proof.files import write_certificate
from momentsos.relaxation.plan import Choice, Relaxation
from momentsos.relaxation.planner import Planner
from momentsos.results.result import Result
from momentsos.runtime.budget import Stopped
from momentsos.runtime.interrupts import safe_interrupts
from momentsos.runtime.stages import timing
from momentsos.runtime.threads import one_thread_pool
from momentsos.search.climbing import Climb
from momentsos.search.ladder import Ladder
from momentsos.search.refining import adaptive_rounds, product_rounds, sublevel_rounds
from momentsos.search.run import Run


def solve(problem: Problem, *, certificate: FilePath | None = None, **options: Any) -> Result:
    """Bound a problem, with proof, and find its best point. The keywords are those of `Options`.

    `certificate` is a file to write the proof to; if that fails, the result's message says so.
    A time limit or Ctrl-C ends the run with the best result so far.
    """
    if certificate is None:
        return _solved(problem, options)
    require_writable(certificate)
    _require_no_model(certificate)
    result = _solved(problem, options)
    if (proof := result.certificate) is None:
        note = "Nothing was proved, so no certificate was written."
    else:
        note = try_writing(lambda: write_certificate(proof, certificate))
    return replace(result, message=f"{result.message} {note}".strip())


def _require_no_model(path: FilePath) -> None:
    """A problem does not know the file that it was read from, so no such file is replaced."""
    is_model = format_ending(path) in ENDINGS and Path(path).is_file()
    if is_model and not zipfile.is_zipfile(path):
        raise InputError(f"{path}: a certificate would replace this problem file; name another")


def _solved(problem: Problem, options: dict[str, Any]) -> Result:
    # Overflow shows as a proof that fails or a point that is refused, so it needs no warning.
    with safe_interrupts(), one_thread_pool(), np.errstate(all="ignore"), timing() as watch:
        result = Run(problem, Options.of(options)).finish(_follow_options)
        return replace(result, stages=watch.seconds)


def _follow_options(run: Run) -> Stopped:
    planner, options = run.planner, run.options
    order = planner.first_order
    if planner.derivation.is_contradictory:
        run.ledger.record(planner.derivation.prove_infeasible(None))
        return Stopped.CONVERGED
    if options.is_automatic:
        return Climb(run)()
    if options.has_rule:
        return run.solve_all(sublevel_rounds(planner))
    outcome = run.attempt(Ladder(planner).single(order))
    stopped = outcome.stopped
    if options.products:
        outcome, stopped = run.adapt(product_rounds(planner, outcome), outcome, math.inf)
    if options.subsets == "adaptive":
        stopped = run.adapt(adaptive_rounds(planner, outcome, run.deadline), outcome, math.inf)[1]
    return stopped


def relax(problem: Problem, **options: Any) -> Relaxation:
    """The relaxation that `solve` would start with: its blocks, size and memory, unsolved."""
    with one_thread_pool(), np.errstate(all="ignore"):
        return first_relaxation(Planner.of(problem, Options.of(options)))


def first_relaxation(planner: Planner) -> Relaxation:
    if planner.options.has_rule:
        return next(sublevel_rounds(planner))
    if not planner.options.is_automatic:
        return Ladder(planner).single(planner.first_order)
    first = next(Ladder(planner).rungs(planner.first_order))
    return planner.plan(first) if isinstance(first, Choice) else first
