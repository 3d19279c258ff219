"""Public helpers for packages that build on momentsos, as `nnpop` does."""

from momentsos.arrays import Bools, Floats, Ints, real_array
from momentsos.formats.text import FilePath, reading
from momentsos.model.result import relative_gap
from momentsos.model.summary import Summarized, format_bound
from momentsos.rounding import Enclosure

__all__ = [
    "Bools",
    "Enclosure",
    "FilePath",
    "Floats",
    "Ints",
    "Summarized",
    "format_bound",
    "reading",
    "real_array",
    "relative_gap",
]
