"""Solves a problem file with SCIP, on one thread, and prints the outcome as JSON.

    python benchmarks/scip.py FILE SECONDS

SCIP gets the polynomials that momentsos reads, and the same relative gap tolerance.
"""

import json
import math
import sys

import pyscipopt

import momentsos as ms

GAP = 1e-5


def expressions(polynomials, x):
    terms = polynomials.flat.expanded
    summands = [[] for _ in range(terms.size)]
    columns = terms.owners.tolist(), terms.monomials.tolist(), terms.coefficients.mid.tolist()
    for owner, row, coefficient in zip(*columns, strict=True):
        summands[owner].append(math.prod((x[i] for i in row if i >= 0), start=coefficient))
    return [pyscipopt.quicksum(parts) for parts in summands]


def model_of(problem):
    model = pyscipopt.Model()
    model.hideOutput()
    table = problem.variables
    x = []
    for number, (lower, upper) in enumerate(zip(table.lower, table.upper, strict=True)):
        if table.is_spin[number]:
            x.append(2 * model.addVar(vtype="B") - 1)
            continue
        kind = "B" if table.is_binary[number] else "I" if table.is_integer[number] else "C"
        ends = (end if math.isfinite(end) else None for end in (lower, upper))
        x.append(model.addVar("", kind, *ends))
    for expression in expressions(problem.inequalities, x):
        model.addCons(expression >= 0)
    for expression in expressions(problem.equalities, x):
        model.addCons(expression == 0)
    (objective,) = expressions(problem.objective, x)
    if objective.degree() > 1:
        level = model.addVar(lb=None)
        model.addCons(problem.sense.sign * (level - objective) >= 0)
        objective = level
    model.setObjective(objective, str(problem.sense))
    return model


def outcome(problem, seconds):
    model = model_of(problem)
    model.setParam("limits/time", seconds)
    model.setParam("limits/gap", GAP)
    model.optimize()
    status = model.getStatus()
    bound = model.getDualbound()
    return {
        "status": "optimal" if status == "gaplimit" else status,
        "bound": None if model.isInfinity(abs(bound)) else bound,
        "value": model.getPrimalbound() if model.getNSols() else None,
        "nodes": model.getNTotalNodes(),
        "seconds": model.getSolvingTime(),
    }


if __name__ == "__main__":
    print(json.dumps(outcome(ms.read(sys.argv[1]), float(sys.argv[2]))))
