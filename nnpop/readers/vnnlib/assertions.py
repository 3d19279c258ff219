"""From an assertion's text to a formula."""

from fractions import Fraction
from itertools import pairwise

from nnpop.readers.vnnlib.formulas import Bound, Formula, Row, all_of, any_of
from nnpop.readers.vnnlib.syntax import Form
from nnpop.readers.vnnlib.terms import Term, difference, in_range, literal, read_term
from nnpop.readers.vnnlib.variables import Declarations


def read_formula(item: Form | str, parent: Form, declared: Declarations) -> Formula:
    if isinstance(item, str):
        raise parent.error(f"expected a comparison in parentheses, not {item[:30]!r}")
    operator = item.operator
    if operator in ("<=", ">=", "="):
        return _comparison(item, operator, declared)
    if operator in ("and", "or"):
        parts = [read_formula(part, item, declared) for part in item.operands]
        return all_of(parts, item.line) if operator == "and" else any_of(parts, item.line)
    if operator in ("<", ">"):
        raise item.error(
            f"the strict {operator!r} is not supported; write '{operator}=', for which `unsat` "
            "also answers the strict property"
        )
    if operator == "assert":
        raise parent.error(f"a ')' is missing before the assert on line {item.line}")
    raise item.error(f"{operator[:30]!r} is not supported; use and, or, <=, >= or =")


def _comparison(form: Form, operator: str, declared: Declarations) -> Formula:
    operands = form.operands
    if len(operands) < 2:
        raise form.error(f"{operator!r} needs two operands")
    # Nearly all of a large file is plain bounds, which need no arithmetic.
    variable, value = declared.find(operands[0]), literal(operands[1], form)
    is_plain = len(operands) == 2 and operator != "="
    if is_plain and variable and variable.letter == "X" and value is not None:
        return Bound(variable.number, operator == "<=", value)
    terms = [read_term(operand, form, declared) for operand in operands]
    pairs = [] if operator == ">=" else list(pairwise(terms))
    pairs += [] if operator == "<=" else pairwise(reversed(terms))
    return all_of((_at_most_zero(difference(*pair, form), form) for pair in pairs), form.line)


def _at_most_zero(term: Term, form: Form) -> Formula:
    constant = term.get(None, Fraction(0))
    variables = sorted(filter(None, term))
    if not variables:
        return all_of([], form.line) if constant <= 0 else any_of([], form.line)
    first, last = variables[0], variables[-1]
    if first.letter == "Y":
        return Row(tuple((each.number, term[each]) for each in variables), constant)
    if last.letter == "Y":
        raise form.error(f"a comparison mixes the input {first} with the output {last}")
    if first != last:
        raise form.error(f"a comparison couples the inputs {first} and {last}; only boxes are read")
    value = in_range(-constant / term[first], form)
    return Bound(first.number, term[first] > 0, value)
