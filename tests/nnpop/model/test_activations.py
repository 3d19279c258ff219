"""What every activation must provide. A new entry of ACTIVATIONS is tested with the others."""

from fractions import Fraction

import mpmath
import numpy as np
import pytest

import momentsos as ms
import nnpop
from momentsos.rigorous import Enclosure
from nnpop.model.activations import (
    ACTIVATIONS,
    STORED_ACTIVATIONS,
    Clip,
    Elu,
    ParametricRelu,
    Reciprocal,
    Softplus,
    activation_of,
    activation_record,
)

COUNT = 200
EVERY = ACTIVATIONS | {
    "prelu": ParametricRelu(np.linspace(-1.5, 2.5, COUNT)),
    "clips": Clip(np.tile([-np.inf, -1, 0, 0.5], COUNT // 4), np.tile([0.5, np.inf], COUNT // 2)),
    "steep elu": Elu(1.7),
    "flat elu": Elu(0.3),
    "sharp softplus": Softplus(7),
    "reciprocal": Reciprocal(),
}
every_activation = pytest.mark.parametrize("activation", EVERY.values(), ids=list(EVERY))


def _gelu_tanh(a):
    inner = mpmath.sqrt(2 / mpmath.pi) * (a + mpmath.mpf("0.044715") * a**3)
    return a / (1 + mpmath.exp(-2 * inner))


DEFINITIONS = {
    "tanh": mpmath.tanh,
    "sigmoid": lambda a: 1 / (1 + mpmath.exp(-a)),
    "steep elu": lambda a: a if a > 0 else 1.7 * mpmath.expm1(a),
    "sharp softplus": lambda a: mpmath.log1p(mpmath.exp(7 * a)) / 7,
    "gelu": lambda a: a * mpmath.ncdf(a),
    "gelu_tanh": _gelu_tanh,
    "silu": lambda a: a / (1 + mpmath.exp(-a)),
    "square": lambda a: a * a,
    "reciprocal": lambda a: 1 / a,
    "sin": mpmath.sin,
    "cos": mpmath.cos,
}


def intervals(seed):
    rng = np.random.default_rng(seed)
    lower = rng.normal(size=COUNT) * 10 ** rng.uniform(-1, 1, COUNT)
    return lower, lower + 10 ** rng.uniform(-2, 1.3, COUNT)


def within(values, bounds, slack=0.0):
    return ((bounds[0] - slack <= values) & (values <= bounds[1] + slack)).all()


@every_activation
def test_values_slopes_and_lines_agree_on_intervals(activation):
    bounds = intervals(0)
    points = np.linspace(*bounds, 400)
    values = activation(points)
    image = activation.enclose(Enclosure.between(*bounds))
    assert within(values, (image.lower, image.upper))
    assert within(values, activation.image(bounds))

    lowest, highest = activation.slope_bounds(bounds)
    steps = np.diff(points, axis=0)
    slopes = activation.slopes(points)[0]
    assert within(np.diff(values, axis=0) / steps, (lowest, highest), 1e-8)
    assert within(slopes, (lowest, highest))
    assert within(np.diff(slopes, axis=0) / steps, activation.curvature_bounds(bounds), 1e-8)
    is_stable = lowest == highest
    rest = values[:, is_stable] - lowest[is_stable] * points[:, is_stable]
    assert (rest == activation.intercepts(bounds)[is_stable]).all()
    is_relu = activation.acts_as_relu(bounds)
    of_relus = np.maximum(*(end[is_relu] * points[:, is_relu] for end in (lowest, highest)))
    assert (values[:, is_relu] == of_relus).all()

    lines = activation.relaxation(bounds)
    assert (values <= lines.slopes * points + lines.most + 1e-12).all()
    assert (values >= lines.lower_slopes * points + lines.least - 1e-12).all()
    cuts = activation.split_points(bounds)
    assert ((bounds[0] < cuts) & (cuts < bounds[1])).all()


@every_activation
def test_offsets_hold_and_are_attained_for_any_slopes(activation):
    lower, upper = bounds = intervals(1)
    slopes = np.random.default_rng(2).uniform(-0.6, 1.3, (3, COUNT))
    points = np.linspace(lower, upper, 400)[:, None]
    offsets = activation.offsets(slopes, bounds)
    assert within(activation(points) - slopes * points, offsets)
    is_plain = np.isfinite(offsets[0]) & ((upper - lower < 6) | (activation.kind not in "sin cos"))
    assert is_plain.mean() > 0.5
    for offset, point in zip(offsets, activation.touching(slopes, bounds), strict=True):
        assert within(point, bounds)
        attained = activation(point) - slopes * point
        assert offset[is_plain] == pytest.approx(attained[is_plain], abs=1e-4)


@pytest.mark.parametrize("name", DEFINITIONS)
def test_bounds_at_a_point_hold_in_high_precision(name):
    activation = EVERY[name]
    rng = np.random.default_rng(3)
    points = np.concatenate([rng.normal(size=25) * 3, 10.0 ** np.arange(-30, 4, 3), [-30, -900]])
    values = activation.enclose(Enclosure.exact(points))
    pair = points, points
    bounds = (values.lower, values.upper), activation.slope_bounds(pair)
    with mpmath.workdps(60):
        for order, (least, most) in enumerate([*bounds, activation.curvature_bounds(pair)]):
            for point, lower, upper in zip(points.tolist(), least, most, strict=True):
                exact = mpmath.diff(DEFINITIONS[name], mpmath.mpf(point), order)
                assert lower <= exact <= upper
                assert upper - lower <= 1e-10 * (1 + abs(exact))


@pytest.mark.parametrize("name", ["tanh", "sigmoid", "gelu", "gelu_tanh", "silu"])
def test_the_listed_points_are_all_at_which_two_derivatives_change_sign(name):
    activation = EVERY[name]
    grid = np.linspace(-8, 8, 4001) + 1e-3
    curvatures = activation.slopes(grid)[1]
    listed = {2: activation.inflections, 3: activation.sharpest_bends}
    for order, sampled in (2, curvatures), (3, np.diff(curvatures)):
        assert np.count_nonzero(np.diff(np.sign(sampled))) == len(listed[order])
        with mpmath.workdps(40):
            for point in listed[order]:
                assert abs(mpmath.diff(DEFINITIONS[name], mpmath.mpf(point), order)) < 1e-15


@every_activation
def test_no_bound_on_an_unbounded_interval_is_nan(activation):
    bounds = np.tile([-np.inf, -np.inf, 1, -1e308], 50), np.tile([np.inf, -1, np.inf, 1e308], 50)
    inside = np.tile([0.3, -1e3, 1e3, -0.7], 50)
    assert within(activation(inside), activation.image(bounds))
    assert within(activation.slopes(inside)[0], activation.slope_bounds(bounds))
    assert within(activation(inside) - inside, activation.offsets(np.ones(COUNT), bounds))


@pytest.mark.parametrize("name", ["relu", "relu6", "abs", "prelu", "clips", "square"])
def test_values_in_fractions_are_exact(name):
    inputs = np.array([Fraction(number - 100, 8) for number in range(COUNT)])
    found = EVERY[name].in_fractions(inputs)
    assert {type(value) for value in found} == {Fraction}
    assert found.astype(float) == pytest.approx(EVERY[name](inputs.astype(float)), rel=1e-15)


def test_long_parameters_that_differ_in_one_entry_are_told_apart():
    leaks = np.linspace(0, 1, 5000)
    other = np.where(np.arange(5000) == 2500, 0.0, leaks)
    assert ParametricRelu(leaks) == ParametricRelu(leaks.copy())
    assert repr(ParametricRelu(leaks)) != repr(ParametricRelu(other))
    assert ParametricRelu(other).of_neurons(np.array([2500, 0])) == ParametricRelu(0)


@pytest.mark.parametrize(
    "make",
    [
        lambda: Clip(1, 0),
        lambda: Clip([0, 0], [1, 1, 1]),
        lambda: Clip(np.nan, 1),
        lambda: ParametricRelu([]),
        lambda: ParametricRelu(np.inf),
        lambda: Elu(-1),
        lambda: Softplus("sharp"),
    ],
)
def test_bad_parameters_are_refused(make):
    with pytest.raises(ms.InputError):
        make()


@every_activation
def test_an_activation_is_read_back_from_its_record(activation):
    record = activation_record(activation)
    assert record.keys() == {"kind", *STORED_ACTIVATIONS[record["kind"]]}
    assert activation_of(record) == activation


def test_the_stored_names_are_those_of_version_1():
    assert (
        STORED_ACTIVATIONS.items() >= {"relu": {"leak": float}, "tanh": {}, "sigmoid": {}}.items()
    )


def test_a_users_own_class_is_not_stored_as_its_parent():
    class Shifted(nnpop.Relu):
        pass

    with pytest.raises(ms.InputError, match="Shifted"):
        activation_record(Shifted())
