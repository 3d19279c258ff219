"""Records whose fields are arrays with a row for each member of a batch."""

from collections.abc import Sequence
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
        return self.stacked([self, other])

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        """The members of each part in turn."""
        fields = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*map(np.concatenate, fields))
