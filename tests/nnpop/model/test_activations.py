"""What every activation must provide. A new entry of ACTIVATIONS is tested with the others."""

import numpy as np
import pytest

import momentsos as ms
import nnpop
from momentsos.rigorous import Enclosure
from nnpop.model.activations import (
    ACTIVATIONS,
    STORED_ACTIVATIONS,
    activation_of,
    activation_record,
)

every_activation = pytest.mark.parametrize(
    "activation", ACTIVATIONS.values(), ids=list(ACTIVATIONS)
)


@every_activation
def test_values_slopes_and_lines_agree_on_intervals(activation):
    rng = np.random.default_rng(0)
    lower, upper = np.sort(rng.normal(size=(2, 200)) * 10 ** rng.uniform(-1, 1, 200), axis=0)
    points = np.linspace(lower, upper, 50)
    values = activation(points)

    image = activation.enclose(Enclosure.between(lower, upper))
    assert ((image.lower <= values) & (values <= image.upper)).all()

    lowest, highest = activation.slope_bounds((lower, upper))
    assert ((lowest >= 0) & (highest <= 1)).all()
    for slopes in np.diff(values, axis=0) / np.diff(points, axis=0), activation.slopes(points)[0]:
        assert ((lowest - 1e-9 <= slopes) & (slopes <= highest + 1e-9)).all()
    assert (values - lowest * points)[:, lowest == highest] == pytest.approx(0, abs=1e-12)

    lines = activation.relaxation((lower, upper))
    assert (values <= lines.slopes * points + lines.most + 1e-12).all()
    assert (values >= lines.lower_slopes * points + lines.least - 1e-12).all()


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
