"""The cuts and subsets that one node's rounds end with, for its children to start from.

The user's variables keep their places from node to node. The binaries of an integer may not, and
a child then gets another cut or subset, which is as valid.
"""

from dataclasses import dataclass

import numpy as np

from momentsos.linalg.sets import Sets
from momentsos.proof.derivation import Derivation
from momentsos.proof.lemmas import SpinCuts
from momentsos.relaxation.plan import Relaxation


@dataclass(frozen=True)
class Heritage:
    """Each part is None where the relaxation had none of it."""

    cuts: SpinCuts | None = None
    subsets: Sets | None = None

    @staticmethod
    def of(start: Derivation, relaxation: Relaxation) -> "Heritage":
        """What rounds have added to a presolved problem, on their way to this relaxation."""
        added = relaxation.derivation.lemmas[len(start.lemmas) :]
        return Heritage(
            next((lemma for lemma in added if isinstance(lemma, SpinCuts)), None),
            relaxation.raised if len(relaxation.raised) else None,
        )

    def cuts_in(self, derivation: Derivation) -> SpinCuts | None:
        """With the constant for a spin that has been fixed. A cycle through one is dropped."""
        if (cuts := self.cuts) is None:
            return None
        problem = derivation.problem
        scaling = derivation.frame.scaling
        spins = problem.occurring[problem.variables.is_spin[problem.occurring]]
        is_free = np.isin(cuts.nodes, spins)
        is_fixed = np.isin(cuts.nodes, np.flatnonzero(scaling.scale == 0))
        is_low = np.isin(cuts.nodes, np.flatnonzero(scaling.shift <= 0)) & is_fixed
        owners = np.repeat(np.arange(len(cuts.lengths)), cuts.lengths)
        is_kept = np.bincount(owners[is_free], minlength=len(cuts.lengths)) > 1
        is_kept[owners[is_fixed & cuts.is_cycle[owners]]] = False
        is_kept[owners[~is_free & ~is_fixed & (cuts.nodes >= 0)]] = False
        return SpinCuts(
            cuts.is_cycle[is_kept],
            cuts.lengths[is_kept],
            np.where(is_fixed, -1, cuts.nodes)[is_kept[owners]],
            np.where(is_low, -cuts.signs, cuts.signs)[is_kept[owners]],
        )

    def subsets_in(self, derivation: Derivation) -> Sets:
        """Without the variables that no longer occur."""
        members = derivation.problem.occurring
        left = [np.intersect1d(subset, members) for subset in self.subsets or ()]
        subsets = Sets.of([subset for subset in left if len(subset)])
        return subsets.take(subsets.maximal()) if len(subsets) else subsets
