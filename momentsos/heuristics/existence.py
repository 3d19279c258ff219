"""Proving that equalities have an exact solution next to a point that rounding keeps off them.

With x = point + radii * d, the equalities are h(d) = c + J d + higher terms. If d - Y h(d) maps the
cube |d| <= 1 into its interior, it has a fixed point (Brouwer), Y is invertible, and h is 0 there.
"""

import numpy as np
from scipy import linalg

from momentsos.algebra import Factored
from momentsos.algebra import monomials as mono
from momentsos.algebra.evaluation import jacobian
from momentsos.arrays import Floats
from momentsos.model.point import Scaling
from momentsos.rigorous.enclosure import Enclosure
from momentsos.rigorous.products import enclose_product


def solution_box(equalities: Factored, point: Floats, reach: Floats) -> Enclosure | None:
    """A box that holds a solution. Each variable moves by its `reach`, or not at all."""
    count = equalities.size
    slopes = jacobian(equalities, point) * reach
    slopes /= np.linalg.norm(slopes, axis=1, keepdims=True)
    if count > len(point) or not np.isfinite(slopes).all():
        return None
    moving = np.sort(linalg.qr(slopes, mode="r", pivoting=True)[1][:count])
    radii = np.where(np.isin(np.arange(len(point)), moving), reach, 0.0)
    terms = Scaling(point, radii, equalities.variables).applied(equalities).expanded
    is_linear = mono.degrees(terms.monomials) == 1
    linear = np.zeros((2, count, count))
    columns = np.searchsorted(moving, mono.with_width(terms.monomials, 1)[is_linear, -1])
    slopes_at_point = terms.coefficients[is_linear]
    linear[:, terms.owners[is_linear], columns] = slopes_at_point.mid, slopes_at_point.radius
    rest = Enclosure(np.zeros(len(terms)), terms.coefficients.magnitude * ~is_linear)
    try:
        inverse = Enclosure.exact(np.linalg.inv(linear[0]))
    except np.linalg.LinAlgError:
        return None
    error = Enclosure.exact(np.eye(count)) - enclose_product(inverse, Enclosure(*linear))
    image = enclose_product(error, Enclosure(np.zeros(count), np.ones(count)))
    image = image + enclose_product(inverse, rest.sum_by(terms.owners, count))
    return Enclosure(point, radii) if (image.magnitude < 1).all() else None
