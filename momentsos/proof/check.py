"""Proving a certificate afresh, in exact arithmetic where that is quick enough."""

import math
from dataclasses import dataclass, field, replace
from os import PathLike
from time import monotonic
from typing import Any

import numpy as np

from momentsos import formats
from momentsos.algebra import Domain, format_name, format_number
from momentsos.errors import InputError, TooLargeError, printable
from momentsos.files.layouts import first_difference
from momentsos.files.text import FilePath
from momentsos.model.constraints import Kind
from momentsos.model.problem import Problem, Sense
from momentsos.model.summary import Summarized
from momentsos.proof import exact
from momentsos.proof.arithmetics import ARITHMETICS
from momentsos.proof.certificate import Certificate
from momentsos.proof.derivation import is_proved
from momentsos.proof.files import content_of, read_certificate, subject_record
from momentsos.proof.programs import certificate as programs
from momentsos.proof.programs.certificate import SosCertificate
from momentsos.proof.programs.files import program_content
from momentsos.proof.programs.summary import program_rows, shown, statement_of
from momentsos.proof.schema import InvalidCertificateError
from momentsos.proof.trees.log import NodeLog
from momentsos.runtime.budget import (
    UNAFFORDABLE,
    OutOfMemoryError,
    OutOfTimeError,
    checkpoint,
    current_budget,
)
from momentsos.validation import require_choice

_STEPS = {"auto": 1e7, "exact": 6e8}
"""The budgets of the exact check, in steps of about a microsecond. In a tree, that of
"exact" is for each node."""
_SECONDS_PER_STEP = 1e-6
_NARROW_MISS = 1e-12
"""A floating check that misses its bound by less than this share is repeated in fractions."""
_EXACT_SHARE = 0.5
"""Of the time that is left, so that "auto" can still turn to floating point."""
_BYTES_BETWEEN_POLLS = 2e7
_IDENTITY_STEPS = 1e5
_MOST_SHOWN = 8
_LARGEST_MATRIX_SHOWN = 100
ARITHMETIC_NAMES = {
    "exact": "exact rational arithmetic",
    "floating": "floating-point arithmetic with every rounding error enclosed",
}


@dataclass(frozen=True, repr=False)
class CheckResult(Summarized):
    """The verdict on a certificate. It is true if the claim is proved."""

    valid: bool
    arithmetic: str | None
    """The one that gave the verdict, "exact" or "floating"; None if there was no check."""
    message: str
    seconds: float
    certificate: Certificate | SosCertificate = field(compare=False)

    def __bool__(self) -> bool:
        return self.valid

    @property
    def statement(self) -> str:
        """The claim in words."""
        if isinstance(self.certificate, SosCertificate):
            return statement_of(self.certificate)
        bound = self.certificate.bound
        sense = self.certificate.problem.sense
        if self.certificate.curve is not None:
            curve = self.certificate.curve.described(self.certificate.problem.variables)
            return f"the problem is unbounded, along {curve} for large t"
        if bound is None:
            return "no point meets the constraints"
        relation = ">=" if sense is Sense.MINIMIZE else "<="
        return f"objective {relation} {format_number(bound)} at every feasible point"

    @property
    def nodes(self) -> int:
        """How many the proof's tree has; 0 if it has no tree."""
        tree = self.certificate.tree if isinstance(self.certificate, Certificate) else None
        return 0 if tree is None else len(NodeLog.of(tree.nodes))

    def identity(self) -> Any:
        """The proof's last step as a SymPy equation with rational coefficients, if it is small."""
        from momentsos.proof.exact.symbolic import equation

        if isinstance(self.certificate, SosCertificate):
            raise InputError(
                "an SOS program has an identity for each constraint, and no single one"
            )
        if self.certificate.curve is not None:
            raise InputError("the proof is a curve, with no identity")
        if self.certificate.tree is not None:
            raise InputError(
                "the proof is a tree of cases, with no single identity; "
                "solve with branch=False (--no-branch) for a proof that has one"
            )
        if self.certificate.identity and self.certificate.identity.hermitian:
            raise InputError(
                "the identity is in complex variables; "
                "solve with hermitian=False (--hermitian no) for one in their parts"
            )
        problem, proof = content_of(self.certificate).values()
        try:
            conclusion = exact.prove(problem, proof, _IDENTITY_STEPS, lambda _: None)
        except exact.TooSlowError:
            raise TooLargeError("the certificate is too large to show as an identity") from None
        except (exact.RefutedError, exact.UndecidedError) as error:
            raise InputError(f"there is no exact identity to show: {error}") from None
        if conclusion is None:
            raise InputError("the bounds on the variables contradict each other, with no identity")
        conclusion.state.ring.steps = _STEPS["auto"]
        return equation(conclusion)

    def identity_text(self) -> str:
        """The same as text, in which a name that could be misread is a call of Symbol."""
        import sympy  # slow to import

        equation = self.identity()
        odd = [
            symbol for symbol in equation.free_symbols if format_name(symbol.name) != symbol.name
        ]
        quoted = {symbol: sympy.Symbol(f"Symbol({symbol.name!r})") for symbol in odd}
        with sympy.evaluate(False):
            return str(equation.xreplace(quoted))

    def to_dict(self) -> dict[str, Any]:
        """The fields that JSON can hold."""
        certificate = self.certificate
        is_program = isinstance(certificate, SosCertificate)
        is_unbounded = isinstance(certificate, Certificate) and certificate.curve is not None
        problem = (
            certificate.objective
            if isinstance(certificate, SosCertificate)
            else certificate.problem
        )
        return {
            "valid": self.valid,
            "arithmetic": self.arithmetic,
            "statement": self.statement,
            "sense": None if problem is None else problem.sense,
            "bound": None if is_unbounded else certificate.bound,
            "infeasible": certificate.bound is None and not is_program,
            "unbounded": is_unbounded,
            "problem": "\n".join(" ".join(row) for row in _subject_rows(certificate)),
            "nodes": self.nodes,
            "message": self.message,
            "seconds": self.seconds,
        }

    def summary_rows(self) -> list[tuple[str, str]]:
        """The labelled rows that a verdict is printed as."""
        rows = [("certificate", "valid" if self.valid else "REJECTED")]
        rows.append(("proved" if self.valid else "not proved", self.statement))
        rows += _subject_rows(self.certificate)
        if nodes := self.nodes:
            rows.append(("nodes", f"{nodes:,}"))
        if self.arithmetic:
            rows.append(("checked in", ARITHMETIC_NAMES[self.arithmetic]))
        rows.append(("time", f"{self.seconds:.2f} s"))
        return [*rows, ("note", self.message)] if self.message else rows


def recheck(
    certificate: Certificate | SosCertificate | FilePath,
    *,
    arithmetic: str = "auto",
    problem: Problem | FilePath | None = None,
) -> CheckResult:
    """Prove the claim of a certificate, or of its file. With `problem`, it must be about that one.

    "auto" is "exact", but turns to "floating" where that would be too slow or cannot conclude.
    """
    start = monotonic()
    require_choice("arithmetic", arithmetic, ARITHMETICS)
    if isinstance(certificate, str | PathLike):
        certificate = read_certificate(certificate)
    if not isinstance(certificate, Certificate | SosCertificate):
        raise InputError(f"expected a certificate or a path, not {type(certificate).__name__}")
    if problem is not None:
        given = problem if isinstance(problem, Problem) else formats.read(problem)
        if message := _mismatch(certificate, given):
            return CheckResult(False, None, message, monotonic() - start, certificate)
    try:
        valid, used, message = _verdict(certificate, arithmetic)
    except (OutOfTimeError, OutOfMemoryError) as error:
        lacking = "time" if isinstance(error, OutOfTimeError) else "memory"
        message = f"The {lacking} ran out before the check could end."
        return CheckResult(False, None, message, monotonic() - start, certificate)
    if valid and problem is not None:
        message += " It is about the problem given."
    return CheckResult(valid, used, message.strip(), monotonic() - start, certificate)


def _mismatch(certificate: Certificate | SosCertificate, given: Problem) -> str:
    """Why a proof about one problem says nothing about the other; empty if they are the same."""
    if isinstance(certificate, SosCertificate):
        return "It is about an SOS program, and not about the problem given."
    try:
        records = [subject_record(certificate), subject_record(replace(certificate, problem=given))]
    except InvalidCertificateError as error:
        return f"It cannot be about the problem given: {error}."
    place = first_difference(records[0], records[1], "problem")
    if not place:
        return ""
    if _differ_only_by_rounding(*records):
        return (
            "It is about doubles that are not the decimals of the problem given: they differ in "
            f"the last digits at {place}. Solve the problem again for a proof about its decimals."
        )
    return f"It is about another problem than the one given: they differ at {place}."


def _differ_only_by_rounding(first: Any, second: Any) -> bool:
    """For two records of problems, or like parts of them."""
    if isinstance(first, dict):
        names = first.keys() - {"radius"}
        if first.keys() != second.keys():
            return False
        return all(_differ_only_by_rounding(first[name], second[name]) for name in names)
    if isinstance(first, np.ndarray):
        return first.shape == second.shape and np.allclose(first, second, rtol=1e-14, atol=0)
    return bool(first == second)


def _prove_exactly(certificate: Certificate | SosCertificate, arithmetic: str) -> None:
    steps = _STEPS[arithmetic]
    if isinstance(certificate, SosCertificate):
        programs.require_consistent(certificate)
        exact.prove_program(program_content(certificate), steps, _poll)
        return
    content = content_of(certificate)
    if certificate.curve is not None:
        exact.prove_unbounded(content["problem"], content["curve"], steps, _poll)
        return
    if certificate.tree is None:
        exact.prove(content["problem"], content["proof"], steps, _poll)
        return
    log = NodeLog.of(certificate.tree.nodes)
    nodes = exact.Nodes(log.well_formed(as_records=True), len(log))
    exact.prove_by_cases(content, nodes, steps, _poll, by_node=arithmetic == "exact")


def _poll(steps: float) -> None:
    checkpoint(_SECONDS_PER_STEP * steps, _BYTES_BETWEEN_POLLS, "the exact check")


def _verdict(certificate: Certificate | SosCertificate, arithmetic: str) -> tuple[bool, str, str]:
    message = ""
    is_exact_untried = True
    if arithmetic != "floating":
        try:
            share = _EXACT_SHARE if arithmetic == "auto" else 1.0
            with current_budget().share(share).applied():
                _prove_exactly(certificate, arithmetic)
            return True, "exact", ""
        except (exact.RefutedError, InvalidCertificateError) as error:
            return False, "exact", f"The proof is wrong: {error}."
        except (exact.TooSlowError, *UNAFFORDABLE) as error:
            if arithmetic == "exact" and isinstance(error, exact.TooSlowError):
                raise TooLargeError("the certificate is too large for exact arithmetic") from None
            if arithmetic == "exact":
                raise
            message = "Exact arithmetic is estimated to be too slow."
        except exact.UndecidedError as error:
            message = f"The exact check could not conclude: {error}."
            is_exact_untried = False
            if arithmetic == "exact":
                return False, "exact", message
    try:
        with np.errstate(all="ignore"):
            if isinstance(certificate, SosCertificate):
                return programs.is_proved(certificate), "floating", message
            if is_proved(certificate):
                return True, "floating", message
            if is_exact_untried and _is_narrowly_missed(certificate):
                return _settled_exactly(certificate)
            return False, "floating", message
    except InvalidCertificateError as error:
        return False, "floating", f"{message} A step was not confirmed: {error}."


def _is_narrowly_missed(certificate: Certificate) -> bool:
    """A file claims all that its machine proved, and another machine rounds differently."""
    bound = certificate.bound
    if not isinstance(bound, float) or not math.isfinite(bound):
        return False
    weaker = bound - certificate.problem.sense.sign * _NARROW_MISS * (1 + abs(bound))
    return is_proved(replace(certificate, bound=weaker))


def _settled_exactly(certificate: Certificate) -> tuple[bool, str, str]:
    note = "In floating point, this machine misses the bound in its last digits."
    try:
        valid, used, message = _verdict(certificate, "exact")
    except TooLargeError:
        return False, "floating", note
    return valid, used, f"{note} {message}"


def _subject_rows(certificate: Certificate | SosCertificate) -> list[tuple[str, str]]:
    if isinstance(certificate, SosCertificate):
        return program_rows(certificate)
    return _problem_rows(certificate.problem)


def _problem_rows(problem: Problem) -> list[tuple[str, str]]:
    rows = [(str(problem.sense), shown(problem.objective))]
    table = problem.own_variables
    for kind in Kind:
        listed = problem.of_kind(kind)
        texts = [f"{shown(entry)} {kind.relation} 0" for entry in listed[:_MOST_SHOWN]]
        if listed.size > _MOST_SHOWN:
            texts.append(f"... ({listed.size:,} constraints {kind.relation} 0 in all)")
        rows += [("subject to", text) for text in texts]
    matrices = problem.matrices
    for number, size in enumerate(matrices.sizes[:_MOST_SHOWN].tolist()):
        is_small = size <= _LARGEST_MATRIX_SHOWN
        text = shown(matrices[number]) if is_small else f"(a matrix of size {size:,})"
        rows.append(("subject to", f"{text} >> 0"))
    if len(matrices) > _MOST_SHOWN:
        rows.append(("subject to", f"... ({len(matrices):,} matrix inequalities in all)"))
    declared = [
        f"{format_name(name)} {Domain(domain).name.lower()} "
        f"in [{format_number(float(lower))}, {format_number(float(upper))}]"
        for name, domain, lower, upper in zip(
            table.names[:_MOST_SHOWN], table.domains, table.lower, table.upper, strict=False
        )
    ]
    if len(table) > _MOST_SHOWN:
        declared.append(f"... ({len(table):,} in all)")
    rows.append(("variables", ", ".join(declared) or "none"))
    return [(label, printable(text)) for label, text in rows]
