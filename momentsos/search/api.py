"""`solve` and `relax`."""

import time
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any, assert_never

from momentsos.errors import InputError, TooLargeError
from momentsos.files.output import new_figure, require_writable, try_writing, write_figure
from momentsos.files.text import FilePath, format_ending
from momentsos.formats import ENDINGS
from momentsos.model.problem import Problem
from momentsos.options import Options
from momentsos.proof.derivation import Derivation
from momentsos.proof.files import write_certificate
from momentsos.relaxation.candidates import Candidates, first_relaxation
from momentsos.relaxation.plan import Relaxation
from momentsos.relaxation.planner import Planner
from momentsos.relaxation.spec import Automatic, FixedOrder, Krivine, SublevelRule
from momentsos.results import history
from momentsos.results.result import Result
from momentsos.runtime.budget import Budget, OutOfTimeError, Stopped
from momentsos.runtime.run import running
from momentsos.runtime.stages import timing
from momentsos.search.climb import climb
from momentsos.search.policy import POLICY
from momentsos.search.report import bare_result, result_of
from momentsos.search.rounds import AdaptiveRounds, RltRounds, RuleRounds
from momentsos.search.run import Run


def solve(
    problem: Problem,
    *,
    certificate: FilePath | None = None,
    plot: FilePath | None = None,
    **options: Any,
) -> Result:
    """Bound a problem, with proof, and find its best point. The keywords are those of `Options`.

    `certificate` is a file to write the proof to, and `plot` one for `Result.plot`; if writing
    fails, the result's message says so.
    A time limit or Ctrl-C ends the run with the best result so far.
    """
    if certificate is not None:
        require_writable(certificate)
        _require_no_model(certificate)
    if plot is not None:
        new_figure(history.INCHES, plot)
        require_writable(plot, [certificate])
    parsed = Options.of(options)
    began = time.perf_counter()
    with running(parsed.seconds, parsed.memory_limit) as budget, timing() as watch:
        result = _solved(problem, parsed, budget)
        result = replace(result, seconds=time.perf_counter() - began, stages=watch.seconds)
    if plot is not None:
        note = try_writing(lambda: write_figure(result.plot(), plot, history.DOTS_PER_INCH))
        result = replace(result, message=f"{result.message} {note}".strip())
    if certificate is None:
        return result
    if (proof := result.certificate) is None:
        note = "Nothing was proved, so no certificate was written."
    else:
        with Budget().applied():  # no limit may lose a proof that has been found
            note = try_writing(lambda: write_certificate(proof, certificate))
    return replace(result, message=f"{result.message} {note}".strip())


def relax(problem: Problem, **options: Any) -> Relaxation:
    """The relaxation that `solve` would start with: its blocks, size and memory, unsolved."""
    parsed = Options.of(options)
    with running(parsed.time_limit, parsed.memory_limit):
        try:
            return first_relaxation(Planner.of(problem, parsed.relaxation))
        except OutOfTimeError:
            raise TooLargeError("the relaxation cannot be built within the time limit") from None


def _require_no_model(path: FilePath) -> None:
    """A problem does not know the file that it was read from, so no such file is replaced."""
    is_model = format_ending(path) in ENDINGS and Path(path).is_file()
    if is_model and not zipfile.is_zipfile(path):
        raise InputError(f"{path}: a certificate would replace this problem file; name another")


def _solved(problem: Problem, options: Options, budget: Budget) -> Result:
    """The best result that the run has, whether it ends by itself, at a limit or by Ctrl-C."""
    run = None
    try:
        run = Run(Planner.of(problem, options.relaxation), options, budget)
        stopped = _follow_options(run)
        stopped = run.stopped or stopped
        if stopped in (Stopped.TIME_LIMIT, Stopped.MEMORY) and options.time_limit is not None:
            run.spend_spare_time()
    except OutOfTimeError:
        stopped = Stopped.TIME_LIMIT
    except KeyboardInterrupt:
        budget.cancel()
    if budget.is_cancelled:
        stopped = Stopped.INTERRUPTED
    with Budget().applied():  # what has been found is reported, however late it is
        if run is None:
            return bare_result(problem, Derivation.start(problem).prove_box_bound(), stopped)
        run.conclude(stopped)
        return result_of(run, Stopped.INTERRUPTED if budget.is_cancelled else stopped)


def _follow_options(run: Run) -> Stopped:
    """A relaxation that cannot be built in time or fit in memory ends the strategy."""
    planner = run.planner
    planner.require_order()
    if planner.derivation.is_contradictory:
        run.incumbent.offer_certificate(planner.derivation.prove_infeasible(None))
        return Stopped.CONVERGED
    if planner.problem.variables.is_binary.any():  # presolve had no time to make them spins
        return Stopped.TIME_LIMIT
    try:
        with run.planning_budget.applied():
            match hierarchy := planner.spec.hierarchy:
                case Automatic():
                    return climb(run)
                case SublevelRule():
                    return _follow_rule(run, hierarchy)
                case FixedOrder():
                    return _solve_order(run, hierarchy)
                case Krivine():
                    return run.solve(first_relaxation(planner)).stopped
                case _:
                    assert_never(hierarchy)
    except OutOfTimeError:
        return Stopped.TIME_LIMIT
    except TooLargeError:
        has_answer = run.options.is_automatic and run.points.has_looked
        if run.last is None and not has_answer:
            raise
        return Stopped.MEMORY


def _follow_rule(run: Run, hierarchy: SublevelRule) -> Stopped:
    rounds = RuleRounds(run.planner, hierarchy)
    count = hierarchy.rounds or (POLICY.rule_rounds if hierarchy.level is None else 1)
    outcome = run.solve(rounds.current())
    for _ in range(count - 1):
        if run.is_over or (relaxation := rounds.following(outcome)) is None:
            break
        outcome = run.solve(relaxation, outcome)
    return outcome.stopped


def _solve_order(run: Run, hierarchy: FixedOrder) -> Stopped:
    planner = run.planner
    candidates = Candidates(planner)
    run.answer_cheaply_first(candidates)
    outcome = run.solve(candidates.built(candidates.first()))
    stopped = outcome.stopped
    if hierarchy.has_rlt:
        outcome, stopped = run.tighten(RltRounds(planner), outcome, most=hierarchy.rounds)
    if hierarchy.is_adaptive and not run.is_over:
        level = hierarchy.level
        levels = (POLICY.cut_level, POLICY.subset_level) if level is None else (level, level)
        rounds = AdaptiveRounds(planner, outcome, *levels)
        _, stopped = run.tighten(rounds, outcome, most=hierarchy.rounds)
    return stopped
