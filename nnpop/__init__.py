"""Neural network problems as polynomial optimization problems over `momentsos`."""

from nnpop import encodings
from nnpop.activations import Relu, Tanh
from nnpop.bounds import neuron_bounds
from nnpop.constants import LipschitzResult, lipschitz, lipschitz_problem
from nnpop.domains import Ball, Box
from nnpop.lifting import lift
from nnpop.mondeq import MonDEQ
from nnpop.network import Network
from nnpop.proofs.checking import CheckResult, check
from nnpop.reaching import ReachResult, reach
from nnpop.readers import (
    from_sklearn,
    from_state_dict,
    from_torch,
    load,
    read_property,
    read_samples,
)
from nnpop.safety.certifying import certify
from nnpop.safety.maximizing import Maximum, maximum, robustness_problem
from nnpop.safety.properties import Clause, Property, Region
from nnpop.safety.samples import CertifyResult
from nnpop.safety.verifying import VerifyResult, verify
from nnpop.sweeping import sweep

__all__ = [
    "Ball",
    "Box",
    "CertifyResult",
    "CheckResult",
    "Clause",
    "LipschitzResult",
    "Maximum",
    "MonDEQ",
    "Network",
    "Property",
    "ReachResult",
    "Region",
    "Relu",
    "Tanh",
    "VerifyResult",
    "certify",
    "check",
    "encodings",
    "from_sklearn",
    "from_state_dict",
    "from_torch",
    "lift",
    "lipschitz",
    "lipschitz_problem",
    "load",
    "maximum",
    "neuron_bounds",
    "reach",
    "read_property",
    "read_samples",
    "robustness_problem",
    "sweep",
    "verify",
]
