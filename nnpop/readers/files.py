"""Choosing a reader by a file's ending."""

from dataclasses import replace
from pathlib import Path

from momentsos import InputError
from momentsos.files.text import FilePath, reading
from nnpop.model.activations import Activation, as_activation
from nnpop.model.models import Model
from nnpop.readers.guards import refuse_option
from nnpop.readers.matlab import read_mat
from nnpop.readers.nnet import read_nnet
from nnpop.readers.npz import read_npz

_PICKLED = (
    "PyTorch files are pickles, which can run code, and are not read; load the model yourself "
    "and call nnpop.from_torch or nnpop.from_state_dict, or export it to ONNX"
)
_KERAS = "Keras files are not read; export the model to ONNX"
_ADVICE = {".pt": _PICKLED, ".pth": _PICKLED, ".h5": _KERAS, ".keras": _KERAS}


def load(
    path: FilePath, *, activation: str | Activation | None = None, m: float | None = None
) -> Model:
    """Read an `.onnx`, `.nnet`, `.mat` or `.npz` file, gzipped or not. Others are tried as `.npz`.

    `activation` is for the formats that store none, where the default is ReLU. `m` is the
    monotonicity parameter of a monDEQ's state dict, saved as `.npz`.
    """
    chosen = None if activation is None else as_activation(activation)
    with reading(path) as file:
        model = _read(file, Path(path).absolute().parent, chosen, m)
    model.source = replace(model.source, files=(Path(path).absolute(), *model.source.files))
    return model


def _read(file: Path, folder: Path, activation: Activation | None, m: float | None) -> Model:
    """`folder` holds any side files. `file` is elsewhere if it was unpacked."""
    ending = file.suffix.lower()
    if ending in _ADVICE:
        raise InputError(_ADVICE[ending])
    with file.open("rb") as stream:
        if not stream.read(1):
            raise InputError("the file is empty")
    if ending not in (".onnx", ".nnet", ".mat"):
        return read_npz(file, activation, m)
    refuse_option("m", m, "it is for a monDEQ's state dict in an .npz file")
    if ending == ".onnx":
        from nnpop.readers.onnx import read_onnx

        refuse_option("activation", activation, "an ONNX file names its own activations")
        return read_onnx(file, folder)
    read = read_nnet if ending == ".nnet" else read_mat
    return read(file, activation or as_activation("relu"))
