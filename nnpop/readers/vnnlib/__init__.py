"""Properties in VNN-LIB 1.0 and 2.0."""

from nnpop.readers.vnnlib.parser import read_property

__all__ = ["read_property"]
