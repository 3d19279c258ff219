"""Choosing a reader, and every format but ONNX."""

import contextlib
import io
import struct
import subprocess
import sys
import zipfile
import zlib

import numpy as np
import onnx
import pytest
from onnx_models import chain, step, weights
from scipy import sparse
from scipy.io import savemat

import momentsos as ms
from nnpop.readers import load

FIRST, SECOND = np.array([[1.0, -2.0], [0.5, 3.0], [2.0, 1.0]]), np.array([[1.0, -1.0, 0.25]])
BIASES = np.array([0.5, -1.0, 0.0]), np.array([2.0])
MONDEQ = {"W": -np.eye(3), "U": FIRST, "u": BIASES[0], "C": SECOND, "c": BIASES[1]}
POINT = np.array([3.0, 0.5])
NNET = """// A comment
2,2,1,3,
2,3,1,
0,
-inf,-1,
inf,1,
1,0.25,10,
2,0.5,3,
1,-2,
0.5,3,
2,1,
0.5,
-1,
0,
1,-1,0.25,
2,
"""


def expected(point=POINT, activation=lambda values: values.clip(min=0)):
    return SECOND @ activation(FIRST @ point + BIASES[0]) + BIASES[1]


def cells(*arrays):
    row = np.empty(len(arrays), dtype=object)
    for position, array in enumerate(arrays):
        row[position] = array
    return row


@pytest.fixture
def files(tmp_path, write):
    np.savez(tmp_path / "n.npz", W1=FIRST, b1=BIASES[0], W2=SECOND, b2=BIASES[1])
    np.savez(tmp_path / "mondeq.npz", **MONDEQ)
    savemat(tmp_path / "n.mat", {"weights": cells(FIRST, SECOND), "biases": cells(*BIASES)})
    onnx.save(chain([2], step("MatMul", weights(2, 3)), step("Relu")), tmp_path / "n.onnx")
    write("n.nnet", NNET)
    return tmp_path


@pytest.mark.parametrize("name", ["n.npz", "n.mat", "n.nnet", "n.onnx"])
def test_endings_may_be_in_any_case(files, name):
    before = load(files / name)(POINT)
    assert (load((files / name).rename(files / name.upper()))(POINT) == before).all()


def test_other_endings_are_tried_as_npz(files, write):
    assert load((files / "n.npz").rename(files / "n.weights"))(POINT) == expected()
    with pytest.raises(ms.InputError, match=r"\.onnx, \.nnet, \.mat and \.npz"):
        load(write("n.txt", "text"))


@pytest.mark.parametrize("name", ["n.npz", "n.mat"])
def test_an_activation_applies_where_none_is_stored(files, name):
    assert load(files / name)(POINT) == expected()
    assert load(files / name, activation="tanh")(POINT) == pytest.approx(expected(POINT, np.tanh))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("n.onnx", {"activation": "relu"}),
        ("mondeq.npz", {"activation": "tanh"}),
        *((name, {"m": 1}) for name in ("n.onnx", "n.npz", "n.mat", "n.nnet", "mondeq.npz")),
    ],
)
def test_options_that_cannot_apply_are_refused(files, name, options):
    with pytest.raises(ms.InputError, match="does not apply"):
        load(files / name, **options)


@pytest.mark.parametrize("name", ["n.pt", "n.PTH"])
def test_pickles_are_not_opened(write, name):
    with pytest.raises(ms.InputError, match="from_torch"):
        load(write(name, "anything"))


@pytest.mark.parametrize("name", ["n.npz", "n.mat", "n.nnet", "n.onnx"])
def test_files_cut_short_give_no_traceback(files, name):
    content = (files / name).read_bytes()
    for length in range(0, len(content), 7):
        (files / name).write_bytes(content[:length])
        with contextlib.suppress(ms.InputError):
            load(files / name)


def test_heavy_libraries_wait_until_needed(files):
    code = (
        "import sys, nnpop.readers as r; r.load(sys.argv[1]); "
        "assert not {'onnx', 'scipy.io', 'torch', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, files / "n.npz"], check=True)


def test_mondeq_arrays(files):
    state = (FIRST @ POINT + BIASES[0]).clip(min=0) / 2
    assert load(files / "mondeq.npz")(POINT) == pytest.approx(SECOND @ state + BIASES[1])
    np.savez(files / "bare.npz", **{name: MONDEQ[name] for name in "WUC"})
    assert load(files / "bare.npz")(POINT) == pytest.approx(SECOND @ (FIRST @ POINT) / 2)
    np.savez(files / "more.npz", **MONDEQ, b=BIASES[0])
    with pytest.raises(ms.InputError, match="optionally u, c, but found"):
        load(files / "more.npz")


def test_small_files_that_declare_huge_arrays_are_refused(files, write):
    header = io.BytesIO()
    layout = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    np.lib.format.write_array_header_1_0(header, layout)
    with zipfile.ZipFile(files / "n.npz", "w") as archive:
        archive.writestr("W1.npy", header.getvalue())
    packed = zlib.compress(struct.pack("=II", 14, 2**32 - 8))
    start = (files / "n.mat").read_bytes()[:128]
    (files / "n.mat").write_bytes(start + struct.pack("=II", 15, len(packed)) + packed)
    savemat(files / "sparse.mat", {"weights": cells(sparse.csc_array((10**9, 1)))})
    write("n.nnet", "2,1000000,1,1,\n1000000,1000000,1,\n")
    for name in "n.npz", "n.mat", "sparse.mat", "n.nnet":
        with pytest.raises(ms.TooLargeError):
            load(files / name)


@pytest.mark.parametrize("direction", ["row", "column"])
def test_mat_files_in_either_direction(tmp_path, direction):
    variables = {"weights": cells(sparse.csc_array(FIRST), SECOND), "biases": cells(*BIASES)}
    savemat(tmp_path / "n.mat", variables, oned_as=direction, do_compression=True)
    assert load(tmp_path / "n.mat")(POINT) == expected()


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"W": cells(FIRST)}, "but found W"),
        ({"weights": cells(FIRST), "bias": cells(BIASES[0])}, "but found weights, bias"),
        ({"weights": FIRST}, "3x2 double"),
        ({"weights": cells(FIRST, "text")}, "cell 2 .* not a real matrix"),
        ({"weights": cells(FIRST * 1j)}, "cell 1 .* not a real matrix"),
        ({"weights": cells(FIRST, SECOND.T)}, "mismatched shapes"),
        ({"weights": cells(FIRST, SECOND), "biases": cells(BIASES[0])}, "as many biases"),
    ],
)
def test_bad_mat_files_are_named(tmp_path, variables, message):
    savemat(tmp_path / "n.mat", variables)
    with pytest.raises(ms.InputError, match=message):
        load(tmp_path / "n.mat")


def test_a_damaged_mat_file_does_not_crash_python(files):
    content = (files / "n.mat").read_bytes()
    for position in range(128, 300):
        (files / "n.mat").write_bytes(content[:position] + b"\xee" + content[position + 1 :])
        with contextlib.suppress(ms.InputError):
            load(files / "n.mat")


def test_a_v73_file_says_how_to_save_it(write):
    with pytest.raises(ms.InputError, match=r"v7\.3.*'-v7'"):
        load(write("n.mat", "MATLAB 7.3 MAT-file".ljust(124) + "\0\2IM"))


@pytest.mark.parametrize(
    "text",
    [
        NNET,
        "\ufeff" + NNET.replace("\n", "\r\n\r\n"),
        "My network\n" + NNET.replace(",\n", " # remark\n"),
        NNET.replace(",", ";"),
        NNET.replace(",", "\t"),
    ],
)
def test_nnet_files_fold_their_normalisation(write, text):
    network = load(write("n.nnet", text))
    assert network(POINT) == pytest.approx(3 * expected((POINT - [1, 0.25]) / [2, 0.5]) + 10)
    assert network([-70, 4]) == pytest.approx(3 * expected(np.array([-35.5, 1.5])) + 10)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (NNET.replace(",", ";").replace(".", ","), "line 7: expected 3 numbers"),
        (NNET.replace("0.5,3,\n2,1", "0.5,x,\n2,1"), "line 10: expected 2 numbers"),
        (NNET.replace("2,3,1,", "2,3,2,"), "layer sizes run from 2 to 2"),
        (NNET.replace("2,3,1,", "2,2.5,1,"), "positive integers"),
        (NNET.replace("2,0.5,3,", "2,0,3,"), "range is zero"),
        (NNET.removesuffix("2,\n"), "ends before a bias of layer 2"),
        (NNET + "1,\n", "line 17: expected the file to end"),
    ],
    ids=lambda value: value if len(value) < 50 else "",
)
def test_bad_nnet_files_are_named(write, text, message):
    with pytest.raises(ms.InputError, match=message):
        load(write("n.nnet", text))


@pytest.mark.parametrize(
    ("text", "twin"),
    [
        ("nnet/TestNetwork", "nnet/TestNetwork2"),
        ("autotaxi/AutoTaxi_64Relus_200Epochs_OneOutput",) * 2,
    ],
)
def test_public_nnet_files_agree_with_their_onnx_twins(data, text, twin):
    network, other = (
        load(data / "networks" / f"{text}.nnet"),
        load(data / "networks" / f"{twin}.onnx"),
    )
    points = np.random.default_rng(0).uniform(size=(20, network.sizes[0]))
    if network.sizes[0] == 5:
        points *= [60000, 3, 3, 1200, 1200]
    # The twin does not clip, and the least speed is 100.
    clipped = points.clip(min=[0, 0, 0, 100, 0]) if network.sizes[0] == 5 else points
    assert network(points) == pytest.approx(other(clipped), rel=1e-3, abs=1e-3)


def test_public_mat_and_mondeq_files(data):
    assert load(data / "networks/lipsdp/random_weights.mat").sizes == (2, 10, 30, 20, 2)
    assert load(data / "networks/eclipse/random/lyr5n10.mat").sizes == (5, 10, 10, 10, 10, 2)
    assert load(data / "networks/reach_sdp/nnmpc_nets_di_1.mat").sizes == (2, 15, 10, 1)
    with np.load(data / "chen/mnist_100_normalised.npz") as images:
        labels = load(data / "chen/mondeq_784_87.npz")(images["x"]).argmax(axis=1)
        assert (labels == images["y"]).sum() == 99


@pytest.mark.parametrize("names", ["W1 b1 W2 b2", "w0 B0 w1 B1", "W_1 b_1 W_2 b_2"])
def test_npz_names_and_shapes(tmp_path, names):
    arrays = [[1, 2], [3, -4]], [[1], [0]], [2, 5], [7]
    np.savez(tmp_path / "n.npz", **dict(zip(names.split(), arrays, strict=True)))
    assert load(tmp_path / "n.npz")([1, 2]) == 19


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({}, "found none"),
        ({"W1": np.eye(2), "W3": np.eye(2)}, "expected arrays"),
        ({"W1": np.eye(2), "W2": np.eye(3)}, "mismatched shapes"),
        ({"W1": np.eye(2), "b1": np.ones(3)}, "mismatched shapes"),
        ({"W1": np.eye(2), "bias1": np.ones(2)}, "unknown array"),
        ({"W1": np.full((2, 2), np.nan)}, "NaN"),
        ({"W1": np.array([{}], dtype=object)}, "numeric arrays"),
    ],
)
def test_bad_npz_files_are_named(tmp_path, arrays, message):
    np.savez(tmp_path / "n.npz", **arrays)
    with pytest.raises(ms.InputError, match=message):
        load(tmp_path / "n.npz")
