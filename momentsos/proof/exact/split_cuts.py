"""The lemma that adds split cuts. It changes the state in place."""

from momentsos.proof.exact.forms import affine_forms
from momentsos.proof.exact.outcomes import UndecidedError, require
from momentsos.proof.exact.polynomials import ONE, REAL, Poly
from momentsos.proof.exact.ranges import floor_of
from momentsos.proof.exact.state import Record, State, columns, picked

_STEPS_PER_TERM = 15


def split_cuts(state: State, lemma: Record) -> None:
    """Keep the listed inequalities, and add cuts that hold where a whole form is at least 0, and
    also where it is at most -1."""
    ring = state.ring
    record = lemma["disjunctions"]
    cuts = affine_forms(state, lemma["cuts"])
    splits = affine_forms(state, record["splits"])
    assumed = record["assumed"].tolist()
    require(len(assumed) == 2 * len(splits) == 2 * len(cuts), "each cut needs two cases")
    require(min(assumed, default=0) >= 0, "a weight is negative")
    assumptions = []
    for split in splits:
        is_whole = all(value % split.denominator == 0 for value in split.mid.values())
        is_whole &= REAL not in picked(ring.domains, split.symbols)
        require(is_whole, "a split need not be whole")
        assumptions += [split, -ring.total([split, ONE])]
    summands = [
        [cuts[case // 2], ring.times(assumption, Poly.constant(-assumed[case]))]
        for case, assumption in enumerate(assumptions)
    ]
    constraints = state.inequalities + state.equalities
    for case, number, weight in columns(record, "cases", "constraints", "weights"):
        require(weight >= 0 or number >= len(state.inequalities), "a weight is negative")
        (constraint,) = picked(constraints, [number])
        picked(summands, [case])[0].append(ring.times(constraint, Poly.constant(-weight)))
    for parts in summands:
        rest = ring.total(map(state.expanded, parts))
        ring.spend(_STEPS_PER_TERM * len(rest))
        floor, unbounded = floor_of(rest, state.box)
        if unbounded or floor < 0:
            raise UndecidedError("a cut was not found to follow from its weights")
    state.inequalities = picked(state.inequalities, lemma["kept"].tolist()) + cuts
