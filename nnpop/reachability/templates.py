"""A set's orientation, chosen from sampled outputs. Its size is then proved, side by side."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from momentsos.arrays import Floats
from momentsos.rigorous import Enclosure, enclose_product
from nnpop.model.affine import Affine
from nnpop.model.costs import SVD_PRODUCTS, afford
from nnpop.model.domains import Box, Domain
from nnpop.model.intervals import Interval
from nnpop.reachability.ellipsoid import Ellipsoid
from nnpop.reachability.polytope import SIDES_IN_THE_PLANE, around

_SAMPLES = 1000
_REWEIGHTINGS = 60
"""Of the samples, toward the least ellipsoid around them. That comes within about 1%."""
_WIDTH_OF_SQUARE = 4.0
"""A squared norm near 1 changes by this much when the norm changes by the ball's diameter."""


def sampled_inputs(domain: Domain, rng: np.random.Generator) -> Floats:
    """The middle, extreme points of the domain, and points all over it."""
    size = len(domain.center)
    scales = np.where(domain.radii > 0, domain.radii, 1)
    extremes = domain.lowest_points(rng.standard_normal((_SAMPLES // 4, size)) / scales)
    shares = rng.uniform(-1, 1, (_SAMPLES - len(extremes), size))
    return domain.nearest(
        np.vstack([domain.middle, extremes, domain.center + domain.radii * shares])
    )


@dataclass(frozen=True)
class Cloud:
    """Sampled outputs, as rows."""

    points: Floats
    thinnest: Floats
    """For each output, a width below which rounding errors would matter."""

    def widths(self, normals: Floats) -> Floats:
        """Its extent along each row."""
        least = np.abs(normals) @ self.thinnest
        return np.asarray(
            np.maximum(np.ptp(self.points @ normals.T, axis=0), least).clip(min=1e-300)
        )

    def _padded(self) -> Floats:
        """With a few more points, so that it is not flat."""
        steps = np.diag(self.thinnest)
        middle = self.points.mean(axis=0)
        return np.vstack([self.points, middle + steps, middle - steps])

    def axes(self) -> Floats:
        """Its principal axes, as the rows of a matrix that makes it about round."""
        points = self._padded()
        products = SVD_PRODUCTS * points.size * len(self.thinnest)
        afford("the outputs' axes", products=products, cells=4 * points.size)
        scales = np.ptp(points, axis=0)
        turn = np.linalg.svd((points - points.mean(axis=0)) / scales, full_matrices=False)[2]
        rows = turn / scales
        return np.asarray(rows / np.ptp(points @ rows.T, axis=0)[:, None])

    def normals(self) -> Floats:
        """Unit vectors for the sides of a polytope that follows it."""
        axes = self.axes()
        rows = around(SIDES_IN_THE_PLANE) @ axes if len(axes) == 2 else np.vstack([axes, -axes])
        return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))

    def ellipsoid(self) -> Ellipsoid:
        """About the least one around it, by Titterington's multiplicative algorithm."""
        axes = self.axes()
        middle = self.points.mean(axis=0)
        points = (self._padded() - middle) @ axes.T
        afford("the least ellipsoid", products=3 * _REWEIGHTINGS * points.size * len(axes))
        weights = np.full(len(points), 1 / len(points))
        for _ in range(_REWEIGHTINGS):
            center = weights @ points
            offsets = points - center
            matrix = np.linalg.inv(np.linalg.cholesky((weights * offsets.T) @ offsets))
            squares = np.square(offsets @ matrix.T).sum(axis=1)
            weights *= (1 + squares) / (weights @ (1 + squares))
        matrix /= np.sqrt(squares.max())
        return Ellipsoid(matrix @ axes, -matrix @ (axes @ middle + center))


@dataclass(frozen=True)
class Template:
    """The functions of one step's outputs y whose upper limits make a set.

    They are y, -y, the `sides` times y, the `frame` times y and -y, and last any squared norm.
    """

    sides: Enclosure
    """A polytope's normals. Other shapes have none."""
    frame: Floats
    """The axes of the set that later steps start from, if any do."""
    ellipsoid: Ellipsoid | None

    @staticmethod
    def of(cloud: Cloud, shape: str, directions: Enclosure | None, *, is_start: bool) -> Template:
        """`directions` are those that a user gave."""
        none = np.zeros((0, len(cloud.thinnest)))
        return Template(
            directions or Enclosure.exact(cloud.normals() if shape == "polytope" else none),
            cloud.axes() if is_start else none,
            cloud.ellipsoid() if shape == "ellipsoid" else None,
        )

    @property
    def normals(self) -> Enclosure:
        """Those of all the linear functions."""
        units = Enclosure.exact(np.eye(self.frame.shape[1]))
        frame = Enclosure.exact(self.frame)
        return Enclosure.concatenate([units, -units, self.sides, frame, -frame])

    def highest(self, points: Floats) -> Floats:
        """The largest value of each function on these outputs."""
        values = points @ self.normals.mid.T
        if self.ellipsoid is not None:
            images = points @ self.ellipsoid.matrix.T + self.ellipsoid.offset
            values = np.column_stack([values, np.square(images).sum(axis=1)])
        return np.asarray(values.max(axis=0))

    def widths(self, cloud: Cloud) -> Floats:
        """What the set's width is to each function."""
        squares = [] if self.ellipsoid is None else [_WIDTH_OF_SQUARE]
        return np.append(cloud.widths(self.normals.mid), squares)

    def parted(self, limits: Floats) -> tuple[Interval, Floats, Interval, Floats]:
        """From the functions' limits: the box, the sides', the frame's box, and the norm's."""
        size = self.frame.shape[1]
        counts = size, size, len(self.sides.mid), len(self.frame), len(self.frame)
        upper, lower, sides, most, least, squares = np.split(limits, np.cumsum(counts))
        return (0.0 - lower, upper), sides, (0.0 - least, most), squares

    def start(self, limits: Floats) -> tuple[Box, Affine]:
        """A box in the frame's coordinates u = F y, and a map whose image of it holds the set.

        For M near the inverse of F, y = M u + (I - M F) y, and the last term is rounding error.
        """
        box, _, ends, _ = self.parted(limits)
        scales = np.ldexp(1.0, -np.frexp(np.abs(self.frame).max(axis=0))[1])
        inverse = Enclosure.exact(scales[:, None] * np.linalg.inv(self.frame * scales))
        product = enclose_product(inverse, Enclosure.exact(self.frame))
        defect = Enclosure.exact(np.eye(len(self.frame))) - product
        error = enclose_product(defect, Enclosure.between(*box))
        return Box.around(*ends, None), Affine.of(inverse, error)
