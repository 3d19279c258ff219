"""The affine forms that a lemma states."""

from itertools import islice

from momentsos.proof.exact.outcomes import require
from momentsos.proof.exact.polynomials import Poly
from momentsos.proof.exact.state import Record, State, columns


def affine_forms(state: State, record: Record) -> list[Poly]:
    """Each form takes the next of the entries, in which the variable -1 is the constant."""
    entries = columns(record, "variables", "coefficients")
    counts = record["counts"].tolist()
    require(min(counts, default=0) >= 0 and sum(counts) == len(entries), "forms have a wrong size")
    require(all(-1 <= v < len(state.box) for v, _ in entries), "an index is out of range")
    state.ring.spend(5 * (len(entries) + len(counts)))
    terms = (((variable,) if variable >= 0 else (), value, 0) for variable, value in entries)
    return [Poly.of(islice(terms, count)) for count in counts]
