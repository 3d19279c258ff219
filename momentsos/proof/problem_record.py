"""A problem as it stands in a certificate file: exactly as it is in memory."""

import numpy as np

from momentsos.algebra import Domain, Factored, Polynomial, Terms, Variables
from momentsos.algebra import monomials as mono
from momentsos.algebra.table import require_variable_count
from momentsos.algebra.terms import require_term_count
from momentsos.arrays import Ints
from momentsos.errors import InputError
from momentsos.files.layouts import Record, require_layout
from momentsos.model.constraints import Kind
from momentsos.model.problem import Problem, Sense
from momentsos.proof.schema import Ends, Indices, IntegerRows, Numbers, layout_of
from momentsos.rigorous.enclosure import Enclosure

_LISTS = ("objective", *(kind.value for kind in Kind))
_TERMS = {
    "count": int,
    "owners": layout_of(Indices),
    "monomials": layout_of(IntegerRows),
    "mid": layout_of(Numbers),
    "radius": layout_of(Numbers),
}
_PROBLEM = {
    "sense": ("minimize", "maximize"),
    "variables": {
        "names": [str],
        "domains": layout_of(Indices),
        "lower": layout_of(Ends),
        "upper": layout_of(Ends),
    },
    **{name: {"terms": _TERMS, "factors": _TERMS} for name in _LISTS},
}


def problem_record(problem: Problem) -> Record:
    """A problem as a tree of dicts, lists and arrays."""
    table = problem.variables
    arrays = {"domains": table.domains, "lower": table.lower, "upper": table.upper}
    return {
        "sense": str(problem.sense),
        "variables": {"names": list(table.names), **arrays},
        **{
            name: {"terms": _terms_record(flat.terms), "factors": _terms_record(flat.forms)}
            for name, flat in zip(_LISTS, problem.polynomials(), strict=True)
        },
    }


def _terms_record(terms: Terms) -> Record:
    return {
        "count": int(terms.size),
        "owners": terms.owners.astype(np.int64, copy=False),
        "monomials": terms.monomials.astype(np.int64, copy=False),
        "mid": terms.coefficients.mid,
        "radius": terms.coefficients.radius,
    }


def problem_of(record: Record) -> Problem:
    """The problem in a record. Refuses whatever the arithmetic of a proof does not expect."""
    require_layout(record, _PROBLEM, "problem")
    table = _variables(record["variables"])
    lists = {}
    for name in _LISTS:
        factors = _terms(record[name]["factors"], len(table), table.domains, f"{name}' factors")
        _require(factors.degree <= 1, f"a factor of the {name} is not affine")
        terms = _terms(record[name]["terms"], len(table) + factors.size, table.domains, name)
        lists[name] = Polynomial(Factored(table, terms, factors), (terms.size,))
    return Problem(Sense(record["sense"]), **lists)


def _variables(record: Record) -> Variables:
    table = Variables(tuple(record["names"]), record["domains"], record["lower"], record["upper"])
    require_variable_count(len(table))
    lengths = {len(column) for column in record.values()}
    _require(lengths == {len(table.positions)}, "each variable needs its own name, and bounds")
    _require(np.isin(table.domains, list(Domain)).all(), "a variable's domain is unknown")
    is_proper = (table.lower < np.inf) & (table.upper > -np.inf)
    _require(is_proper.all(), "a variable's bound is infinite on the wrong side")
    return table


def _terms(record: Record, symbols: int, domains: Ints, what: str) -> Terms:
    count, owners, rows, mid, radius = (record[name] for name in _TERMS)
    require_term_count(max(count, len(owners)))
    mono.require_degree(rows.shape[1])
    _require(len(owners) == len(rows) == len(mid) == len(radius), f"{what}: unequal lengths")
    in_range = (owners < count).all() and ((rows >= -1) & (rows < symbols)).all()
    _require(in_range, f"{what}: an index is out of range")
    _require((radius >= 0).all(), f"{what}: a radius is negative")
    _require(((mid != 0) | (radius != 0)).all(), f"{what}: a term is zero")
    _require((mono.normalized(rows, domains) == rows).all(), f"{what}: a monomial is not reduced")
    _require((np.diff(mono.sort_keys(rows, owners)) > 0).all(), f"{what}: terms are out of order")
    return Terms(count, owners, mono.trimmed(rows), Enclosure(mid, radius))


def _require(holds: bool | np.bool_, complaint: str) -> None:
    if not holds:
        raise InputError(f"the problem is damaged: {complaint}")
