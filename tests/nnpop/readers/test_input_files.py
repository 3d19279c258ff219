"""Files of domains, and of samples that need no labels."""

from fractions import Fraction

import numpy as np
import pytest

import momentsos as ms
import nnpop
from nnpop.readers.samples import read_inputs

NETWORK = nnpop.Network([np.eye(2)])


@pytest.mark.parametrize(
    "text",
    [
        "0.5,1.5\n2.25,-3\n",
        "\ufeffMeasurements\r\nx;y\r\n0,5;1,5\r\n\r\n2,25;-3\r\n",
        ",width,height\n0,0.5,1.5\n1,2.25,-3\n",
        "label,width,height\n1,0.5,1.5\n0,2.25,-3\n",
    ],
)
def test_inputs_are_read_with_labels_or_without(tmp_path, text):
    (tmp_path / "x.csv").write_bytes(text.encode())
    found = read_inputs(tmp_path / "x.csv", None, NETWORK)
    assert found.doubles.tolist() == [[0.5, 1.5], [2.25, -3]]


def test_a_column_of_labels_does_not_stand_in_for_a_missing_input(tmp_path):
    (tmp_path / "x.csv").write_text("width,Label\n0.5,1\n2.25,0\n")
    with pytest.raises(ms.InputError, match=r"2 inputs.*'Label'"):
        read_inputs(tmp_path / "x.csv", None, NETWORK)


def test_a_domain_means_the_decimals_in_its_file(tmp_path):
    path = tmp_path / "domain.json"
    path.write_text('{"A": [[1, 1]], "b": [0.30000000000000000001], "lower": 0, "Q": null}')
    polytope = nnpop.read_domain(path)
    for excess, is_inside in (1, True), (2, False):
        point = np.array([Fraction(3, 10), Fraction(excess, 10**20)])
        assert polytope.contains_exactly(point) == is_inside


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"lower": [0], "upper": [1],}', "must be JSON.*line 1"),
        ('{"A": [[1]], "lower": [0], "upper": [1]}', "needs the fields"),
        ('{"lower": [0, null], "upper": [1, 1]}', "NaN"),
        ('{"A": [[1], [-1]], "b": [1, 1], "Lower": [0]}', "'Lower'.*'lower'"),
    ],
)
def test_a_domain_that_is_unclear_is_refused(tmp_path, text, message):
    (tmp_path / "domain.json").write_text(text)
    with pytest.raises(ms.InputError, match=message):
        nnpop.read_domain(tmp_path / "domain.json")
