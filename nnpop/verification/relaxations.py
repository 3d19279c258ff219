"""A clause's margin as a polynomial problem, and the relaxations of it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import momentsos as ms
from momentsos.rigorous import Enclosure
from nnpop.formulations.circuit import Neuron
from nnpop.formulations.lift import Lifted, lift
from nnpop.model.activations import Interval
from nnpop.model.domains import Domain
from nnpop.model.mondeq import Model
from nnpop.verification.task import Task, margin_of

RELAXATIONS = ("lp", "sdp", "sdp-layers", "sdp+", "qc", "sos")
ORDER_1: dict[str, Any] = {"order": 1, "sparsity": "dense", "presolve": False}
_PRODUCT_ROUNDS = 8


def lifted_for(
    task: Task, method: str, bounds: Sequence[Interval] = (), watched: Sequence[Neuron] = ()
) -> Lifted:
    is_plain = method in ("sdp", "sdp+", "qc")
    return lift(
        task.model,
        task.domain,
        bounds or task.bounds,
        compress=method in ("sdp", "sos"),
        declare=not is_plain,
        watched=watched,
    )


def constraints_for(lifted: Lifted, method: str) -> list[ms.Constraint]:
    if method != "lp":
        return lifted.constraints
    return [*(each for each in lifted.of_domain if each.expression.degree < 2), *lifted.linear]


def quadratic_problem(
    model: Model,
    domain: Domain,
    bounds: Sequence[Interval],
    linear: Enclosure,
    matrix: Enclosure,
    method: str,
) -> tuple[ms.Problem, Lifted]:
    """Minimise the negative of linear @ y + y @ matrix @ y, over the outputs y."""
    lifted = lift(model, domain, bounds, declare=method == "sos")
    y = lifted.outputs
    return ms.minimize(-(linear @ y + y @ (matrix @ y)), lifted.constraints), lifted


def problem_of(task: Task, lifted: Lifted, clause: int, constraints: Any) -> ms.Problem:
    rows, (lower, upper) = task.rows(clause), task.bounds[-1]
    if len(rows) == 1:
        return ms.minimize(lifted.outputs[rows[0]], constraints)
    least = ms.as_polynomial(Enclosure.exact(lower[rows].max()))
    most = ms.as_polynomial(Enclosure.exact(upper[rows].max()))
    share = ms.variables("margin")
    margin = least + (most - least) * share
    inside = [share * share <= share] if lifted.is_bare else [share >= 0, share <= 1]
    return ms.minimize(margin, [constraints, inside, margin >= lifted.outputs[rows]])


def relax(task: Task, method: str, clauses: Sequence[int] | None = None) -> None:
    """The open clauses, the hardest first. A decision ends at the first that is not refuted."""
    if not task.open or task.overflows:
        return
    lifted = lifted_for(task, method)
    for clause in task.open if clauses is None else clauses:
        if task.left <= 0 or task.counterexample is not None:
            return
        _solve(task, lifted, clause, method)
        if task.is_decision and clause in task.open:
            return


def _solve(task: Task, lifted: Lifted, clause: int, method: str) -> None:
    problem = problem_of(task, lifted, clause, constraints_for(lifted, method))
    own = ORDER_1 | solver_for(problem)
    if method == "lp":
        own = {"krivine": 1, "sparsity": "dense"}
    elif method == "sdp+":
        own = ORDER_1 | {"products": True, "rounds": _PRODUCT_ROUNDS}
    elif method == "sdp-layers":
        own = {"order": 1, "cliques": _layer_cliques(lifted)}
    elif method == "sos":
        own = {} if task.options.keys() & {"order", "level", "subsets"} else {"order": 2}
    if "cliques" in own:
        shared = [name for name in problem.variables.names if name[0] not in "dz"]
        own["cliques"] = [[*clique, *shared] for clique in own["cliques"]]
    is_reused = task.is_decision and method in ("sdp", "qc")
    result = task.reusable = task.solve(
        problem, clause, start=task.reusable if is_reused else None, **own
    )
    task.record(margin_of(result), method, clause)
    task.results[clause], task.lifted = result, lifted
    if result.estimate is not None:
        task.estimates[clause] = result.estimate
    try_mean(task, lifted, problem, result)


def solver_for(problem: ms.Problem) -> dict[str, Any]:
    """`arrow` suits these problems, unless they are so small that constraints outnumber moments."""
    size, count = len(problem.occurring), problem.inequalities.size + problem.equalities.size
    return {"solver": "arrow"} if count + 2 * size < size**2 / 2 else {}


def try_mean(task: Task, lifted: Lifted, problem: ms.Problem, result: ms.Result) -> None:
    """The relaxation's mean input is often a good attack."""
    domain, moving = task.domain, task.domain.radii > 0
    names = {problem.variables.names[i] for i in problem.occurring}
    is_used = np.array([f"dx[{i}]" in names for i in range(len(lifted.dx))], dtype=bool)
    if result.moments and len(lifted.dx) == moving.sum() and is_used.any():
        offsets = np.zeros(len(moving))
        offsets[np.flatnonzero(moving)[is_used]] = result.moments(lifted.dx[is_used])
        points = domain.center + domain.radii * np.outer([1, 2, 1e3], np.nan_to_num(offsets))
        task.try_points(domain.nearest(points))


def _layer_cliques(lifted: Lifted) -> list[list[str]]:
    """Each layer with all that it reads. Stable neurons make that more than the layer before."""
    circuit = lifted.circuit
    names = np.array(
        [f"{name}[{i}]" for name in ("dx", "z") for i in range(len(getattr(lifted, name)))]
    )
    cliques = []
    for rows, own in [
        *((circuit.inner[stage], stage) for stage in circuit.stages),
        (circuit.outer, slice(0)),
    ]:
        is_member = np.asarray(rows.mid.any(axis=0) | rows.radius.any(axis=0))[1:]
        is_member[circuit.inputs :][own] = True
        cliques.append(names[is_member].tolist())
    return cliques
