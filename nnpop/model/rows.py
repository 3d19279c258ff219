"""Records whose fields are arrays with a row for each member of a batch."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from momentsos.arrays import Ints


@dataclass(frozen=True)
class Rows:
    """A subclass declares the arrays."""

    def take(self, chosen: Ints) -> Self:
        """A copy of the chosen members."""
        return type(self)(*(array[chosen] for array in vars(self).values()))

    def joined(self, other: Self) -> Self:
        """These members, and then the others."""
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return type(self)(*map(np.concatenate, pairs))
