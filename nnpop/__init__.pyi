from . import encodings
from .activations import Relu, Tanh
from .bounds import neuron_bounds
from .constants import LipschitzResult, lipschitz, lipschitz_problem
from .domains import Ball, Box
from .lifting import lift
from .mondeq import MonDEQ
from .network import Network
from .proofs.checking import CheckResult, check
from .reaching import ReachResult, reach
from .readers import (
    from_sklearn,
    from_state_dict,
    from_torch,
    load,
    read_property,
    read_samples,
)
from .safety.certifying import certify
from .safety.maximizing import Maximum, maximum, robustness_problem
from .safety.properties import Clause, Property, Region
from .safety.samples import CertifyResult
from .safety.verifying import VerifyResult, verify
from .sweeping import sweep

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
