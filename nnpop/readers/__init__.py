"""Networks, properties and samples, from files and from other libraries."""

from nnpop.readers.domain_files import read_domain
from nnpop.readers.files import load
from nnpop.readers.given import ModelLike, as_model, as_model_for
from nnpop.readers.pytorch import from_torch
from nnpop.readers.samples import read_samples
from nnpop.readers.scikit import from_sklearn
from nnpop.readers.state_dict import from_state_dict
from nnpop.readers.vnnlib import read_property

__all__ = [
    "ModelLike",
    "as_model",
    "as_model_for",
    "from_sklearn",
    "from_state_dict",
    "from_torch",
    "load",
    "read_domain",
    "read_property",
    "read_samples",
]
