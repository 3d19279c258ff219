"""`solve` and `relax`."""

import time
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from momentsos.errors import InputError, TooLargeError
from momentsos.files.output import new_figure, require_writable, try_writing, write_figure
from momentsos.files.text import FilePath, format_ending
from momentsos.formats import ENDINGS
from momentsos.model.instances import memo_of
from momentsos.model.problem import Problem
from momentsos.options import Options
from momentsos.proof.derivation import Derivation
from momentsos.relaxation.candidates import Candidates, first_relaxation
from momentsos.relaxation.plan import Relaxation
from momentsos.relaxation.planners import planner_for
from momentsos.relaxation.spec import FixedOrder
from momentsos.results import history
from momentsos.results.progress_line import verbose_line
from momentsos.results.result import Result
from momentsos.runtime.budget import Budget, OutOfTimeError, Stopped
from momentsos.runtime.memo import remembering
from momentsos.runtime.run import running
from momentsos.runtime.stages import timing
from momentsos.runtime.workers import Workers
from momentsos.sdp import Machine, assuming
from momentsos.search.climb import climb
from momentsos.search.node import Outcome
from momentsos.search.report import bare_result, result_of
from momentsos.search.rounds import NamedRounds, RuleRounds
from momentsos.search.run import Run
from momentsos.tree.parallel import Crew
from momentsos.validation import require_choice


def solve(
    problem: Problem,
    *,
    certificate: FilePath | None = None,
    plot: FilePath | None = None,
    verbose: bool = False,
    **options: Any,
) -> Result:
    """Bound a problem, with proof, and find its best point. The keywords are those of `Options`.

    `certificate` is a file to write the proof to, and `plot` one for `Result.plot`; if writing
    fails, the result's message says so. `verbose` shows the command's progress line.
    A time limit or Ctrl-C ends the run with the best result so far.
    """
    require_choice("verbose", verbose, (True, False))
    if verbose:
        with verbose_line(Options.of(options).progress) as line:
            options = options | {"progress": line.show}
            result = solve(problem, certificate=certificate, plot=plot, **options)
            line.latest = result.last_progress()
        return result
    if certificate is not None:
        require_writable(certificate)
        _require_no_model(certificate)
    if plot is not None:
        new_figure(history.INCHES, plot)
        require_writable(plot, [certificate])
    parsed = Options.of(options)
    began = time.perf_counter()
    problem = parsed.instance(problem)
    workers = Workers.of(parsed.workers, parsed.scheduler)
    with (
        running(parsed.seconds, parsed.memory_limit) as budget,
        assuming(Machine(budget.threads, parsed.device)),
        timing() as watch,
        remembering(memo_of(problem)),
        Crew.of(workers) as crew,
    ):
        result = _solved(problem, parsed, budget, crew).knowing_parameters()
        result = replace(result, message=f"{result.message} {crew.note}".strip())
        result = replace(result, seconds=time.perf_counter() - began, stages=watch.seconds)
    if plot is not None:
        note = try_writing(lambda: write_figure(result.plot(), plot, history.DOTS_PER_INCH))
        result = replace(result, message=f"{result.message} {note}".strip())
    if certificate is None:
        return result
    if (proof := result.certificate) is None:
        note = "Nothing was proved, so no certificate was written."
    else:
        from momentsos.proof.files import write_certificate  # a command starts sooner without it

        with Budget().applied():  # no limit may lose a proof that has been found
            note = try_writing(lambda: write_certificate(proof, certificate))
    return replace(result, message=f"{result.message} {note}".strip())


def relax(problem: Problem, **options: Any) -> Relaxation:
    """The relaxation that `solve` would start with: its blocks, size and memory, unsolved."""
    parsed = Options.of(options)
    with (
        running(parsed.time_limit, parsed.memory_limit) as budget,
        assuming(Machine(budget.threads, parsed.device)),
    ):
        try:
            return first_relaxation(planner_for(parsed.instance(problem), parsed.relaxation))
        except OutOfTimeError:
            raise TooLargeError("the relaxation cannot be built within the time limit") from None


def _require_no_model(path: FilePath) -> None:
    """A problem does not know the file that it was read from, so no such file is replaced."""
    is_model = format_ending(path) in ENDINGS and Path(path).is_file()
    if is_model and not zipfile.is_zipfile(path):
        raise InputError(f"{path}: a certificate would replace this problem file; name another")


def _solved(problem: Problem, options: Options, budget: Budget, crew: Crew) -> Result:
    """The best result that the run has, whether it ends by itself, at a limit or by Ctrl-C."""
    run = None
    try:
        run = Run(planner_for(problem, options.relaxation), options, budget, crew)
        run.points.take_start()
        stopped = _follow_options(run)
        stopped = run.stopped or stopped
        if not (run.incumbent.is_done or run.unboxed.unbounded or budget.is_cancelled):
            stopped = run.forest.grow() or stopped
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
            return climb(run) if run.options.is_automatic else _solve_named(run)
    except OutOfTimeError:
        return Stopped.TIME_LIMIT
    except TooLargeError:
        if run.last is None and not _has_other_answer(run):
            raise
        return Stopped.MEMORY


def _has_other_answer(run: Run) -> bool:
    """Where no relaxation fits: a tree's bound, or the points that a time limit asked for."""
    options = run.options
    if not options.is_automatic:
        return False
    if options.branches and run.forest.grow() is not None:
        return True
    return run.points.has_looked and (options.time_limit is not None or not options.branches)


def _solve_named(run: Run) -> Stopped:
    """The relaxation that the options name, and the rounds that they ask for."""
    planner = run.planner
    named = NamedRounds(planner)
    if isinstance(planner.spec.hierarchy, FixedOrder):
        run.answer_cheaply_first(Candidates(planner))
    outcome = run.solve(named.first())
    stopped = outcome.stopped
    for make_rounds in named.stages:
        if run.is_over:
            break
        rounds = make_rounds(outcome)
        if isinstance(rounds, RuleRounds):
            return _follow_rule(run, rounds, outcome, named.most or 0)
        outcome, stopped = run.tighten(rounds, outcome, most=named.most)
    return stopped


def _follow_rule(run: Run, rounds: RuleRounds, outcome: Outcome, count: int) -> Stopped:
    """Each round is solved, whatever it gains or costs."""
    for _ in range(count):
        if run.is_over or (relaxation := rounds.following(outcome)) is None:
            break
        outcome = run.solve(relaxation, outcome)
    return outcome.stopped
