from . import encodings
from .bounds import neuron_bounds
from .certificates.checker import CheckResult, check
from .formulations.lift import lift
from .lipschitz_constants import LipschitzResult, lipschitz, lipschitz_problem
from .lipschitz_constants.data_sets import LocalLipschitzResult, local_lipschitz
from .lipschitz_constants.derivatives import JacobianBounds, jacobian_bounds
from .model.activations import Relu, Tanh
from .model.closed_loops import ClosedLoop
from .model.domains import Ball, Box
from .model.ellipsoids import Ellipsoid
from .model.mondeq import MonDEQ
from .model.network import Network
from .model.polytopes import Polytope
from .model.properties import Clause, Property, Region
from .reachability import ReachResult, closed_loop, reach
from .readers import (
    from_sklearn,
    from_state_dict,
    from_torch,
    load,
    read_domain,
    read_property,
    read_samples,
)
from .sweeps.certify import sweep_certify
from .sweeps.lipschitz import sweep
from .verification.maxima import maximum, robustness_problem
from .verification.objectives import Maximum
from .verification.robustness import certify
from .verification.safety import VerifyResult, verify
from .verification.samples import CertifyResult

__all__ = [
    "Ball",
    "Box",
    "CertifyResult",
    "CheckResult",
    "Clause",
    "ClosedLoop",
    "Ellipsoid",
    "JacobianBounds",
    "LipschitzResult",
    "LocalLipschitzResult",
    "Maximum",
    "MonDEQ",
    "Network",
    "Polytope",
    "Property",
    "ReachResult",
    "Region",
    "Relu",
    "Tanh",
    "VerifyResult",
    "certify",
    "check",
    "closed_loop",
    "encodings",
    "from_sklearn",
    "from_state_dict",
    "from_torch",
    "jacobian_bounds",
    "lift",
    "lipschitz",
    "lipschitz_problem",
    "load",
    "local_lipschitz",
    "maximum",
    "neuron_bounds",
    "reach",
    "read_domain",
    "read_property",
    "read_samples",
    "robustness_problem",
    "sweep",
    "sweep_certify",
    "verify",
]
