"""Convolutions as operators, against matrices that plain loops write."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest

from momentsos import InputError
from momentsos.rigorous import Enclosure
from nnpop.bounds import operator_norms
from nnpop.model.affine import Affine
from nnpop.model.convolution import Convolution
from nnpop.model.convolution_norms import circular_norm

# input shape, kernel shape, strides, pads, dilations, groups
GEOMETRIES = [
    ((2, 7), (3, 2, 3), (2,), (1, 2), (1,), 1),
    ((4, 5, 6), (6, 2, 3, 2), (1, 2), (1, 0, 2, 1), (2, 1), 2),
    ((3, 4, 4), (3, 1, 2, 2), (2, 2), (0, 0, 0, 0), (1, 1), 3),
    ((1, 5, 3), (2, 1, 1, 1), (3, 1), (4, 0, 0, 2), (1, 1), 1),
    ((2, 3, 2, 3), (2, 2, 2, 1, 2), (1, 1, 2), (0, 1, 1, 1, 0, 0), (1, 1, 2), 1),
]


def example(geometry, seed=0):
    """A layer, and its matrix by the definition."""
    shape, kernel_shape, strides, pads, dilations, groups = geometry
    rng = np.random.default_rng(seed)
    kernel = rng.normal(size=kernel_shape)
    rank = len(strides)
    places = [
        (shape[1 + i] + pads[i] + pads[rank + i] - dilations[i] * (kernel_shape[2 + i] - 1) - 1)
        // strides[i]
        + 1
        for i in range(rank)
    ]
    matrix = np.zeros((len(kernel), *places, *shape))
    for place, (number, depth, *tap) in product(np.ndindex(*places), np.ndindex(kernel_shape)):
        entry = np.multiply(place, strides) + np.multiply(tap, dilations) - pads[:rank]
        if (entry >= 0).all() and (entry < shape[1:]).all():
            channel = number // (len(kernel) // groups) * kernel_shape[1] + depth
            matrix[(number, *place, channel, *entry)] = kernel[(number, depth, *tap)]
    matrix = matrix.reshape(-1, np.prod(shape))
    bias = Enclosure.exact(rng.normal(size=len(matrix)))
    return Convolution(Enclosure.exact(kernel), bias, shape, *geometry[2:]), matrix


def fractions(values):
    return np.vectorize(Fraction, otypes=[object])(values)


@pytest.mark.parametrize("cells", [1, 10**6])
@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_products_are_those_of_the_matrix(geometry, cells, monkeypatch):
    monkeypatch.setattr("nnpop.model.sliding._CELLS_AT_ONCE", cells)
    layer, matrix = example(geometry)
    rng = np.random.default_rng(1)
    for batch in [(), (0,), (3,), (2, 2)]:
        rows = rng.normal(size=(*batch, matrix.shape[1]))
        duals = rng.normal(size=(*batch, len(matrix)))
        assert np.allclose(layer(rows), rows @ matrix.T + layer.bias.mid)
        assert np.allclose(layer.backward(duals), duals @ matrix)
        assert np.allclose(layer.magnitudes(abs(rows))[0], abs(rows) @ abs(matrix.T))
        assert layer(rows.astype(np.float32)).dtype == np.float32
    assert layer.norm(np.inf) == pytest.approx(abs(matrix).sum(axis=1).max())
    assert "weight" not in vars(layer)
    assert (layer.weight.mid.toarray() == matrix).all()
    fields = layer.input_shape, layer.strides, layer.pads, layer.dilations, layer.groups
    assert Convolution(layer.kernel, None, *fields).sliding == layer.sliding


@pytest.mark.parametrize("geometry", GEOMETRIES[:3])
def test_channel_scales_fold_and_the_exact_result_is_enclosed(geometry):
    layer, matrix = example(geometry)
    rng = np.random.default_rng(2)
    point = rng.normal(size=matrix.shape[1])
    exact = fractions(point)
    steps = []
    for shape in (layer.input_shape, layer.output_shape):
        scale = np.repeat(rng.normal(size=shape[0]), np.prod(shape[1:]))
        shift = rng.normal(size=len(scale))
        steps.append(Affine.diagonal(Enclosure.exact(scale), Enclosure.exact(shift)))
        exact = exact * fractions(scale) + fractions(shift)
        if len(steps) == 1:
            exact = 2 * (fractions(matrix) @ exact + fractions(layer.bias.mid))
    folded = steps[1].after(layer.plus(layer).after(steps[0]))
    assert isinstance(folded, Convolution)
    found = folded.enclose(Enclosure.exact(point))
    assert (abs(exact - fractions(found.mid)) <= fractions(found.radius)).all()
    assert found.radius.max() < 1e-12


def test_scales_that_vary_in_a_channel_give_a_matrix():
    layer, matrix = example(GEOMETRIES[0])
    scale = np.arange(1.0, 1 + len(matrix))
    folded = Affine.diagonal(Enclosure.exact(scale), Enclosure.exact(0 * scale)).after(layer)
    assert np.allclose(folded.dense.mid, scale[:, None] * matrix)


def test_the_radii_of_the_kernel_and_the_input_are_enclosed():
    layer, matrix = example(GEOMETRIES[1])
    ones = np.ones((2, matrix.shape[1]))
    found = layer.linear.widened(0.05).enclose(Enclosure(0 * ones, ones))
    assert np.allclose(found.upper, 1.1 * abs(matrix).sum(axis=1))


def test_a_mean_encloses_thirds():
    found = Convolution.mean((2, 3), (3,)).enclose(Enclosure.exact(np.array([1, 0, 0, 2, 2, 2])))
    assert Fraction(found.lower[0]) < Fraction(1, 3) < Fraction(found.upper[0])
    assert found.mid == pytest.approx([1 / 3, 2])


@pytest.mark.parametrize(
    "fields", [{"groups": 2}, {"strides": (0,)}, {"pads": (1,)}, {"dilations": (9,)}]
)
def test_shapes_that_do_not_fit_are_refused(fields):
    with pytest.raises(InputError):
        Convolution(Enclosure.exact(np.ones((3, 2, 3))), None, (2, 7), **fields)


def random_geometry(seed):
    rng = np.random.default_rng(seed)
    rank, groups, depth, filters = rng.integers(1, 3, 4).tolist()
    taps, strides, dilations = rng.integers(1, [[4], [4], [3]], (3, rank))
    sizes = dilations * (taps - 1) + rng.integers(1, 6, rank)
    shapes = (groups * depth, *sizes.tolist()), (groups * filters, depth, *taps.tolist())
    return *shapes, tuple(strides), tuple(rng.integers(0, 3, 2 * rank)), tuple(dilations), groups


@pytest.mark.parametrize("geometry", [*GEOMETRIES, *map(random_geometry, range(25))])
def test_the_l2_norm_is_the_largest_singular_value(geometry):
    layer, matrix = example(geometry)
    exact = np.linalg.norm(matrix, 2)
    assert exact <= layer.norm(2)
    assert not matrix.any() or layer.norm(2) <= exact * (1 + 1e-7)
    assert exact <= circular_norm(layer)


@pytest.mark.parametrize("stride", [1, 2, 3])
def test_the_frequencies_of_a_long_signal_bound_its_norm_closely(stride):
    layer, matrix = example(((2, 300), (2, 2, 3), (stride,), (1, 1), (1,), 1), stride)
    exact = np.linalg.norm(matrix, 2)
    assert exact <= circular_norm(layer) <= 1.003 * exact


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_the_norm_holds_at_any_scale_and_within_the_radii(scale):
    kernel = Enclosure(np.full((1, 1, 2), scale), np.full((1, 1, 2), scale / 2))
    found = Convolution(kernel, None, (1, 9)).norm(2) / scale
    assert 3 * np.cos(np.pi / 18) <= found <= 3.1


def test_no_norm_writes_a_large_layer_out():
    kernel = np.random.default_rng(0).random((8, 8, 3, 3))
    layer = Convolution(Enclosure.exact(kernel), None, (8, 100, 100), pads=(1, 1, 1, 1))
    # Positive weights amplify a constant image most.
    assert layer.norm(2) == pytest.approx(np.linalg.norm(kernel.sum(axis=(2, 3)), 2), rel=5e-3)
    assert layer.norm(np.inf) == pytest.approx(kernel.sum(axis=(1, 2, 3)).max())
    assert layer.norm(2) < operator_norms.coarse_spectral_norm(layer)
    assert "weight" not in vars(layer)


@pytest.mark.parametrize("geometry", GEOMETRIES)
@pytest.mark.parametrize("norm", [1, 2, np.inf])
@pytest.mark.parametrize("axis", [0, 1])
def test_norms_of_rows_and_columns_come_from_the_kernel(monkeypatch, geometry, norm, axis):
    monkeypatch.setattr(operator_norms, "_MOST_WRITTEN_OUT", 0)
    layer, matrix = example(geometry)
    exact = np.linalg.norm(matrix, norm, axis=axis)
    found = operator_norms.line_norms(layer, norm, axis)
    assert (exact <= found).all()
    if norm == np.inf:
        assert found.max() == pytest.approx(np.abs(layer.kernel.mid).max())
    else:
        assert found == pytest.approx(exact)
