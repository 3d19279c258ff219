"""Handing a program to a solver."""

from momentsos.runtime.stages import stage
from momentsos.runtime.threads import one_thread_pool
from momentsos.sdp.cascade import cascade_of
from momentsos.sdp.dimensions import Dimensions
from momentsos.sdp.fixed_diagonal import fixed_diagonal
from momentsos.sdp.outside.catalogue import OUTSIDE
from momentsos.sdp.program import Program
from momentsos.sdp.solution import Settings, Solution


def solve(program: Program, solver: str = "auto", settings: Settings | None = None) -> Solution:
    """Solve a program with any of `SOLVERS`."""
    if solver in OUTSIDE:
        _require_room(program, solver)
    elif solver not in ("interior", "splitting"):
        sizes = Dimensions.of(program).with_structure_of(program, solver)
        solver = sizes.solver(solver, accurate=True)
    return run(program, solver, settings or Settings())


@stage("solver")
def run(program: Program, solver: str, settings: Settings) -> Solution:
    """With a solver that is known to take the program. The imports keep Numba off short paths."""
    with one_thread_pool():
        if solver in OUTSIDE:
            return _run_outside(program, solver, settings)
        if solver == "arrow":
            from momentsos.sdp.arrow import solver as arrow

            return arrow.solve(program, settings)
        if solver == "splitting":
            from momentsos.sdp.splitting import solver as splitting

            return splitting.solve(program, settings)
        if solver == "interior":
            from momentsos.sdp.interior import solver as interior

            return interior.solve(program, settings)
        if fixed_diagonal(program) is None and (cascade := cascade_of(program)):
            from momentsos.sdp.lowrank import cascading

            return cascading.solve(program, cascade, settings)
        from momentsos.sdp.lowrank import solver as lowrank

        return lowrank.solve(program, settings)


def _run_outside(program: Program, solver: str, settings: Settings) -> Solution:
    """On the face, as these solvers too lose accuracy without an interior."""
    from momentsos.sdp.interior.face import Face
    from momentsos.sdp.outside import solver as outside

    if not program.groups:
        return outside.solve(program, solver, settings)
    face = Face(program)
    if face.is_proper:  # it has new factors
        _require_room(face.program, solver)
    return face.restore(outside.solve(face.program, solver, settings))


def _require_room(program: Program, solver: str) -> None:
    Dimensions.of(program).require_memory(solver, None, "the program", "Try a smaller one.")
