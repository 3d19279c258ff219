"""MATLAB files as LipSDP reads them: cell arrays `weights` and, optionally, `biases`."""

import warnings
from pathlib import Path
from typing import Any

from scipy import sparse

from momentsos import InputError
from nnpop.model.activations import Activation
from nnpop.model.network import Network
from nnpop.readers.common import failing_as
from nnpop.readers.matlab_layout import Layout


def read_mat(file: Path, activation: Activation) -> Network:
    from scipy.io import matlab

    with failing_as("not a readable MATLAB file"), warnings.catch_warnings():
        warnings.simplefilter("error", matlab.MatReadWarning)
        version, _ = matlab.matfile_version(str(file))
        if version != 1:
            raise InputError(
                f"MATLAB's {'v7.3' if version else 'v4'} format is not read; save the file again "
                "with save(filename, 'weights', 'biases', '-v7')"
            )
        layout = Layout(file.read_bytes())
        _check_variables(matlab.whosmat(str(file)))
        layout.require_cells_of_real_matrices()
        variables = matlab.loadmat(str(file))
        weights = _matrices(variables["weights"])
        biases = _matrices(variables["biases"]) if "biases" in variables else None
    return Network(weights, biases, activation)


def _check_variables(variables: list[tuple[str, tuple[int, ...], str]]) -> None:
    names = [name for name, _, _ in variables]
    # Any other variable might change the function, as a misspelt `biases` would.
    if "weights" not in names or set(names) - {"weights", "biases"}:
        raise InputError(
            "expected only the variables weights and, optionally, biases, but found "
            + (", ".join(names) or "none")
        )
    for name, shape, kind in variables:
        if kind != "cell" or len(shape) != 2 or min(shape) != 1:
            raise InputError(
                f"{name} must be a row or column of cells, one a layer, but is a "
                f"{'x'.join(map(str, shape))} {kind} array"
            )


def _matrices(cells: Any) -> list[Any]:
    for matrix in filter(sparse.issparse, cells.flat):
        matrix.tocsc().check_format(full_check=True)
    return list(cells.flat)
