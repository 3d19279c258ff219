"""The GPU path: on a GPU where CuPy finds one, and always on a stand-in for CuPy."""

import sys
from dataclasses import replace

import cupy_stand_in
import networkx as nx
import numpy as np
import pytest
from click.testing import CliRunner
from programs import assert_optimal, planted, two_by_two, unit_diagonal

import momentsos as ms
import nnpop
from momentsos import sdp
from momentsos.cli.main import main
from momentsos.linalg.devices import device_named

CUDA = sdp.Settings(device="cuda", tolerance=1e-9)


@pytest.fixture(autouse=True)
def _forget_the_device():
    yield
    device_named.cache_clear()


@pytest.fixture(params=["stand-in", "gpu"])
def cuda(request, monkeypatch):
    if request.param == "gpu":
        try:
            device_named("cuda")
        except ms.InputError as error:
            pytest.skip(str(error))
        yield
    else:
        cupy_stand_in.install(monkeypatch)
        yield
        assert cupy_stand_in.created


@pytest.mark.parametrize("solver", ["interior", "splitting"])
@pytest.mark.parametrize("free", [0, 3])
def test_a_planted_optimum_is_found(cuda, solver, free, monkeypatch):
    monkeypatch.setattr("momentsos.sdp.interior.array_schur._CELLS_AT_ONCE", 150)
    program, value = planted(4, free)
    solution = sdp.solve(program, solver, CUDA)
    assert_optimal(program, solution, 1e-5)
    assert solution.dual_value == pytest.approx(value, rel=1e-6)
    start = sdp.Start(solution.factors, solution.dual)
    assert sdp.solve(program, solver, sdp.Settings(device="cuda", start=start)).status == "optimal"


def test_interior_takes_the_same_steps_as_on_the_cpu(cuda, monkeypatch):
    program = unit_diagonal(0, 70)
    compiled = sdp.solve(program, "interior", replace(CUDA, device="cpu"))
    monkeypatch.setattr("momentsos.sdp.interior.spaces.spares", lambda *_: True)
    solution, expected = (
        sdp.solve(program, "interior", replace(CUDA, device=d)) for d in ("cuda", "cpu")
    )
    assert solution.iterations == expected.iterations == compiled.iterations
    np.testing.assert_allclose(solution.dual, expected.dual, atol=1e-6)
    infeasible = two_by_two([(0, 0, 0, 1), (1, 1, 1, 1), (2, 0, 1, 1)], [1, 1, 2])
    assert sdp.solve(infeasible, "interior", CUDA).status == "primal_infeasible"


def chain():
    x = ms.variables("x", 40, lower=-1, upper=1)
    problem = ms.minimize(np.cos(np.arange(38)) @ (x[2:] * x[1:-1] * x[:-2]))
    return problem, {"order": 2, "sparsity": "correlative"}


def torus():
    graph = nx.grid_2d_graph(15, 15, periodic=True)
    graph.add_node("alone")
    return ms.maxcut(graph), {"order": 1, "solver": "lowrank"}


def complete():
    x = ms.variables("x", 15, domain="spin")
    matrix = np.random.default_rng(0).normal(size=(15, 15))
    return ms.minimize(x @ matrix @ (x + 1)), {"order": 2, "solver": "splitting"}


@pytest.mark.parametrize("case", [chain, torus, complete])
def test_bounds_are_proved_and_equal_those_of_the_cpu(cuda, case):
    problem, options = case()
    result = ms.solve(problem, device="cuda", **options)
    assert ms.check(result.certificate)
    assert result.bound == pytest.approx(ms.solve(problem, **options).bound, rel=1e-5)


def test_networks_pass_the_device_on(cuda):
    rng = np.random.default_rng(0)
    network = nnpop.Network([rng.normal(size=(6, 4)), rng.normal(size=(2, 6))])
    bounds = [
        nnpop.lipschitz(network, norm=2, method="shor", solver="interior", device=d).bound
        for d in ("cuda", "cpu")
    ]
    assert bounds[0] == pytest.approx(bounds[1], rel=1e-6)


def test_a_missing_library_or_gpu_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    result = CliRunner().invoke(main, ["solve", "--min", "x^2", "--device", "cuda"])
    assert result.exit_code == 2
    assert "cupy-cuda12x" in result.output

    def fail(_):
        raise RuntimeError("cudaErrorNoDevice")

    cupy_stand_in.install(monkeypatch)
    monkeypatch.setattr(sys.modules["cupy"], "zeros", fail)
    with pytest.raises(ms.InputError, match="an NVIDIA GPU and its driver: cudaErrorNoDevice"):
        ms.solve(ms.minimize(ms.variables("x", 1)[0] ** 2), device="cuda")
    with pytest.raises(ms.InputError, match="device must be one of cpu, cuda"):
        ms.solve(ms.minimize(ms.variables("x", 1)[0] ** 2), device="gpu")
