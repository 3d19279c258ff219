"""The subcommands of `momentsos`."""

from typing import Any

import click

from momentsos import formats
from momentsos.cli.group import CommandGroup
from momentsos.cli.options import (
    arithmetic_option,
    certificate_option,
    choice,
    combined,
    hierarchy_options,
    if_given,
    json_option,
    listed,
    solver_options,
    sweep_options,
    symmetry_option,
)
from momentsos.cli.start import start_option
from momentsos.cli.terminal import print_answer, report, run_and_report
from momentsos.errors import InputError, printable
from momentsos.model import graphs
from momentsos.model.problem import Problem, Sense
from momentsos.options import CLOSURES, SPARSITIES, Options
from momentsos.results.power_flow import PowerFlowResult
from momentsos.results.progress_line import progress_line
from momentsos.results.result import Result
from momentsos.search import api
from momentsos.sparsity.chordal import EXTENSIONS

relaxation_options = combined(
    hierarchy_options,
    click.option("--krivine", type=int, metavar="D", help="Solve the LP of this degree instead."),
    click.option("--products", is_flag=True, help="At order 1, add products of constraints."),
    click.option("--sparsity", type=choice(SPARSITIES), default="auto"),
    click.option("--chordal", type=choice(EXTENSIONS), default="min-degree"),
    click.option("--merge-cliques/--no-merge-cliques", default=None, help="Unite them if quicker."),
    click.option("--sparse-order", type=int, metavar="K", help="Steps of term sparsity."),
    click.option("--closure", type=choice(CLOSURES), default="chordal", help="Of term graphs."),
    symmetry_option,
    click.option(
        "--hermitian",
        type=choice(["yes", "no", "mixed"]),
        callback=lambda _context, _option, word: {"yes": True, "no": False}.get(word, word),
        help="The hierarchy of complex variables.",
    ),
    click.option("--presolve/--no-presolve", default=True, help="Scale and add implied bounds."),
    click.option(
        "--minimizers",
        type=choice(["any", "all"]),
        default="any",
        help="With all, raise the order until the list is complete.",
    ),
    click.option("--points/--no-points", default=True, help="Look for feasible points."),
    click.option("--feasibility-tolerance", type=float, default=Options.feasibility_tolerance),
    solver_options,
    json_option,
)
tree_options = combined(
    click.option(
        "--branch/--no-branch", default=None, help="By default, unless the relaxation is fixed."
    ),
    click.option("--workers", type=int, metavar="N", help="Processes for the tree; by default 1."),
    click.option("--scheduler", metavar="ADDRESS", help="Of a Dask cluster for the tree."),
    click.option("--plot", metavar="OUT", help="Draw the bound and the value against time."),
)


class _SolverGroup(CommandGroup):
    """Also takes the arguments of an AMPL solver, which begin with no subcommand."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        is_protocol = "-AMPL" in args or args == ["-="]
        return super().parse_args(ctx, ["ampl", "--", *args] if is_protocol else args)


@click.group(cls=_SolverGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(None, "-v", "--version", package_name="momentsos")
def main() -> None:
    """Proved bounds and good points for polynomial optimization problems.

    For AMPL, Pyomo and JuMP it is a solver: momentsos STUB -AMPL [NAME=VALUE]... solves STUB.nl
    and writes STUB.sol, and momentsos -= lists the names.
    """


@main.command(hidden=True)
@click.argument("arguments", nargs=-1)
def ampl(arguments: tuple[str, ...]) -> None:
    """Solve STUB.nl, and write STUB.sol."""
    from momentsos.cli.ampl import serve  # the other commands start sooner without it

    serve(arguments, solve)


@main.command()
@click.argument("file", required=False)
@click.option("--min", "minimized", metavar="EXPR", multiple=True, help="Minimise this.")
@click.option("--max", "maximized", metavar="EXPR", multiple=True, help="Maximise this.")
@click.option("--st", metavar="CONSTRAINT", multiple=True, help="Subject to this; may be repeated.")
@certificate_option
@tree_options
@start_option
@relaxation_options
def solve(
    file: str | None,
    minimized: tuple[str, ...],
    maximized: tuple[str, ...],
    st: tuple[str, ...],
    as_json: bool,
    **options: Any,
) -> None:
    """Solve a problem from FILE, or one typed as --min "x*y" --st "x^2 + y^2 <= 1"."""
    if len(minimized + maximized) != (1 if file is None else 0):
        raise InputError("give exactly one of FILE, --min EXPR and --max EXPR")
    if file is None:
        from momentsos.formats.expressions import parse_problem  # only this needs the parser

        sense = Sense.MINIMIZE if minimized else Sense.MAXIMIZE
        problem = parse_problem(sense, (minimized or maximized)[0], st)
    elif st:
        raise InputError("--st goes with --min or --max, not with a file")
    else:
        problem = formats.read(file)
    result = _solved(problem, options)
    tables = result.tables() if isinstance(result, PowerFlowResult) else ""
    report(f"{result}\n\n{tables}" if tables else result, result.to_dict(), as_json)


@main.command()
@click.argument("file")
@certificate_option
@tree_options
@start_option
@relaxation_options
def maxcut(file: str, as_json: bool, **options: Any) -> None:
    """Bound the maximum cut of the graph in FILE, and find a cut."""
    problem = graphs.maxcut(formats.read_graph(file))
    result = _solved(problem, options)

    cuts = {
        "names": problem.variables.names,
        "point": list(map(int, result.point.values())) if result.point else None,
        "minimizers": [list(map(int, point.values())) for point in result.minimizers],
    }
    report(result, result.to_dict() | cuts, as_json)


@main.command()
@click.argument("file")
@click.option("--tolerance", type=float, help="The relative error at which to stop.")
@solver_options
@json_option
def sdp(file: str, as_json: bool, **options: Any) -> None:
    """Solve the semidefinite program in FILE (SDPA sparse format). Nothing is proved."""
    from momentsos.plain_sdp import solve_sdpa  # the other commands start sooner without it

    with progress_line() as progress:
        result = solve_sdpa(file, progress=progress, **options)
    report(result, result.to_dict(), as_json)


@main.command()
@click.argument("file")
@click.option("-o", "--output", required=True, metavar="OUT", help="A .json or .dat-s file.")
@click.option("--maxcut", "is_graph", is_flag=True, help="FILE is a graph.")
@click.option("--allow-rounding", is_flag=True, help="Round coefficients that are not doubles.")
@relaxation_options
def export(
    file: str, output: str, is_graph: bool, allow_rounding: bool, as_json: bool, **options: Any
) -> None:
    """Write the problem in FILE as POEMA JSON (.json), or a relaxation for SDPA (.dat-s)."""
    if not output.lower().endswith((".json", ".dat-s")):
        raise InputError(f"{output}: end it in .json for the problem, or .dat-s for a relaxation")
    problem = graphs.maxcut(formats.read_graph(file)) if is_graph else formats.read(file)
    if output.lower().endswith(".json"):
        formats.write(problem, output, allow_rounding=allow_rounding)
        print_answer(f"wrote {printable(output)}", {"file": output}, as_json)
        return
    relaxation = api.relax(problem, **options)
    sign = problem.sense.sign * -relaxation.form.sign
    shift = float(0.0 - sign * relaxation.program.offset)
    meaning = f"relaxation's value = {sign:g} * (this program's value) {shift:+}"
    formats.write_sdpa(relaxation.program, output, meaning)
    fields = {"file": output, "sign": sign, "shift": shift}
    print_answer(f"wrote {printable(output)}\n{meaning}", fields, as_json)


def _solved(problem: Problem, options: dict[str, Any]) -> Result:
    with progress_line() as progress:
        return api.solve(problem, progress=progress, **options)


@main.command()
@click.argument("file", metavar="CERTIFICATE")
@arithmetic_option
@click.option("--problem", metavar="FILE", help="Require that it is about this problem.")
@click.option("--maxcut", "is_graph", is_flag=True, help="That FILE is a graph.")
@click.option("--identity", is_flag=True, help="Print a small proof's identity for SymPy.")
@json_option
def check(
    file: str, arithmetic: str, problem: str | None, is_graph: bool, identity: bool, as_json: bool
) -> None:
    """Prove the claim of a CERTIFICATE afresh. The exit status is 1 if that fails."""
    from momentsos.proof.check import recheck  # the other commands start sooner without it

    if is_graph and problem is None:
        raise InputError("--maxcut goes with --problem FILE")
    given = graphs.maxcut(formats.read_graph(problem)) if is_graph and problem else problem
    result = recheck(file, arithmetic=arithmetic, problem=given)
    shown = {"identity": result.identity_text()} if identity and result else {}
    report("\n\n".join([repr(result), *shown.values()]), result.to_dict() | shown, as_json)
    click.get_current_context().exit(0 if result else 1)


@main.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@listed("--sparsity", choice(SPARSITIES))
@listed("--chordal", choice(EXTENSIONS))
@listed("--sparse-order", int)
@listed("--closure", choice(CLOSURES))
@listed("--krivine", int)
@listed("--gap-tolerance", float)
@listed("--instance-seeds", int, help="For generators such as maxcut:60 or qubo:100:0.1.")
@symmetry_option
@click.option("--presolve/--no-presolve", default=None)
@click.option(
    "--branch/--no-branch", multiple=True, callback=if_given, help="Give both to compare."
)
@sweep_options
def sweep(files: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Solve each problem or graph at each combination of settings, into tables and plots."""
    from momentsos.experiments import api as sweeps  # the other commands start sooner without it

    run_and_report(sweeps.sweep, files, as_json, options)
