import numpy as np
import pytest

import momentsos as ms
from nnpop.readers import read_samples

X = np.arange(12, dtype=np.uint8).reshape(3, 2, 2)
Y = np.array([2, 0, 1])
PICKLED = np.array([{}, {}, {}])


@pytest.mark.parametrize(
    "arrays",
    [
        {"x": X, "y": Y},
        {"Y": Y[:, None].astype(float), "X": X},
        {"images": X, "Labels": np.eye(3, dtype=bool)[Y]},
        {"x_train": X[:1], "y_train": Y[:1], "x_test": X, "y_test": Y},
        {"x": X, "y": Y, "labels": PICKLED},
    ],
)
def test_samples_are_read_as_they_are_usually_saved(tmp_path, arrays):
    np.savez(tmp_path / "data.npz", **arrays)
    x, y = read_samples(tmp_path / "data.npz")
    np.testing.assert_array_equal(x, X.astype(np.float64), strict=True)
    np.testing.assert_array_equal(y, Y.astype(np.int64), strict=True)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"arr_0": X, "arr_1": Y}, "named x, but found arr_0, arr_1"),
        ({"x": X}, "labels in an array named y"),
        ({"x": X, "X": X, "y": Y}, "could be x or X"),
        ({"images": X, "x_test": X, "y": Y}, "could be images or x_test"),
        ({"x": X, "y": Y[:2]}, "has 2 labels"),
        ({"x": X[:0], "y": Y[:0]}, "no samples"),
        ({"x": X * np.nan, "y": Y}, "NaN"),
        ({"x": X, "y": Y / 2}, "entry 2 is 0.5"),
        ({"x": X, "y": np.full((3, 2), 0.5)}, "not one-hot"),
        ({"x": X, "y": X}, "a vector, a column"),
        ({"x": X, "y": ["a", "", "c"]}, "entry 1 of y is empty"),
        ({"x": PICKLED, "y": Y}, "numeric arrays"),
    ],
)
def test_bad_samples_are_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "data.npz", **arrays)
    with pytest.raises(ms.InputError, match=f"data.npz: .*{message}"):
        read_samples(tmp_path / "data.npz")


def test_other_files_and_large_arrays_are_refused(tmp_path, write, monkeypatch):
    with pytest.raises(ms.InputError, match=r"not an \.npz"):
        read_samples(write("data.dat", "1,2\n"))
    np.savez(tmp_path / "data.npz", x=X, y=Y)
    monkeypatch.setattr("nnpop.readers.samples.MAX_WEIGHTS", 11)
    with pytest.raises(ms.TooLargeError, match="12 values"):
        read_samples(tmp_path / "data.npz")
