import re

import numpy as np
import pytest
from scipy import sparse

import momentsos as ms
from momentsos.files.journal import Journal, fingerprint
from nnpop.verification.journal import JOURNAL
from nnpop.verification.result_file import write_result

VERSION_1 = '{"format": "nnpop-journal", "version": 1, "key": "a", "row": {"index": 0}}\n'


def test_rows_return_under_their_own_key(tmp_path):
    folder = tmp_path / "new" / "run"
    first, other = Journal(folder, JOURNAL, "a"), Journal(folder, JOURNAL, "b")
    first.append({"index": np.int64(0), "point": np.array([0.1, 1e-300]), "margin": -np.inf})
    other.append({"index": 7})
    first.append({"note": "é\n"})
    expected = [{"index": 0, "point": [0.1, 1e-300], "margin": -np.inf}, {"note": "é\n"}]
    assert Journal(folder, JOURNAL, "a").rows == first.rows == expected
    assert Journal(folder, JOURNAL, "b").rows == [{"index": 7}]


@pytest.mark.parametrize("padding", ["", "\0\0"])
def test_a_kill_at_any_byte_loses_only_that_row(tmp_path, write, padding):
    for length in range(len(VERSION_1)):
        write("journal.jsonl", VERSION_1 + VERSION_1[:length] + padding)
        Journal(tmp_path, JOURNAL, "a").append({"index": 1})
        whole = 1 + (length == len(VERSION_1) - 1)
        assert [row["index"] for row in Journal(tmp_path, JOURNAL, "a").rows] == [0] * whole + [1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (VERSION_1 + VERSION_1.replace(": 1,", ": 2,"), "line 2 has version 2"),
        ("my notes", "line 1 is not a row"),
        ('{"format": "other", "version": 3}\n', "line 1 is not a row"),
        ("[1]\n", "line 1 is not a row"),
    ],
)
def test_other_files_are_refused_and_kept(tmp_path, write, content, message):
    path = write("journal.jsonl", content)
    with pytest.raises(ms.InputError, match=message):
        Journal(tmp_path, JOURNAL, "a")
    assert path.read_text() == content


def test_a_folder_that_cannot_be_written_is_named(tmp_path, write):
    with pytest.raises(ms.InputError, match="a file is in the folder's place"):
        Journal(write("taken", ""), JOURNAL, "a")
    (tmp_path / "journal.jsonl").mkdir()
    with pytest.raises(ms.InputError, match="cannot store results"):
        Journal(tmp_path, JOURNAL, "a")


def test_fingerprints_tell_values_apart():
    eye = np.eye(2)
    values = [None, "null", 1, "1", 1.0, True, [], {}, ["a", "b"], ["ab"], [["a"], "b"], {"a": "b"}]
    values += [eye, eye.ravel(), eye.view(np.int64), sparse.csr_array(eye), sparse.eye_array(2, 3)]
    assert len(set(map(fingerprint, values))) == len(values)
    with pytest.raises(TypeError):
        fingerprint(np.array([object()]))


def test_fingerprints_ignore_how_a_value_is_stored():
    matrix = np.array([[1.0, 2.0], [0.0, 3.0]])
    assert fingerprint(matrix) == fingerprint(np.asfortranarray(matrix).astype(">f8"))
    assert fingerprint(sparse.csr_array(matrix)) == fingerprint(sparse.coo_matrix(matrix))
    assert fingerprint({"a": 1, "b": 0.5}) == fingerprint({"b": np.float64(0.5), "a": np.int8(1)})


def test_results_have_the_competitions_format(tmp_path):
    path = tmp_path / "result"
    write_result(path, "sat", np.array([0.025, 1]), np.array([-0.035]))
    assert path.read_text() == "sat\n((X_0 0.025)\n (X_1 1.0)\n (Y_0 -0.035))\n"
    values = np.array([np.float32(0.1), 1 / 3, 5e-324, -1e300])
    write_result(path, "sat", values, values)
    assert list(map(float, re.findall(r" (\S+?)\)", path.read_text()))) == [*values, *values]
    write_result(path, "unsat", None, None)
    assert path.read_text() == "unsat\n"
    assert list(tmp_path.iterdir()) == [path]


def test_a_result_that_cannot_be_written_is_refused(tmp_path):
    for path in tmp_path, tmp_path / "absent" / "result":
        with pytest.raises(ms.InputError, match=re.escape(f"{path}: ")):
            write_result(path, "unknown", None, None)
    with pytest.raises(ms.InputError, match="needs a counterexample"):
        write_result(tmp_path / "result", "sat", None, None)
