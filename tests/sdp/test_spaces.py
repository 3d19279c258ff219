import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from programs import assert_optimal, planted, two_by_two

import momentsos as ms
from momentsos import sdp
from momentsos.sdp.interior import spaces
from momentsos.sdp.transforms.factors import expanded

WAYS = {
    "compiled": {},
    "kernels": {"_LARGEST_COMPILED": 0},
    "arrays": {"spares": lambda *_: True},
}


@pytest.fixture(params=WAYS)
def way(request, monkeypatch):
    for name, value in WAYS[request.param].items():
        monkeypatch.setattr(spaces, name, value)
    made = []
    make = spaces.Stepper.of
    monkeypatch.setattr(spaces.Stepper, "of", lambda *args: made.append(make(*args)) or made[-1])
    yield
    on_arrays = isinstance(made[0].space, spaces.ArraySpace)
    assert on_arrays == (request.param != "compiled")
    assert isinstance(made[0].schur, spaces.ArraySchur) == (request.param == "arrays")


@pytest.mark.parametrize("free", [0, 3])
def test_each_way_finds_a_planted_optimum(way, free):
    program, value = planted(5, free)
    program = replace(program, groups=tuple(map(expanded, program.groups)))
    solution = sdp.solve(program, "interior")
    assert_optimal(program, solution)
    assert solution.dual_value == pytest.approx(value, rel=1e-6)


def test_each_way_finds_a_ray(way):
    program = two_by_two([(0, 0, 0, 1), (1, 1, 1, 1), (2, 0, 1, 1)], [1, 1, 2])
    assert sdp.solve(program, "interior").status == "primal_infeasible"


def test_a_small_command_loads_no_kernels_and_no_optimisers():
    source = (
        "import atexit, sys; from momentsos.__main__ import main\n"
        "atexit.register(lambda: print({'numba', 'scipy.optimize'} & set(sys.modules)))\n"
        "main()"
    )
    words = ["solve", "--min", "x*y", "--st", "x^2 + y^2 <= 1"]
    run = subprocess.run([sys.executable, "-c", source, *words], capture_output=True, text=True)
    lines = run.stdout.splitlines()
    assert (lines[0].split(), lines[-1]) == (["status", "optimal"], "set()")
    assert -0.5 - 1e-7 < float(lines[1].split()[2]) <= -0.5


def test_python_calls_do_not_depend_on_what_came_before():
    """They share a memo of plans and boxes."""
    x = ms.variables("x", 2)
    cubic = x[0] ** 3 + x[1]
    first = ms.solve(ms.minimize(cubic, x @ x <= 1))
    for radius in (2, 3, 2):
        result = ms.solve(ms.minimize(cubic, x @ x <= radius**2))
        angles = np.linspace(0, 2 * np.pi, 200_001)
        least = ((radius * np.cos(angles)) ** 3 + radius * np.sin(angles)).min()
        assert result.bound == pytest.approx(least, rel=1e-6)
        assert ms.check(result.certificate)
    again = ms.solve(ms.minimize(cubic, x @ x <= 1))
    assert (again.bound, again.point) == (first.bound, first.point)
