"""Samples as CSV and .npy files."""

import gzip

import numpy as np
import pytest

import momentsos as ms
import nnpop
from nnpop.model.source import Source

X, Y = np.array([[1.5, -0.25], [3.0, 4.5], [0.5, 6.0]]), np.array([2, 0, 1])
ROWS = "1.5,-0.25,2\n3.0,4.5,0\n0.5,6.0,1\n"
NETWORK = nnpop.Network([np.ones((3, 2))])


def assert_read(path, labels=None, expected=Y):
    x, y = nnpop.read_samples(path, labels, network=NETWORK)
    np.testing.assert_array_equal(x, X, strict=True)
    assert y.tolist() == list(expected)


@pytest.mark.parametrize(
    "text",
    [
        ROWS,
        "2,1.5,-0.25\n0,3,4.5\n1,.5,6",
        "a,b,label\n" + ROWS,
        "x,y,kind\n" + ROWS,
        "# a,b,y\n" + ROWS.replace(",2\n", ",2.000e+00\n"),
        "Measured on Monday\n\na,b,Class,,\n" + ROWS.replace("\n", ",,\n,,,,\n"),
        "\ufeffa;b;target\r\n" + ROWS.replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
        ROWS.replace(",", "\t"),
        ROWS.replace(",", "   "),
        ",0,1,label\n0,1.5,-0.25,2\n1,3.0,4.5,0\n2,0.5,6.0,1\n",
        '"","V1","y","V2"\n"1",1.5,2,-0.25\n"2",3,0,4.5\n"3",0.5,1,6\n',
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    (tmp_path / "data.csv").write_bytes(text.encode())
    (tmp_path / "data.CSV.gz").write_bytes(gzip.compress(text.encode()))
    assert_read(tmp_path / "data.csv")
    assert_read(tmp_path / "data.CSV.gz")


def test_labels_may_be_names_or_negative(write):
    text = 'a,kind,b\n1.5,cat,-0.25\n3,"dog, big",4.5\n0.5,cat,6\n'
    assert_read(write("data.csv", text), expected=["cat", "dog, big", "cat"])
    assert nnpop.read_samples(write("data.csv", "0.5,-1\n1.5,1\n"))[1].tolist() == [-1, 1]


def test_arrays_hold_their_labels_or_go_with_a_file_of_them(tmp_path, write):
    np.save(tmp_path / "both.npy", np.column_stack([X, Y]))
    assert_read(tmp_path / "both.npy")
    np.save(tmp_path / "x.npy", X)
    np.save(tmp_path / "y.npy", np.eye(3)[Y])
    np.savetxt(tmp_path / "x.csv", X, delimiter=",")
    for samples in "x.npy", "x.csv":
        for labels in tmp_path / "y.npy", write("y.csv", "label\n2\n0\n1\n"):
            assert_read(tmp_path / samples, labels)
        assert_read(tmp_path / samples, write("y.csv", ",0\n0,2\n1,0\n2,1\n"))
        assert_read(tmp_path / samples, write("y.csv", "0\n2\n0\n1\n"))
        with pytest.raises(ms.InputError, match="none for the labels"):
            nnpop.read_samples(tmp_path / samples, network=NETWORK)


def test_a_blank_corner_pixel_is_not_the_label(write):
    path = write("data.csv", "2,17,0\n0,255,0\n1,3,0\n")
    assert nnpop.read_samples(path, network=NETWORK)[1].tolist() == [2, 0, 1]


def test_numbered_columns_are_a_header(write):
    for header in "0,1,2,3,4", "0,1,2,3,0":
        x, y = nnpop.read_samples(write("data.csv", f"{header}\n0.5,1,2,3,1\n1.5,1,2,3,0\n"))
        assert (x.shape, y.tolist()) == ((2, 4), [1, 0])


def test_one_hot_rows_give_the_models_classes(tmp_path):
    network = nnpop.Network([np.ones((3, 2))])
    network.source = Source(classes=(1, 2, 3))
    np.savez(tmp_path / "data.npz", x=X, y=np.eye(3)[Y])
    assert nnpop.read_samples(tmp_path / "data.npz", network=network)[1].tolist() == [3, 1, 2]


def test_an_ambiguous_table_is_read_once_told(write):
    path = write("data.csv", "a,b,c\n1,5,0\n0,7,1\n")
    with pytest.raises(ms.InputError, match="first or the last column"):
        nnpop.read_samples(path, network=NETWORK)
    assert nnpop.read_samples(path, "first")[1].tolist() == [1, 0]
    assert nnpop.read_samples(path, "b")[1].tolist() == [5, 7]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no samples"),
        ("a,b,label\n", "no samples"),
        ("0,1,2\n" + ROWS, "line 1 could be a sample"),
        (ROWS.replace("1.5", "NA"), "line 1: expected a finite number in column 1, found 'NA'"),
        (ROWS.replace("3.0", "#DIV/0!"), "line 2: .*#DIV/0!"),
        (ROWS.replace("4.5", ""), "line 2: .*column 2"),
        (ROWS.replace("4.5,", ""), "line 2: expected 3 cells"),
        ("1,5;1.200;2\n0,5;3;1\n", "line 1: .*'1.200'"),
        (ROWS.replace("\n", ",1\n"), "2 inputs and a label in each row, found 4"),
        (ROWS.replace(",2\n", ",7\n"), "label 7, not a class"),
        ("a,label,class\n" + ROWS, "could be label or class"),
    ],
)
def test_bad_tables_are_named(write, text, message):
    with pytest.raises(ms.InputError, match=f"data.csv: .*{message}"):
        nnpop.read_samples(write("data.csv", text), network=NETWORK)
