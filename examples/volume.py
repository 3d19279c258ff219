"""Upper bounds on the area of the unit disc, with and without Stokes constraints.

Usage: python volume.py [DEGREE]. It draws volume.png.

If w >= 0 on a box and w >= 1 on a set in it, the integral of w over the box bounds the set's area.
Such a w must imitate a jump, so the bounds fall slowly. By Stokes's theorem, div(g u) has the
integral 0 over the set g >= 0 for every vector field u. So w >= 1 + div(g u) there is enough, and
that needs no jump (Tacchi, Lasserre and Henrion, 2023).
"""

import argparse

import numpy as np
from matplotlib.figure import Figure

import momentsos as ms

x = ms.variables("x", 2, lower=-1, upper=1)
disc = 1 - x @ x


def bound_area(degree, with_stokes):
    """The result, whose value is the bound, and its w."""
    program = ms.SosProgram()
    w = program.polynomial("w", x, degree)
    divergence = 0
    if with_stokes:
        u = ms.stack([program.polynomial(name, x, degree - 1) for name in ("u0", "u1")])
        divergence = np.trace(ms.derivative(disc * u, x))
    program.nonnegative(w)
    program.nonnegative(w - 1 - divergence, where=disc >= 0)
    result = program.minimize(ms.integrate(w, x))
    return result, result[w]


parser = argparse.ArgumentParser(description="Bound the area of the unit disc.")
parser.add_argument("degree", type=int, nargs="?", default=16)
degrees = range(4, max(4, parser.parse_args().degree) + 1, 2)

figure = Figure(figsize=(10, 4), layout="constrained")
of_bounds, of_w = figure.subplots(1, 2)
diagonal = np.linspace(-1, 1, 401)
for with_stokes, label in ((False, "plain"), (True, "with Stokes constraints")):
    areas = []
    for degree in degrees:
        result, w = bound_area(degree, with_stokes)
        proved = "proved" if result.status == "verified" else result.status
        seconds = f"{result.seconds:.1f} s"
        print(f"degree {degree}, {label}: area <= {result.value:.6f} ({proved}), {seconds}")
        areas.append(result.value)
    of_bounds.plot(degrees, areas, "o-", label=label)
    of_w.plot(diagonal, w(np.column_stack([diagonal, diagonal]), variables=x), label=label)

of_bounds.axhline(np.pi, color="black", linestyle=":", label="π")
of_bounds.set(xlabel="degree", ylabel="upper bound on the area", xticks=degrees)
of_bounds.legend()
of_w.plot(diagonal, 2 * diagonal**2 <= 1, "k:", label="1 on the disc")
of_w.set(xlabel="t", ylabel=f"w(t, t) at degree {degrees[-1]}")
figure.savefig("volume.png")
