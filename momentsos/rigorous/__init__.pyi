from .enclosure import Enclosure, gamma
from .literals import as_typed, of_decimals
from .norms import largest_eigenvalue_above, row_norms_above, spectral_norm_above
from .products import EnclosedMatrix, enclose_product
from .traced import exact_values, untraced

__all__ = [
    "EnclosedMatrix",
    "Enclosure",
    "as_typed",
    "enclose_product",
    "exact_values",
    "gamma",
    "largest_eigenvalue_above",
    "of_decimals",
    "row_norms_above",
    "spectral_norm_above",
    "untraced",
]
