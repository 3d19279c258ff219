"""The exact mixed-integer program, by HiGHS. Its optimum is an estimate, and proves nothing."""

import numpy as np
from scipy import sparse

from momentsos import InputError
from momentsos.runtime.native_output import silenced
from nnpop.formulations.lift import lift
from nnpop.model.activations import Relu
from nnpop.verification.task import Task


def solve_milp(task: Task, clause: int) -> None:
    """In dx, the values z, a binary for each unstable ReLU, and the margin."""
    from scipy.optimize import Bounds, LinearConstraint, milp  # slow to import

    domain = task.domain
    if not domain.is_box or not all(isinstance(each, Relu) for each in task.model.activations):
        raise InputError("the method milp takes ReLUs, on a box or an l-inf ball")
    circuit = lift(task.model, domain, task.bounds).circuit
    (lower, upper), inputs, count = (
        circuit.of_neurons(task.bounds[:-1]),
        circuit.inputs,
        len(circuit.neurons),
    )
    inner, outer = circuit.inner.mid, circuit.outer.mid[task.rows(clause)]
    # HiGHS drops small coefficients, and its gap is in absolute terms too.
    offset = outer[:, 0].max()
    unit = np.abs(outer[:, 1:]).max(initial=0) or 1.0
    outer = np.column_stack([outer[:, 0] - offset, outer[:, 1:]]) / unit
    values = np.eye(count, inputs + count, inputs)
    rows = sparse.block_array(
        [
            [sparse.csr_array(inner[:, 1:] - values), None, None],  # a <= z
            [
                sparse.csr_array(values - inner[:, 1:]),
                sparse.diags_array(-lower),
                None,
            ],  # z <= a - l (1 - d)
            [sparse.csr_array(values), sparse.diags_array(-upper), None],  # z <= u d
            [sparse.csr_array(outer[:, 1:]), None, -np.ones((len(outer), 1))],
        ]
    )
    limits = np.concatenate([-inner[:, 0], inner[:, 0] - lower, np.zeros(count), -outer[:, 0]])
    lengths = inputs, count, count, 1
    with silenced():
        found = milp(
            np.repeat([0, 0, 0, 1], lengths),
            constraints=LinearConstraint(rows, ub=limits),
            integrality=np.repeat([0, 0, 1, 0], lengths),
            bounds=Bounds(
                np.repeat([-1, 0, 0, -np.inf], lengths), np.repeat([1, np.inf, 1, np.inf], lengths)
            ),
            options={"time_limit": min(max(task.left, 1e-3), 1e9), "mip_rel_gap": 1e-7},
        )
    if found.x is not None:
        offsets = np.zeros(len(domain.center))
        offsets[domain.radii > 0] = found.x[:inputs]
        task.try_points(domain.nearest((domain.center + domain.radii * offsets)[None]))
    if found.success:
        task.estimates[clause] = float(offset + unit * found.fun)
