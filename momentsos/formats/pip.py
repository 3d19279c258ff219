"""PIP files, and LP files, whose layout they extend with products and powers."""

import re

import numpy as np

from momentsos.algebra import Variables
from momentsos.errors import InputError
from momentsos.files.text import FilePath, format_ending, read_text, reading
from momentsos.formats.evaluation import evaluate
from momentsos.formats.pip_syntax import Model, parse_model
from momentsos.formats.rows import declared, ranged_problem
from momentsos.formats.syntax import Node, collector_paused, variables_in
from momentsos.model.problem import Problem
from momentsos.rigorous.enclosure import Enclosure
from momentsos.rigorous.literals import of_decimals

_SOLVER_BANNER = re.compile(r"\s*\\\s(SCIP\sSTATISTICS|File\swritten\sby\sHiGHS)")


def read_pip(path: FilePath) -> Problem:
    """Read a `.pip` or an `.lp` file. What solvers read in different ways is refused."""
    with reading(path) as file, collector_paused():
        text = read_text(file)
        model = parse_model(text, is_lp=format_ending(path) == ".lp")
        roots = [model.objective, *(row.body for row in model.rows)]
        variables = _variables(model, roots, is_by_solver=bool(_SOLVER_BANNER.match(text)))
        lower = _bounds([row.lower or "-inf" for row in model.rows])
        upper = _bounds([row.upper or "inf" for row in model.rows])
        rows = evaluate(roots, variables, variables.positions)
        return ranged_problem(model.sense, rows, lower, upper)


def _variables(model: Model, roots: list[Node], is_by_solver: bool) -> Variables:
    mentions = variables_in([*roots, *(bound.body for bound in model.bounds)])
    names = dict.fromkeys(node.text for node in mentions)
    for heading in model.headings_among_names:
        if heading in names:
            raise InputError(
                f"line {heading.line}: {heading} is both a variable and the heading of a section, "
                "which solvers read differently; rename the variable"
            )
    lower, upper = _stated_bounds(model)
    for name, heading in model.integers:
        # From a person, such a name is more likely a slip than a variable that nothing uses.
        if name not in names and not is_by_solver:
            raise InputError(f"line {name.line}: {name} is not a variable of the model")
        names.setdefault(name.value)
        if heading.type == "BINARY":
            if float(lower.get(name, 0)) < 0 or float(upper.setdefault(name, "1")) > 1:
                raise InputError(
                    f"line {name.line}: the binary {name} has a bound outside 0 to 1, which "
                    "solvers read differently; remove the bound, or list it under General"
                )
        elif heading.lower().startswith("int") and name not in upper:
            raise InputError(
                f"line {name.line}: under {heading} and with no upper bound, CPLEX takes {name} "
                "for a binary and other solvers do not; list it under General or Binary"
            )
    integers = {name.value for name, _ in model.integers}
    return declared(
        list(names),
        _bounds([lower.get(name, "0") for name in names]),
        _bounds([upper.get(name, "inf") for name in names]),
        np.array([name in integers for name in names], dtype=bool),
    )


def _stated_bounds(model: Model) -> tuple[dict[str, str], dict[str, str]]:
    """The lower and the upper bounds by name. As in the solvers, the last one counts."""
    lower: dict[str, str] = {}
    upper: dict[str, str] = {}
    for bound in model.bounds:
        name = bound.body.text
        if (bound.lower, bound.upper) == ("-inf", "inf") and upper.get(name, "inf") != "inf":
            raise InputError(
                f"line {bound.body.line}: solvers differ on whether free removes the upper bound "
                f"of {name}; put this line before that bound, or remove one of them"
            )
        if bound.lower is not None:
            lower[name] = bound.lower
        if bound.upper is not None:
            upper[name] = bound.upper
    # Programs differ on whether this drops the default lower bound or is infeasible.
    for bound in model.bounds:
        name = bound.body.text
        if name not in lower and float(upper[name]) < 0:
            raise InputError(
                f"line {bound.body.line}: the upper bound of {name} is below the default lower "
                "bound 0; give a lower bound, or -inf"
            )
    return lower, upper


def _bounds(texts: list[str]) -> Enclosure:
    return of_decimals(texts, "bounds", allow_infinite=True)
