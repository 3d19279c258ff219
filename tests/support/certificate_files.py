"""Reading and editing certificate files from their documented format alone."""

import json
import zipfile
from pathlib import Path

import numpy as np

STORED = Path(__file__).parents[1] / "certificates"
_TYPES = {"float64": "<f8", "int64": "<i8", "bool": "u1"}
_NARROW = {"float32": "<f4", "int8": "i1", "uint8": "u1", "int16": "<i2", "int32": "<i4"}


def unpacked(path):
    with zipfile.ZipFile(path) as archive:
        text, data = archive.read("certificate.json"), archive.read("arrays.bin")

    def resolved(record):
        if "dtype" not in record:
            return record
        count = int(np.prod(record["shape"]))
        name = record["dtype"]
        flat = np.frombuffer(data, (_TYPES | _NARROW)[name], count, record["offset"])
        wide = name if name in _TYPES else "float64" if name == "float32" else "int64"
        return flat.astype(wide).reshape(record["shape"])

    return json.loads(text, object_hook=resolved)


def packed(tree, path):
    data = bytearray()

    def reference(array):
        record = {"dtype": array.dtype.name, "shape": array.shape, "offset": len(data)}
        data.extend(array.astype(_TYPES[array.dtype.name]).tobytes())
        return record

    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("certificate.json", json.dumps(tree, default=reference))
        archive.writestr("arrays.bin", bytes(data))
    return path


def places(tree):
    """Each (container, key) of a tree."""
    for key in tree if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        if isinstance(tree[key], dict | list):
            yield from places(tree[key])


def mutate(tree, rng):
    """Change one value, or one entry or the shape of an array."""
    every = list(places(tree))
    owner, key = every[rng.integers(len(every))]
    value, draw = owner[key], rng.random()
    if isinstance(value, np.ndarray) and value.size and draw < 0.7:
        wild = [0, -1, 1, 2, -2, 5, 2**62] if value.dtype != float else [0, -1, 3, 1e300, -np.inf]
        value.flat[rng.integers(value.size)] = wild[rng.integers(len(wild))]
    elif isinstance(value, np.ndarray) and draw < 0.9:
        owner[key] = value[1:] if draw < 0.8 else np.concatenate([value, value], axis=-1)
    elif isinstance(value, list) and draw < 0.7:
        owner[key] = value[1:] if draw < 0.35 else value + value[:1]
    else:
        wild = [None, 0, 1, -1, 10**9, 10**400, 1e308, "inf", [], {}, True]
        owner[key] = wild[rng.integers(len(wild))]
