"""Labelled samples: a NumPy archive or array, or a table of text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from momentsos import InputError, TooLargeError
from momentsos.arrays import Floats, real_array
from momentsos.files.text import FilePath, reading
from momentsos.rigorous import Enclosure
from nnpop.model.costs import MAX_WEIGHTS
from nnpop.model.models import Model
from nnpop.readers.archives import read_array, read_arrays
from nnpop.readers.given import ModelLike, as_model
from nnpop.readers.tables import Table, read_table

Labels = NDArray[Any]
"""Whole numbers, or strings."""

_SAMPLE_NAMES = "x", "images", "inputs", "data", "features", "x_test", "test_x", "test_images"
_LABEL_NAMES = "y", "labels", "label", "targets", "target", "y_test", "test_y", "test_labels"
_LABEL_COLUMNS = "labels", "label", "targets", "target", "class"
_TABLE_ENDINGS = ".csv", ".tsv", ".txt"
_ENDS = {"first": 0, "last": -1}
_HOW_TO_CHOOSE = "give `labels` (--labels): first, last, a column's name, or a file of labels"


@dataclass(frozen=True, eq=False)
class StatedSamples:
    """Samples as their file states them. NumPy takes them for their nearest doubles."""

    doubles: Floats
    decimals: Callable[[int], Enclosure] | None = None
    """For a table of text: gives the sample at an index."""

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.doubles, dtype=dtype, copy=copy)


def read_samples(
    path: FilePath, labels: FilePath | None = None, *, network: ModelLike | None = None
) -> tuple[Floats, Labels]:
    """The samples, along the first axis, and their labels, which are whole numbers or strings.

    The file is an `.npz` with the arrays `x` and `y`, or an `.npy` or `.csv` with a sample in each
    row and its label in one column. `labels` is needed only where the file does not tell: it is
    "first", "last", a column's name, or a file that holds the labels apart. With the `network`
    that the samples are for, its size and its classes help to tell.
    """
    samples, found = read_stated_samples(path, labels, network=network)
    return samples.doubles, found


def read_stated_samples(
    path: FilePath, labels: FilePath | None = None, *, network: ModelLike | None = None
) -> tuple[StatedSamples, Labels]:
    """As `read_samples`, but keeping the decimals that are too long for a double to stand for."""
    network = None if network is None else as_model(network)
    if not isinstance(labels, str | PathLike | None):
        raise InputError(f"`labels` names a column or a file, and is no {type(labels).__name__}")
    with reading(path) as file:
        stated, found = _read(file, labels, network)
        samples = stated.doubles
        if not samples.ndim or not samples.size:
            raise InputError(f"an array of shape {samples.shape} holds no samples")
    if found is None:
        assert labels is not None
        with reading(labels) as file:
            found = _read_labels(file, len(samples), network)
    if len(samples) != len(found):
        raise InputError(
            f"{path}: the samples have shape {samples.shape}, but {labels or 'y'} has {len(found)} "
            "labels; samples go along the first axis"
        )
    return stated, found


def read_inputs(path: FilePath, labels: FilePath | None, network: Model) -> StatedSamples:
    """The samples alone. A file may hold labels too, which are then found as by `read_samples`."""
    with reading(path) as file:
        if labels is None and file.suffix.lower() in _TABLE_ENDINGS:
            table = read_table(file, _require_count)
            columns = list(range(table.width))
            if table.width == network.sizes[0]:
                _refuse_label_column(table)
                decimals = partial(table.decimals, columns=columns)
                return StatedSamples(table.numbers(columns), decimals)
        elif labels is None and file.suffix.lower() == ".npy":
            array = real_array(read_array(file, _require_count), "x")
            if array.shape[1:] != (network.sizes[0] + 1,):
                return StatedSamples(array)
        elif labels is None:
            arrays = read_arrays(file, _require_count, ".npz, .npy and .csv", _samples_only)
            ((name, x),) = arrays.items()
            return StatedSamples(real_array(x, name))
    return read_stated_samples(path, labels, network=network)[0]


def _refuse_label_column(table: Table) -> None:
    for name in table.names or []:
        if name.lower() in _LABEL_COLUMNS:
            raise InputError(
                f"the network takes {table.width} inputs, but one of the {table.width} columns is "
                f"{name!r}; add the missing input, or rename that column if it is an input"
            )


def _read(file: Path, labels: Any, network: Model | None) -> tuple[StatedSamples, Labels | None]:
    """The labels are None if another file has them."""
    if file.suffix.lower() in _TABLE_ENDINGS:
        table = read_table(file, _require_count)
        columns, found = _split_table(table, labels, network)
        decimals = partial(table.decimals, columns=columns)
        return StatedSamples(table.numbers(columns), decimals), found
    samples, found = _read_arrays(file, labels, network)
    return StatedSamples(samples), found


def _read_arrays(file: Path, labels: Any, network: Model | None) -> tuple[Floats, Labels | None]:
    if file.suffix.lower() == ".npy":
        return _split_array(real_array(read_array(file, _require_count), "x"), labels, network)
    read = partial(read_arrays, file, _require_count, ".npz, .npy and .csv")
    if labels is not None:
        ((name, x),) = read(_samples_only).items()
        return real_array(x, name), None
    (x_name, x), (y_name, y) = read(_both).items()
    return real_array(x, x_name), _as_labels(y, y_name, network)


def _require_count(count: int) -> None:
    if count > MAX_WEIGHTS:
        raise TooLargeError(f"an array of {count:,} values is past the limit of {MAX_WEIGHTS:,}")


def _both(names: list[str]) -> list[str]:
    plain = [name for name in names if name.lower() in ("x", "y")]
    if {name.lower() for name in plain} == {"x", "y"}:
        names = plain
    return [_only(names, _SAMPLE_NAMES, "samples"), _only(names, _LABEL_NAMES, "labels")]


def _samples_only(names: list[str]) -> list[str]:
    return names if len(names) == 1 else [_only(names, _SAMPLE_NAMES, "samples")]


def _only(names: list[str], known: tuple[str, ...], what: str) -> str:
    found = [name for name in names if name.lower() in known]
    if not found:
        raise InputError(
            f"expected the {what} in an array named {known[0]}, but found "
            f"{', '.join(names) or 'none'}; save with numpy.savez(path, x=..., y=...)"
        )
    if len(found) > 1:
        raise InputError(f"the {what} could be {' or '.join(found)}; keep one, named {known[0]}")
    return found[0]


def _split_array(array: Floats, labels: Any, network: Model | None) -> tuple[Floats, Labels | None]:
    if labels is not None and labels not in _ENDS:
        return array, None
    if array.ndim != 2 or not array.size:
        raise InputError(
            f"an array of shape {array.shape} has no column of labels; give a file of them as "
            "`labels` (--labels), or save both with numpy.savez(path, x=..., y=...)"
        )
    _require_label_column(array.shape[1], network)
    if labels is None:
        column = _likely_column({end: array[:, end] for end in (0, array.shape[1] - 1)}, network)
    else:
        column = _ENDS[labels]
    return np.delete(array, column, axis=1), _as_labels(array[:, column], "the labels", network)


def _split_table(
    table: Table, labels: Any, network: Model | None
) -> tuple[list[int], Labels | None]:
    """The columns of the inputs, and the labels."""
    columns = list(range(table.width))
    names = table.names or []
    if labels in names:
        column = names.index(labels)
    elif labels in _ENDS:
        column = columns[_ENDS[labels]]
    elif labels is not None:
        if not Path(labels).exists():
            raise InputError(f"the labels {str(labels)!r} are neither a column nor a file")
        return columns, None
    else:
        _require_label_column(table.width, network)
        column = _label_column(table, network)
    del columns[column]
    return columns, _as_labels(table.texts(column), "the labels", network)


def _require_label_column(width: int, network: Model | None) -> None:
    if network is None or width == network.sizes[0] + 1:
        return
    inputs = network.sizes[0]
    if width == inputs:
        raise InputError(
            f"the {width} columns are the network's inputs, and leave none for the labels; add "
            "one, or give a file of them as `labels` (--labels)"
        )
    raise InputError(f"expected {inputs} inputs and a label in each row, found {width} columns")


def _label_column(table: Table, network: Model | None) -> int:
    names = [name.lower() for name in table.names or []]
    named = [column for column, name in enumerate(names) if name in _LABEL_COLUMNS]
    if len(named) > 1:
        choices = " or ".join(names[column] for column in named)
        raise InputError(f"the labels could be {choices}; {_HOW_TO_CHOOSE}")
    if named:
        return named[0]
    # Beside a column x, one named y may be a coordinate.
    if names.count("y") == 1 and "x" not in names:
        return names.index("y")
    words = [column for column in table.text_columns() if _are_words(table.texts(column))]
    if len(words) == 1:
        return words[0]
    return _likely_column({end: table.texts(end) for end in (0, table.width - 1)}, network)


def _are_words(cells: Sequence[str]) -> bool:
    return all(_as_number(cell) is None for cell in cells)


def _likely_column(ends: dict[int, Any], network: Model | None) -> int:
    """Of the first and the last, the one that can hold the labels."""
    possible = {}
    complaints = []
    for (column, cells), end in zip(ends.items(), _ENDS, strict=False):
        try:
            labels = _as_labels(cells, "it", network)
            if network is not None:
                network.source.class_numbers(labels, network.sizes[-1])
            possible[column] = len(np.unique(labels))
        except InputError as error:
            complaints.append(f"not the {end} column, as {error}")
    if not possible:
        raise InputError(f"found no labels: {'; and '.join(complaints)}")
    # An image's corner is often the same in every sample, while the labels take every class.
    classes = np.inf if network is None else max(network.sizes[-1], 3)
    if len(possible) == 1 or sorted(possible.values()) == [1, classes]:
        return max(possible, key=possible.__getitem__)
    raise InputError(f"the labels could be in the first or the last column; {_HOW_TO_CHOOSE}")


def _read_labels(file: Path, count: int, network: Model | None) -> Labels:
    if file.suffix.lower() not in _TABLE_ENDINGS:
        return _as_labels(read_array(file, _require_count), "the labels", network)
    table = read_table(file, _require_count)
    if table.width > 1:
        return _as_labels(table.numbers(range(table.width)), "the labels", network)
    cells = table.texts(0)
    # Only the count tells a header from a label: pandas names a lone column 0.
    is_name = cells[0] == "0" or (_are_words(cells[:1]) and cells[0] not in cells[1:])
    has_header = table.names is None and len(cells) == count + 1 and is_name
    return _as_labels(cells[1:] if has_header else cells, "the labels", network)


def _as_labels(stored: Any, name: str, network: Model | None) -> Labels:
    array = np.asarray(stored)
    if array.ndim > 2:
        raise InputError(f"{name} must be a vector, a column or one-hot rows, not {array.shape}")
    if array.ndim == 2 and array.shape[1] != 1:
        return _from_one_hot(real_array(array, name), name, network)
    if array.dtype.kind in "SU":
        texts = [text.decode() if isinstance(text, bytes) else text for text in array.ravel()]
        if "" in texts:
            raise InputError(f"entry {texts.index('')} of {name} is empty")
        classes = network.source.classes if network else None
        numbers = [_as_number(text) for text in texts]
        if None in numbers or (classes and set(texts) <= set(classes)):
            return np.array(texts)
        array = np.array(numbers)
    values = real_array(array, name).ravel()
    if len(wrong := np.flatnonzero((np.abs(values) >= 2**53) | (values % 1 != 0))):
        raise InputError(
            f"{name} must hold whole numbers or names, but entry {wrong[0]} is {values[wrong[0]]}"
        )
    return values.astype(np.int64)


def _as_number(text: str) -> float | None:
    try:
        return float({"true": "1", "false": "0"}.get(text.lower(), text))
    except ValueError:
        return None


def _from_one_hot(rows: Floats, name: str, network: Model | None) -> Labels:
    is_one_hot = np.isin(rows, (0, 1)).all(axis=1) & (rows.sum(axis=1) == 1)
    if not is_one_hot.all():
        raise InputError(
            f"{name} has shape {rows.shape}, but its row {is_one_hot.argmin()} is not one-hot"
        )
    positions = rows.nonzero()[1].astype(np.int64)
    if network is None or network.source.classes is None:
        return positions
    classes = np.array(network.source.classes)
    if len(classes) != rows.shape[1]:
        raise InputError(f"{name} has {rows.shape[1]} columns for {len(classes)} classes")
    return classes[positions]
