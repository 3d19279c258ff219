"""`Task.optimize` without a licence: read the task, solve it here, and load the solution into it.

It follows MOSEK's manual, and shares no code with the adapter.
"""

import mosek
import numpy as np
from scipy import sparse

from momentsos import sdp

ITR = mosek.soltype.itr
STATUSES = {
    "optimal": mosek.solsta.optimal,
    "inaccurate": mosek.solsta.unknown,
    "primal_infeasible": mosek.solsta.prim_infeas_cer,
    "dual_infeasible": mosek.solsta.dual_infeas_cer,
}


def has_licence():
    with mosek.Task() as task:
        task.appendvars(1)
        try:
            task.optimize()
        except mosek.Error:
            return False
    return True


def scalar_data(task):
    """A with c as its last row, and which variables are free."""
    count = task.getnumvar()
    matrix = np.zeros((task.getnumcon() + 1, count))
    if not count:
        return matrix, np.zeros(0, dtype=bool)
    rows, columns, values = map(list, task.getatrip())
    matrix[rows, columns], matrix[-1] = values, task.getc()
    keys, lower, _ = task.getvarboundslice(0, count)
    is_free = np.array([key == mosek.boundkey.fr for key in keys])
    assert all((keys[j], lower[j]) == (mosek.boundkey.lo, 0) for j in np.flatnonzero(~is_free))
    return matrix, is_free


def block_groups(task):
    if not task.getnumbarvar():
        return []
    length, *of_constraints = task.getbarablocktriplet()
    entries = [np.array(part[:length]) for part in of_constraints]
    length, *of_cost = task.getbarcblocktriplet()
    costs = [np.full(length, sdp.COST), *(part[:length] for part in of_cost)]
    *places, values = map(np.append, entries, costs)
    matrices, blocks, rows, columns = np.array(places, dtype=np.int64)
    assert (rows >= columns).all()
    values = values * np.where(rows == columns, 1, 2)
    return [
        sdp.BlockGroup(
            task.getdimbarvarj(j),
            1,
            *(part[blocks == j] for part in (matrices, 0 * blocks, rows, columns, values)),
        )
        for j in range(task.getnumbarvar())
    ]


def optimize(task):
    assert task.getobjsense() == mosek.objsense.minimize
    keys, rhs, _ = task.getconboundslice(0, task.getnumcon())
    assert all(key == mosek.boundkey.fx for key in keys)
    (matrix, is_free), blocks, count = scalar_data(task), block_groups(task), len(rhs)
    groups, free = list(blocks), None
    # One more variable, which only costs, since `interior` needs a block.
    signed = np.column_stack([matrix[:, ~is_free], np.append(np.zeros(count), 1.0)])
    rows, members = np.nonzero(signed)
    matrices, corner = np.where(rows == count, sdp.COST, rows), 0 * rows
    entries = matrices, members, corner, corner, signed[rows, members]
    groups.append(sdp.BlockGroup(1, signed.shape[1], *entries))
    if is_free.any():
        free = sdp.FreeVariables(sparse.csr_array(matrix[:-1, is_free]), matrix[-1, is_free])
    tolerance = task.getdouparam(mosek.dparam.intpnt_co_tol_rel_gap)
    program = sdp.Program(tuple(groups), np.array(rhs), free)
    solution = sdp.solve(program, "interior", sdp.Settings(tolerance=tolerance))

    scalars, y = np.zeros(len(is_free)), solution.dual
    scalars[is_free] = solution.free
    scalars[~is_free] = solution.factors[-1].ravel()[:-1] ** 2
    reduced, zeros = matrix[-1] - y @ matrix[:-1], 0 * scalars
    task.putsolution(
        ITR,
        [mosek.stakey.fix] * count,
        [mosek.stakey.supbas] * len(scalars),
        [],
        *(rhs, scalars, y, y.clip(min=0), (-y).clip(min=0), reduced * ~is_free, zeros, zeros),
    )
    for j, (group, (factor,)) in enumerate(zip(blocks, solution.factors, strict=False)):
        task.putbarxj(ITR, j, lower_by_columns(factor @ factor.T))
        task.putbarsj(ITR, j, lower_by_columns(group.combination(np.append(-y, 1)).toarray()))
    if solution.status == "optimal":
        assert_mosek_agrees(task, solution)
    task.getsolsta = lambda _: STATUSES[solution.status]  # MOSEK has no way to load a status
    return mosek.rescode.ok


def lower_by_columns(matrix):
    return np.concatenate([matrix[j:, j] for j in range(len(matrix))])


def assert_mosek_agrees(task, solution):
    """MOSEK evaluates a solution without a licence, which checks the packing and the signs."""
    task.updatesolutioninfo(ITR)
    primal, *primal_errors, dual, of_rows, of_variables, of_blocks, _ = task.getsolutioninfo(ITR)
    np.testing.assert_allclose(
        [primal, dual], [solution.primal_value, solution.dual_value], rtol=1e-7, atol=1e-7
    )
    assert max(*primal_errors, of_rows, of_variables, of_blocks) < 1e-5
