"""Branching on ReLUs, with the order-1 SDP on each case. It takes monDEQs too."""

import heapq
import itertools
import math
import time

import numpy as np

import momentsos as ms
from nnpop.formulations.circuit import Neuron
from nnpop.formulations.lift import Lifted
from nnpop.model.activations import Interval, Relu
from nnpop.verification import relaxations
from nnpop.verification.task import Task, margin_of

Signs = dict[Neuron, int]


def branch_with_sdps(task: Task, clause: int, seconds: float = math.inf) -> None:
    """The worst case first."""
    deadline, numbers = min(task.deadline, time.monotonic() + seconds), itertools.count()
    cases: list[tuple[float, int, Signs, Neuron | None]] = []
    pending, floor, duration = [Signs()], float(task.margins[clause]), 0.0
    while time.monotonic() + duration < deadline:
        began = time.monotonic()
        for signs in pending:
            margin, neuron = _solved(task, clause, signs)
            heapq.heappush(cases, (max(margin, floor), next(numbers), signs, neuron))
        duration = time.monotonic() - began
        floor, _, signs, neuron = heapq.heappop(cases)
        task.record(floor, "branch" if signs else "sdp", clause)
        if clause not in task.open or neuron is None:
            return
        pending = [signs | {neuron: sign} for sign in (1, -1)]


def _solved(task: Task, clause: int, signs: Signs) -> tuple[float, Neuron | None]:
    """A bound on the margin where the signs hold, and the neuron to split next."""
    bounds: list[Interval] = [(lower.copy(), upper.copy()) for lower, upper in task.bounds]
    for (layer, position), sign in signs.items():
        bounds[layer][sign < 0][position] = 0.0
    lifted = relaxations.lifted_for(task, "sdp", bounds, list(signs))
    assumed = lifted.outputs[len(task.owners) :] * np.array([*signs.values()], float) >= 0
    problem = relaxations.problem_of(task, lifted, clause, [lifted.constraints, assumed])
    own = relaxations.ORDER_1 | relaxations.solver_for(problem)
    if signs or not task.is_decision:
        result = task.solve(problem, clause, **own)
    else:
        result = task.reusable = task.solve(problem, clause, start=task.reusable, **own)
    relaxations.try_mean(task, lifted, problem, result)
    is_open = not margin_of(result) > task.enough[clause]
    return margin_of(result), _least_decided(task, lifted, result) if is_open else None


def _least_decided(task: Task, lifted: Lifted, result: ms.Result) -> Neuron | None:
    """The ReLU that the moments have furthest from both on and off, by its multiplier."""
    circuit, identity = lifted.circuit, result.certificate and result.certificate.identity
    is_relu = np.array([isinstance(each, Relu) for each in task.model.activations], bool)[
        circuit.layers
    ]
    if not (result.moments and identity and identity.multiples):
        return None
    z, received = lifted.z[is_relu], lifted.received[is_relu]
    spreads = np.abs(result.moments(z * z)) * np.abs(result.moments((z - received) ** 2))
    multipliers = np.zeros(len(z))
    multipliers[identity.multiples[0].equalities] = np.abs(identity.multiples[0].coefficients[:, 0])
    chosen = np.flatnonzero(is_relu)[
        np.nan_to_num((multipliers + multipliers.mean() / 10) * np.sqrt(spreads)).argmax()
    ]
    return int(circuit.layers[chosen]), int(circuit.neurons[chosen])
