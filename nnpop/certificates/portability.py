"""Room for another machine, on which bounds and coefficients differ in their last digits."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

import numpy as np

import momentsos as ms
from momentsos.arrays import Floats
from momentsos.files.layouts import Record
from momentsos.proof.files import certificate_of, proof_record
from momentsos.runtime.budget import without_deadline
from nnpop.model.intervals import Interval

Upper = TypeVar("Upper", float, Floats)

_OF_NEURONS = 1e-7
_OF_BOXES = 1e-13
_OF_CLAIM = 1e-9
"""The shares by which neuron bounds, the boxes of a proof and its bound are made weaker."""


def widened(bounds: Sequence[Interval]) -> list[Interval]:
    """The bounds that a relaxation with a certificate is stated with. No end changes its sign."""
    found = []
    for lower, upper in bounds:
        room = _OF_NEURONS * np.nan_to_num(np.maximum(-lower, upper), posinf=0)
        least = np.where(lower >= 0, np.maximum(lower - room, lower / 2), lower - room)
        most = np.where(upper <= 0, np.minimum(upper + room, upper / 2), upper + room)
        found.append((least, most))
    return found


def weakened(upper: Upper) -> Upper:
    """The upper bound that a certificate claims, for one that a run has proved."""
    return upper + 1.5 * _OF_CLAIM * abs(upper)


def portable_proof(certificate: ms.Certificate) -> Record:
    """A proof's record, with a slightly weaker claim, and wider boxes if it holds with them."""
    problem = certificate.problem
    if (bound := certificate.bound) is not None:
        weaker = bound - problem.sense.sign * _OF_CLAIM * abs(bound)
        certificate = replace(certificate, bound=weaker)
    wider = proof_record(certificate)
    boxes = [lemma for lemma in wider["lemmas"] if lemma["kind"] == "Box"]
    for number, box in enumerate(boxes, 1):
        widths = np.nan_to_num(box["upper"] - box["lower"], posinf=0)
        # Ends of 0 and 1 in size are exact anywhere, as those of spins are.
        for name, sign in (("lower", -1), ("upper", 1)):
            room = np.where(np.isin(box[name], [-1, 0, 1]), 0.0, number**2 * _OF_BOXES * widths)
            box[name] = box[name] + sign * room
    # A proof that was found within the limits is not lost to them.
    with without_deadline(), suppress(ms.TooLargeError):
        if boxes and ms.check(certificate_of(problem, wider)):
            return wider
    return proof_record(certificate)
