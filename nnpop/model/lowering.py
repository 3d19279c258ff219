"""From a graph to stages. Affine steps between activations are folded, with rounding enclosed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nnpop.model.activations import Activation
from nnpop.model.affine import Affine
from nnpop.model.graph import Concatenation, Graph, Sum
from nnpop.model.stages import Stage


@dataclass(frozen=True)
class _Signal:
    """A node that is a signal itself. Folding a step with its identity would only add radii."""

    number: int
    size: int


_Form = _Signal | Stage
"""A node in terms of the signals."""


def lowered(graph: Graph) -> tuple[list[Stage], list[Activation]]:
    """The stages, and the activation that follows each but the last."""
    first, *nodes = graph.expanded().nodes
    forms: list[_Form] = [_Signal(0, first.size)]
    stages = []
    activations = []
    for node in nodes:
        operands = [forms[operand] for operand in node.operands]
        match node.operation:
            case Affine() as step:
                forms.append(_mapped(operands[0], step))
            case Sum():
                forms.append(_total(list(map(_as_stage, operands))))
            case Concatenation():
                forms.append(_joined(list(map(_as_stage, operands))))
            case Activation() as activation:
                stages.append(_as_stage(operands[0]))
                activations.append(activation)
                forms.append(_Signal(len(activations), node.size))
    return [*stages, _as_stage(forms[-1])], activations


def _as_stage(form: _Form) -> Stage:
    return Stage({form.number: Affine.identity(form.size)}) if isinstance(form, _Signal) else form


def _mapped(form: _Form, step: Affine) -> Stage:
    return Stage({form.number: step}) if isinstance(form, _Signal) else form.followed_by(step)


def _total(parts: Sequence[Stage]) -> Stage:
    terms: dict[int, Affine] = {}
    for part in parts:
        for signal, term in part.terms.items():
            terms[signal] = terms[signal].plus(term) if signal in terms else term
    return Stage(dict(sorted(terms.items())))


def _joined(parts: Sequence[Stage]) -> Stage:
    starts = np.cumsum([0, *(part.size for part in parts)]).tolist()
    placed = [
        Stage({signal: term.placed(start, starts[-1]) for signal, term in part.terms.items()})
        for part, start in zip(parts, starts, strict=False)
    ]
    return _total(placed)
