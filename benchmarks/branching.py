"""Branch and bound with default settings on one core, beside SCIP and serial BiqBin.

    python benchmarks/branching.py run rows.jsonl minlplib --data FOLDER --limit 10
    python benchmarks/branching.py run rows.jsonl biqmac --data FOLDER --limit 600 \\
        --solver momentsos --solver biqbin --biqbin PROGRAM
    python benchmarks/branching.py report rows.jsonl --profile profile.png

Each run has a process of its own, forked from one that has loaded the kernels. Its time leaves out
reading the file and compiling, and includes the proof. A row is appended as its run ends, and a
later command skips the rows that are there. Several commands at once share the work.
"""

import fcntl
import json
import multiprocessing
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

import biqbin
import click
import networkx as nx
from branching_report import Row, compared, contradiction, profile, tables
from branching_sets import HALVES, SETS, Instance
from models import box_quadratic, quartic, spins
from textbook import knapsack, spread_points
from threadpoolctl import threadpool_limits

import momentsos as ms
from momentsos.files.output import write_figure

_KEY = ("set", "file", "solver", "limit")
_GRACE_SECONDS = 120
"""Past its limit, a run is killed after this long. A kernel may have to be compiled in it."""
_WARM_UP_SECONDS = 2
_NOTHING = {"status": "failed", "bound": None, "value": None, "nodes": None}


def warm_up() -> None:
    """Compile or load the kernels, on problems that are in no set."""
    graph = ms.maxcut(nx.gnp_random_graph(60, 0.5, seed=0))
    others = box_quadratic(40), quartic(6), spins(14), knapsack(25), spread_points(4)
    for problem in (graph, *others):
        ms.solve(problem, time_limit=_WARM_UP_SECONDS)


def by_momentsos(instance: Instance, limit: float, workers: int) -> Row:
    problem = instance.problem()
    watch = ms.Budget()  # its clock stands still during compilation
    fields = ms.solve(problem, time_limit=limit, workers=workers).to_dict()
    kept = {name: fields[name] for name in (*_NOTHING, "stopped", "relaxation")}
    return kept | {"seconds": watch.elapsed}


def by_scip(instance: Instance, limit: float) -> Row:
    import scip  # it needs the extra `peers`

    return scip.outcome(instance.problem(), limit)


def by_biqbin(instance: Instance, limit: float, program: Path) -> Row:
    return biqbin.outcome(program, instance.path, limit)


def _answer(solve: Callable[[], Row], pipe: Connection) -> None:
    try:
        pipe.send(solve())
    except Exception as error:
        pipe.send({"error": repr(error)})


def in_child(solve: Callable[[], Row], limit: float, method: str) -> Row:
    """A crash or an overrun becomes a row."""
    context = multiprocessing.get_context(method)
    here, there = context.Pipe(duplex=False)
    child = context.Process(target=_answer, args=(solve, there))
    child.start()
    there.close()
    try:
        found = here.recv() if here.poll(limit + _GRACE_SECONDS) else {"error": "it overran"}
    except EOFError:
        found = {"error": "it crashed"}
    finally:
        child.kill()
        child.join()
    return _NOTHING | {"seconds": limit} | found


def stored(path: Path) -> list[Row]:
    return list(map(json.loads, path.read_text().splitlines())) if path.exists() else []


@contextmanager
def claimed(path: Path, head: Row) -> Iterator[bool]:
    """Whether this row is neither stored nor being run. It locks one byte of a file for it."""
    key = [head[name] for name in _KEY]
    with Path(f"{path}.lock").open("w") as lock:
        try:
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, zlib.crc32(repr(key).encode()))
        except OSError:
            yield False
            return
        yield all([row[name] for name in _KEY] != key for row in stored(path))


def described(instance: Instance) -> Row:
    problem = instance.problem()
    return {
        "half": instance.half,
        "sense": str(problem.sense),
        "has_integers": not problem.variables.is_real.all(),
        "references": instance.references(),
    }


@click.group(help=__doc__.splitlines()[0])
def main() -> None:
    pass


@main.command()
@click.argument("rows", type=click.Path(dir_okay=False, path_type=Path))
@click.argument("sets", nargs=-1, required=True, type=click.Choice(list(SETS)))
@click.option("--data", required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--limit", default=10.0, help="Seconds for each run.")
@click.option(
    "--solver",
    "solvers",
    multiple=True,
    default=("momentsos", "scip"),
    type=click.Choice(["momentsos", "scip", "biqbin"]),
    help="May be repeated. By default momentsos and scip; biqbin runs only biqmac.",
)
@click.option(
    "--biqbin", "program", type=click.Path(exists=True, resolve_path=True, path_type=Path)
)
@click.option("--only", default="", metavar="REGEX", help="Just the files whose names match.")
@click.option("--half", type=click.Choice(HALVES))
@click.option("--core", "cores", multiple=True, type=int, help="Keep to this core, or these.")
@click.option("--workers", default=1, help="For momentsos.")
@click.option(
    "--cold", is_flag=True, help="Start momentsos afresh, so that loading kernels counts."
)
def run(rows, sets, data, limit, solvers, program, only, half, cores, workers, cold) -> None:
    """Append the missing rows to the file ROWS."""
    if "biqbin" in solvers and program is None:
        raise click.UsageError("the solver biqbin needs --biqbin PROGRAM")
    if cores:
        os.sched_setaffinity(0, cores)
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    threadpool_limits(1)
    ours = (
        "momentsos" + (f", {workers} workers" if workers > 1 else "") + (", cold" if cold else "")
    )
    runners = {
        "momentsos": (ours, partial(by_momentsos, workers=workers), "spawn" if cold else "fork"),
        "scip": ("SCIP", by_scip, "fork"),
        "biqbin": ("BiqBin", partial(by_biqbin, program=program), "fork"),
    }
    jobs = [
        (name, instance, solver)
        for name in sets
        for instance in SETS[name](data)
        for solver in solvers
        if re.search(only, instance.name) and half in (None, instance.half)
        if solver != "biqbin" or name == "biqmac"
    ]
    if "momentsos" in solvers:
        warm_up()
    for name, instance, solver in jobs:
        label, solve, method = runners[solver]
        head = {"set": name, "file": instance.name, "solver": label, "limit": limit}
        with claimed(rows, head) as is_missing:
            if is_missing:
                found = in_child(partial(solve, instance, limit), limit, method)
                _append(rows, head | found | described(instance))


def _append(path: Path, row: Row) -> None:
    with path.open("a") as file:
        file.write(json.dumps(row) + "\n")
    facts = (f"{name} {row[name]}" for name in ("bound", "value", "nodes"))
    fault = contradiction(row) or row.get("error")
    click.echo(
        f"{row['file']}, {row['solver']}: {row['status']} in {row['seconds']:.2f} s, "
        f"{', '.join(facts)}{f'; WRONG: {fault}' if fault else ''}"
    )


@main.command()
@click.argument("rows", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--only", default="", metavar="REGEX", help="Just the files whose names match.")
@click.option("--profile", "picture", metavar="OUT.png", help="Draw the performance profile.")
def report(rows: Path, only: str, picture: str | None) -> None:
    """Print the tables of ROWS. The exit status is 1 if momentsos contradicts a known value."""
    chosen = [row for row in stored(rows) if re.search(only, row["file"])]
    if not compared(chosen):
        raise click.UsageError("no file has a row from each solver")
    click.echo("\n".join(tables(chosen)))
    if picture:
        write_figure(profile(chosen), picture, dpi=130)
    sys.exit(any(contradiction(row) for row in chosen if "momentsos" in row["solver"]))


if __name__ == "__main__":
    main()
